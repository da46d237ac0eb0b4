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
  test(name, program, env: test_environment, suite: ['simulation', 'quick'], timeout: 120)
endforeach

# It counts the C library's heap, which a sanitizer replaces.
if get_option('b_sanitize') == 'none'
  replica = declare_dependency(sources: 'replica.c', link_with: simulator, dependencies: [cmocka, daemon_dependencies])
  daemon_objects = colld.extract_objects(daemon_sources)
  executable('project', 'project.c', objects: daemon_objects, dependencies: replica)
  test(
    'growth',
    executable('test_growth', 'test_growth.c', objects: daemon_objects, dependencies: replica),
    env: test_environment,
    suite: 'simulation',
    timeout: 120,
  )
endif
