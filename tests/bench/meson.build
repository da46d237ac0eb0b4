wraps = []
foreach name : [
  'allgather',
  'allreduce',
  'alltoallv',
  'bcast',
  'gatherv',
  'reduce',
  'reduce_scatterv',
  'scan',
  'scatter',
  'start',
]
  wraps += '-Wl,--wrap=colld_' + name
endforeach

faulty_bench = executable(
  'faulty-bench',
  'faulty.c',
  bench_backend_colld,
  dependencies: [bench_core, libcolld_dep],
  link_args: wraps,
)

# For the fairness and failure benchmarks.
executable('load', 'load.c', include_directories: root, dependencies: libcolld_dep)
executable('faults', 'faults.c', dependencies: harness)

foreach family, mpi : mpi_families
  executable('shim-cost-' + family, 'shim_cost.c', include_directories: root, dependencies: [libcolld_dep, mpi])
  executable('shim-modes-' + family, 'shim_modes.c', include_directories: root, dependencies: mpi)
  executable('shim-progress-' + family, 'shim_progress.c', dependencies: mpi)
endforeach

if 'openmpi' in mpi_families
  mpi = [mpi_families['openmpi'], cc.find_library('m')]
  executable('patterns-openmpi', 'programs/patterns.c', dependencies: mpi)
  executable('poisson', 'programs/poisson.c', dependencies: mpi)
  executable('regression', 'programs/regression.c', dependencies: mpi)
  shared_module('collective-time', 'programs/collective_time.c', dependencies: mpi)
endif

many_jobs = executable('many_jobs', 'many_jobs.c', include_directories: root, dependencies: [libcolld_dep, threads])
executable('start', 'start.c', bench_backend_colld, include_directories: root, dependencies: libcolld_dep)

rivals = mpi_families
foreach rival : get_option('newest_mpi') == '' ? [] : ['openmpi5', 'mpich5']
  prefix = get_option('newest_mpi') / rival
  rivals += {
    rival: declare_dependency(
      compile_args: '-isystem' + prefix / 'include',
      dependencies: cc.find_library('mpi', dirs: prefix / 'lib'),
    ),
  }
endforeach

# For compare, which builds them by name.
foreach rival, mpi : rivals
  executable('colld-bench-' + rival, bench_backend_mpi, dependencies: [bench_core, mpi], build_by_default: false)
  executable(
    'start-' + rival,
    'start.c',
    bench_backend_mpi,
    include_directories: root,
    dependencies: mpi,
    build_by_default: false,
  )
endforeach

script = find_program('behaviours')
programs = {
  'COLLCTL': collctl.full_path(),
  'BENCH': colld_bench.full_path(),
  'FAULTY_BENCH': faulty_bench.full_path(),
}
behaviours = {
  'every_collective_is_right': ['1', '2'],
  'persistent_calls_are_right': ['2'],
  'every_type_and_op_is_right': ['1', '2'],
  'every_root_is_right': ['1', '2'],
  'overlapped_calls_are_right': ['1', '2'],
  'wrong_data_is_caught': ['1'],
  'a_rotating_root_visits_every_rank': ['1'],
  'sizes_and_bandwidths_are_those_of_nccl_tests': ['1'],
  'sizes_are_whole_elements': ['1'],
  'table_has_the_columns_of_nccl_tests': ['1'],
  'bad_usage_exits_2': ['1'],
  'bad_usage_is_reported_once': ['1'],
}
foreach behaviour, node_counts : behaviours
  foreach nodes : node_counts
    test(
      behaviour.replace('_', ' ') + (nodes == '1' ? '' : ' across nodes'),
      script,
      args: [behaviour, nodes],
      env: programs,
      depends: [colld, collctl, colld_bench, faulty_bench],
      suite: 'bench',
      timeout: 120,
    )
  endforeach
endforeach

foreach name, example : examples
  test(
    'the @0@ example runs'.format(name),
    collctl,
    args: ['run', '-n', '3', '--nodes', '2', '--', example],
    depends: colld,
    suite: ['bench', 'quick'],
    timeout: 120,
  )
endforeach
