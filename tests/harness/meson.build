test_environment = {'CMOCKA_MESSAGE_OUTPUT': 'TAP'}

harness = declare_dependency(
  link_with: static_library(
    'harness',
    'calls.c',
    'cluster.c',
    'draw.c',
    'forcing.c',
    'inputs.c',
    'job.c',
    'manager.c',
    'random.c',
    'reference.c',
    'results.c',
    'background_job.c',
    'sample.c',
    'survival.c',
    'users.c',
    c_args: '-DCOLLD="@0@"'.format(colld.full_path()),
    dependencies: [cmocka, libcolld_dep, proto],
    link_with: algorithms,
  ),
  compile_args: '-DCOLLD="@0@"'.format(colld.full_path()),
  dependencies: [cmocka, libcolld_dep, math, proto, threads],
)
