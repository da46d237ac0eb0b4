unit_tests = {
  'address_map': files('../../daemon/engine/local/address_map.c'),
  'channel': [],
  'findings': files(
    '../../daemon/analysis/findings.c',
    '../../daemon/analysis/stall_analysis.c',
    '../../daemon/analysis/format.c',
    '../../daemon/analysis/job_analysis.c',
    '../../daemon/analysis/job_format.c',
    '../../daemon/analysis/wait_graph.c',
  ),
  'kernels': [],
  'launcher': files('../../client/lib/process/error.c', '../../client/lib/process/launcher.c'),
  'limit': [],
  'sequence': files('../../daemon/watch/sequence.c'),
  'backoff': files('../../client/lib/process/idle.c', '../../client/lib/process/backoff.c'),
  'memory': [],
  'estimator': files('../../daemon/transport/links/estimator.c'),
  'partners': files('../../daemon/engine/op/partners.c'),
  'path': [],
  'quantity': [],
  'vcoll_totals': [],
  'sig_check': [],
}

foreach name, sources : unit_tests
  program = executable('test_' + name, 'test_' + name + '.c', sources, dependencies: harness)
  test(name, program, env: test_environment, suite: ['unit', 'quick'], timeout: 120)
endforeach
