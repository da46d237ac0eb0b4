cli_rank = executable('cli-rank', 'rank.c', dependencies: libcolld_dep)
cli_actor = executable('cli-actor', 'actor.c', dependencies: libcolld_dep)

foreach name : ['usage', 'inspect', 'why', 'history', 'explain', 'tune', 'run']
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
    suite: 'cli',
    timeout: 300,
  )
endforeach

test(
  'collctl firewall',
  find_program('firewall.sh'),
  env: {
    'COLLCTL': collctl.full_path(),
    'COLLD': colld.full_path(),
    'RANK': cli_rank.full_path(),
    'BENCH': colld_bench.full_path(),
    'LAB': lab.full_path(),
  },
  depends: [collctl, colld, colld_bench],
  protocol: 'tap',
  suite: 'cli',
  timeout: 300,
)
