test(
  'schedules',
  executable('test_schedules', 'test_schedules.c', 'simulator.c', link_with: algorithms, dependencies: harness),
  env: test_environment,
  suite: 'simulation',
  timeout: 120,
)
