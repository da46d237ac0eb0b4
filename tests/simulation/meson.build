simulator = static_library(
  'simulator',
  'graph.c',
  'measure.c',
  'problem.c',
  'races.c',
  'values.c',
  'walk.c',
  dependencies: [cmocka, proto],
)

foreach name : ['choice', 'costs', 'schedules']
  program = executable(
    'test_' + name,
    'test_' + name + '.c',
    link_with: [simulator, algorithms],
    dependencies: [cmocka, proto],
  )
  test(name, program, env: test_environment, suite: 'simulation', timeout: 120)
endforeach
