manual_environment = {
  'COLLCTL': collctl.full_path(),
  'COLLD': colld.full_path(),
  'RANK': cli_rank.full_path(),
  'BENCH': colld_bench.full_path(),
  'HELLO': examples['hello'].full_path(),
  'FAULTS': faults_example.full_path(),
  'SOURCE': meson.project_source_root(),
  'PAGES': meson.project_build_root() / 'docs/man',
}

foreach name : ['completion', 'pages', 'tutorial']
  test(
    name,
    find_program(name + '.sh'),
    env: manual_environment,
    depends: [collctl, colld, colld_bench, cli_rank, man_pages, examples['hello'], faults_example],
    protocol: 'tap',
    suite: 'manual',
    timeout: 300,
  )
endforeach
