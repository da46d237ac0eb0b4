faulty_bench = executable(
  'faulty-bench',
  'faulty.c',
  bench_backend_colld,
  dependencies: [bench_core, libcolld_dep],
  link_args: ['-Wl,--wrap=colld_allreduce', '-Wl,--wrap=colld_bcast'],
)

script = find_program('behaviours')
programs = {
  'COLLCTL': collctl.full_path(),
  'BENCH': colld_bench.full_path(),
  'FAULTY_BENCH': faulty_bench.full_path(),
}
behaviours = {
  'every_type_and_op_is_right': ['1', '2'],
  'every_root_is_right': ['1', '2'],
  'overlapped_calls_are_right': ['1', '2'],
  'wrong_data_is_caught': ['1'],
  'sizes_are_whole_elements': ['1'],
  'table_has_the_columns_of_nccl_tests': ['1'],
  'bad_usage_exits_2': ['1'],
}
foreach behaviour, node_counts : behaviours
  foreach nodes : node_counts
    test(
      behaviour.replace('_', ' ') + (nodes == '1' ? '' : ' across nodes'),
      script,
      args: [behaviour, nodes],
      env: programs,
      depends: [colld, collctl, colld_bench, faulty_bench],
      suite: 'bench',
      timeout: 120,
    )
  endforeach
endforeach

foreach name, example : examples
  test(
    'the @0@ example runs'.format(name),
    collctl,
    args: ['run', '-n', '3', '--nodes', '2', '--', example],
    depends: colld,
    suite: 'bench',
    timeout: 120,
  )
endforeach
