cli_rank = executable('cli-rank', 'rank.c', dependencies: libcolld_dep)
cli_actor = executable('cli-actor', 'actor.c', dependencies: libcolld_dep)

scripts = ['usage', 'inspect', 'why', 'history', 'explain', 'tune', 'run']
scripts += ['verbs', 'nodes', 'top', 'metrics', 'trace', 'doctor', 'reload']
foreach name : scripts
  test(
    'collctl ' + name,
    find_program(name + '.sh'),
    env: {
      'COLLCTL': collctl.full_path(),
      'COLLD': colld.full_path(),
      'RANK': cli_rank.full_path(),
      'ACTOR': cli_actor.full_path(),
    },
    depends: [collctl, colld, cli_rank, cli_actor],
    protocol: 'tap',
    suite: name in ['usage', 'inspect', 'explain', 'why'] ? ['cli', 'quick'] : 'cli',
    timeout: 300,
  )
endforeach

foreach name, suites : {'firewall': ['cli'], 'addresses': ['cli', 'transport']}
  test(
    'collctl ' + name,
    find_program(name + '.sh'),
    env: {
      'COLLCTL': collctl.full_path(),
      'COLLD': colld.full_path(),
      'RANK': cli_rank.full_path(),
      'BENCH': colld_bench.full_path(),
      'LAB': lab.full_path(),
    },
    depends: [collctl, colld, colld_bench],
    protocol: 'tap',
    suite: suites,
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
