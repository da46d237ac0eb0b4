# The other files use names that PyTorch added later.
older_torch_files = ['tensors/test_like_gloo.py', 'tensors/test_point_to_point.py', 'tensors/test_training.py']

# How the ranks are started, the number of hosts, the files or directories, and the suite.
python_tests = {
  'numpy': ['plain', 1, ['arrays'], 'python'],
  'numpy across nodes': ['plain', 2, ['arrays'], 'python'],
  'torch': ['torchrun', 1, ['tensors'], 'python'],
  'torch across nodes': ['torchrun', 2, ['tensors', '-k', 'not test_like_gloo.py'], 'python'],
  'gpu torch': ['torchrun', 1, ['gpu'], 'gpu'],
  'python jobs': ['none', 1, ['jobs'], 'python'],
  'python jobs across nodes': ['none', 2, ['jobs'], 'python'],
  'python packaging': ['none', 1, ['installation'], 'python'],
  'torch like gloo across nodes': ['torchrun', 2, ['tensors/test_like_gloo.py'], 'long'],
  'older torch': ['torchrun', 1, older_torch_files, 'long'],
}

# A sanitized library cannot be loaded into an interpreter that is not.
foreach title, python_test : get_option('b_sanitize') == 'none' ? python_tests : {}
  option = title == 'older torch' ? 'older_python' : 'python'
  if get_option(option) == ''
    test(
      title,
      find_program('sh'),
      args: ['-c', 'echo "needs -D@0@=INTERPRETER, with numpy, torch and pytest"; exit 77'.format(option)],
      suite: python_test[3],
    )
    continue
  endif
  needed = [colld, collctl, libcolld]
  if title == 'gpu torch'
    needed += custom_target(
      output: 'torch_stand_in.so',
      command: [get_option(option), '-B', files('gpu/build_stand_in.py'), '@OUTPUT@', cuda_stand_in.full_path()],
      depends: cuda_stand_in,
      depend_files: 'gpu/stand_in.cpp',
    )
  endif
  test(
    title,
    lab,
    args: ['run', python_test[1].to_string(), '--', get_option(option), '-B', files('run.py'), python_test[0], python_test[2]],
    env: {
      'COLLD': colld.full_path(),
      'COLLCTL': collctl.full_path(),
      'COLLD_LIBRARY': libcolld.full_path(),
      'TORCH_STAND_IN': meson.current_build_dir() / 'torch_stand_in.so',
      'XDG_CACHE_HOME': meson.current_build_dir() / 'cache',
    },
    workdir: meson.current_source_dir(),
    depends: needed,
    protocol: 'tap',
    suite: python_test[3],
    timeout: 600,
  )
endforeach
