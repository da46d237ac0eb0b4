# Everything but the backend, compiled once, so that colld and its rivals are timed by the same objects.
bench_core = declare_dependency(
  link_with: static_library(
    'bench',
    'arithmetic.c',
    'check.c',
    'collectives.c',
    'main.c',
    'measure.c',
    'options.c',
    'report.c',
    'trial.c',
    'usage.c',
    dependencies: [proto, jansson],
  ),
  include_directories: root,
)
bench_backend_colld = files('backend_colld.c')
bench_backend_mpi = files('backend_mpi.c')

colld_bench = executable(
  'colld-bench',
  bench_backend_colld,
  dependencies: [bench_core, libcolld_dep],
  install: true,
  # Under another prefix, the loader would not find libcolld.
  install_rpath: get_option('prefix') == '/usr' ? '' : '$ORIGIN/..' / get_option('libdir'),
)
