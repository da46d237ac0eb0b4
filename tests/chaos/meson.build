chaos = executable(
  'test_chaos',
  'checked_call.c',
  'faults.c',
  'footprint.c',
  'verify.c',
  'rank.c',
  'workload.c',
  'test_chaos.c',
  dependencies: harness,
)

foreach name, suite : {'chaos': 'process', 'long-chaos': 'long'}
  test(
    name,
    lab,
    args: ['run', '3', '--', chaos] + (suite == 'long' ? ['long'] : []),
    env: test_environment + {'LAB': lab.full_path()},
    depends: colld,
    suite: suite,
    is_parallel: false,
    timeout: suite == 'long' ? 3600 : 600,
  )
endforeach
