python = get_option('python')

# The directory, how its ranks are started, and the numbers of hosts.
python_suites = {
  'numpy': ['arrays', 'plain', ['1', '2']],
  'torch': ['tensors', 'torchrun', ['1', '2']],
  'python jobs': ['jobs', 'none', ['1', '2']],
  'python packaging': ['installation', 'none', ['1']],
}

# A sanitized library cannot be loaded into an interpreter that is not.
foreach name, suite : get_option('b_sanitize') == 'none' ? python_suites : {}
  foreach hosts : suite[2]
    title = name + (hosts == '1' ? '' : ' across nodes')
    if python == ''
      test(
        title,
        find_program('sh'),
        args: ['-c', 'echo "needs -Dpython=INTERPRETER, with numpy, torch and pytest"; exit 77'],
        suite: 'python',
      )
      continue
    endif
    test(
      title,
      lab,
      args: ['run', hosts, '--', python, '-B', files('run.py'), suite[1], meson.current_source_dir() / suite[0]],
      env: {
        'COLLD': colld.full_path(),
        'COLLCTL': collctl.full_path(),
        'COLLD_LIBRARY': libcolld.full_path(),
        'XDG_CACHE_HOME': meson.current_build_dir() / 'cache',
      },
      depends: [colld, collctl, libcolld],
      protocol: 'tap',
      suite: 'python',
      timeout: 600,
    )
  endforeach
endforeach
