# ./dev test --gpu runs the suite "gpu". Its tests use the machine's GPU if it has one, and otherwise the stand-in.
cuda_stand_in = shared_library(
  'cuda',
  'stand_in/context.c',
  'stand_in/memory.c',
  'stand_in/stream.c',
  soversion: '1',
  include_directories: root,
  dependencies: threads,
)
gpu_environment = {'STAND_IN': cuda_stand_in.full_path()}
gpu_for_tests = declare_dependency(link_with: static_library('gpu', 'gpu.c', include_directories: root), include_directories: root)

gpu_programs = [executable('bench', 'bench.c', dependencies: [harness, gpu_for_tests]), colld, collctl, cuda_stand_in]
foreach name, suites : {'calls': [], 'streams': ['quick', 'threads'], 'faults': ['threads']}
  gpu_programs += executable('test_' + name, 'test_' + name + '.c', 'gpu_sample.c', dependencies: [harness, gpu_for_tests])
  test(
    'gpu ' + name,
    gpu_programs[-1],
    env: test_environment + gpu_environment,
    depends: [colld, cuda_stand_in],
    suite: ['gpu'] + suites,
    timeout: 600,
  )
endforeach
alias_target('gpu-programs', gpu_programs)

if get_option('b_sanitize') == 'none'
  test('gpu archive', find_program('packed.sh'), args: meson.project_build_root(), depends: gpu_programs, suite: 'gpu', timeout: 300)
endif
