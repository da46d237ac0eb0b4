process_programs = {}
foreach name : ['results', 'async', 'mismatch', 'join', 'failure', 'daemon', 'hosts', 'huge']
  process_programs += {name: executable('test_' + name, 'test_' + name + '.c', dependencies: harness)}
endforeach

foreach name : ['results', 'async', 'mismatch', 'join', 'failure', 'daemon']
  test(name, process_programs[name], env: test_environment, depends: colld, suite: 'process', timeout: 600)
endforeach

lab = find_program('../lab/lab')
test(
  'hosts',
  lab,
  args: ['run', '3', '--', process_programs['hosts']],
  env: test_environment + {'LAB': lab.full_path()},
  depends: colld,
  suite: 'process',
  timeout: 600,
)

test(
  'huge',
  process_programs['huge'],
  env: test_environment,
  depends: colld,
  suite: 'long',
  is_parallel: false,
  timeout: 900,
)

test(
  'install',
  find_program('install.sh'),
  args: [meson.project_build_root(), meson.project_source_root(), get_option('b_sanitize')],
  suite: 'process',
  timeout: 120,
)
