test_rdma = executable(
  'test_rdma',
  'test_rdma.c',
  c_args: '-DCOPY_COUNTER="@0@"'.format(meson.current_build_dir() / 'libcopy_counter.so'),
  dependencies: harness,
)
copy_counter = shared_module(
  'copy_counter',
  'copy_counter.c',
  c_args: '-fno-builtin',
  gnu_symbol_visibility: 'default',
  override_options: ['b_sanitize=none', 'b_lto=false'],
)

kernel = get_option('rdma_kernel')
if kernel == ''
  subdir_done()
endif

# Each has a machine of its own. ./dev test --full runs those that are not long, and --rdma runs all.
rdma_tests = {
  'calls': [[test_rdma, 'calls'], []],
  'faults': [[test_rdma, 'faults'], []],
  'settings': [[files('settings.sh')], []],
  'unit': [[files('unit.sh')], ['long']],
}
foreach name, entry : rdma_tests
  test(
    'rdma ' + name,
    find_program('vm'),
    args: ['run', kernel, '--'] + entry[0],
    env: test_environment + {
      'COLLCTL': collctl.full_path(),
      'COLLD': colld.full_path(),
      'RANK': cli_rank.full_path(),
      'BENCH': colld_bench.full_path(),
      'UNIT': meson.project_build_root() / 'systemd/colld.service',
      'UNIT_SOURCES': meson.project_source_root() / 'systemd',
    },
    depends: [colld, collctl, colld_bench, copy_counter],
    protocol: 'tap',
    suite: ['rdma'] + entry[1],
    priority: 1,
    timeout: 1200,
  )
endforeach
