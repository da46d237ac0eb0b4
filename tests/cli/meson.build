cli_rank = executable('cli-rank', 'rank.c', dependencies: libcolld_dep)
cli_scripted_rank = executable('cli-scripted-rank', 'scripted_rank.c', dependencies: libcolld_dep)

scripts = ['usage', 'inspect', 'why', 'history', 'explain', 'tune', 'run']
scripts += ['verbs', 'nodes', 'top', 'metrics', 'trace', 'doctor', 'reload', 'firewall', 'addresses', 'rdma_ports']
more_suites = {
  'usage': ['quick'],
  'inspect': ['quick'],
  'why': ['quick'],
  'explain': ['quick'],
  'addresses': ['transport'],
}
foreach name : scripts
  test(
    'collctl ' + name,
    find_program(name + '.sh'),
    env: {
      'COLLCTL': collctl.full_path(),
      'COLLD': colld.full_path(),
      'RANK': cli_rank.full_path(),
      'SCRIPTED_RANK': cli_scripted_rank.full_path(),
      'BENCH': colld_bench.full_path(),
      'LAB': lab.full_path(),
    },
    depends: [collctl, colld, colld_bench, cli_rank, cli_scripted_rank],
    protocol: 'tap',
    suite: ['cli'] + more_suites.get(name, []),
    timeout: 300,
  )
endforeach

foreach name : ['pause', 'tracks']
  test(
    'collctl ' + name,
    executable(
      'test_' + name,
      'test_' + name + '.c',
      c_args: '-DCOLLCTL="@0@"'.format(collctl.full_path()),
      dependencies: harness,
    ),
    env: test_environment,
    depends: [collctl, colld],
    protocol: 'tap',
    suite: 'cli',
    timeout: 300,
  )
endforeach
