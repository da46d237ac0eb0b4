test(
  'schedules',
  executable('test_schedules', 'test_schedules.c', 'simulator.c', algorithm_sources, dependencies: harness),
  env: test_environment,
  suite: 'simulation',
  timeout: 120,
)
