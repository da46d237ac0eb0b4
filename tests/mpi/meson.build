mpi_test_sources = files(
  'basics.c',
  'buffers.c',
  'collectives.c',
  'communicators.c',
  'completion.c',
  'errors.c',
  'layouts.c',
  'main.c',
  'native.c',
  'on_gpu.c',
  'pairs.c',
  'persistent.c',
  'polling.c',
  'reductions.c',
  'requests.c',
  'stalls.c',
  'threads.c',
  'types.c',
  'user_ops.c',
  'watched.c',
)

# Each program's sources, then its options. mpif.h has no interfaces, so buffers of two types look like a mistake.
fortran_programs = {
  'mpif-h': [['classic.F90'], ['-fallow-argument-mismatch', '-w']],
  'use-mpi': [['classic.F90'], ['-DWITH_MODULE', '-fallow-argument-mismatch', '-w']],
  'use-mpi-f08': [['modern_main.f90', 'modern.f90'], []],
  'sections': [['sections.F90'], []],
  'sum-of-ones': [['sum_of_ones.f90'], []],
  'mixed': [['mixed.c', 'modern.f90'], ['-w']],
}

mpich_preload = shared_module(
  'mpich_preload',
  'mpich_preload.c',
  dependencies: ucx.partial_dependency(compile_args: true),
  override_options: 'b_sanitize=none',
)

mpi_scripts = ['calls', 'groups', 'faults']
sanitizer_library = ''
if get_option('b_sanitize') == 'none'
  mpi_scripts += ['fortran', 'applications']
elif get_option('b_sanitize').contains('address')
  sanitizer_library = run_command(cc.cmd_array(), '-print-file-name=libasan.so', check: true).stdout().strip()
endif

foreach family, other : {'openmpi': 'mpich', 'mpich': 'openmpi'}
  if family not in mpi_shims
    test(
      family,
      find_program('echo'),
      args: '1..0 # SKIP needs ' + family,
      protocol: 'tap',
      suite: 'mpi',
    )
    continue
  endif

  libraries = [mpi_families[family], threads, math, gpu_for_tests]
  preloaded = executable('mpi-behaviours-' + family, mpi_test_sources, dependencies: libraries)
  linked = executable(
    'mpi-linked-' + family,
    objects: preloaded.extract_all_objects(recursive: false),
    link_with: mpi_shims[family],
    dependencies: libraries,
  )

  needed = [colld, collctl, cuda_stand_in, mpich_preload, preloaded, linked, mpi_shims[family], mpi_shims.get(other, [])]
  foreach name, c_args : {'profiler': [], 'tracer': ['-DBY_DLSYM']}
    needed += shared_module(
      name + '-' + family,
      'profiler.c',
      c_args: c_args,
      dependencies: mpi_families[family],
      override_options: 'b_sanitize=none',
    )
  endforeach
  needed += executable('bypass-' + family, 'bypass.c', dependencies: mpi_families[family])
  mpif90 = find_program('mpif90.' + family, required: false)
  if mpif90.found() and 'fortran' in mpi_scripts and find_program('gfortran', required: false).found()
    foreach name, recipe : fortran_programs
      needed += custom_target(
        input: recipe[0],
        output: name + '-' + family,
        command: [mpif90, '-g', family == 'openmpi' ? '-DOPEN_MPI' : [], recipe[1], '@INPUT@', '-o', '@OUTPUT@'],
        build_by_default: true,
      )
    endforeach
  endif

  # Each script, with its number of hosts and its mode. Of the last few, CI runs one mode in each family.
  runs = family == 'mpich' ? [['slurm', '2', '']] : []
  foreach name : mpi_scripts + ['huge', 'watch']
    runs += [[name, '1', ''], [name, '2', '']]
  endforeach
  runs += [['why', '2', 'offload'], ['why', '2', 'watch'], ['gpu', '1', '']]
  rare = family == 'mpich' ? [['watch', '2', ''], ['why', '2', 'offload']] : [['watch', '1', ''], ['why', '2', 'watch']]

  foreach run : runs
    name = run[0]
    hosts = run[1]
    tier = name in ['huge', 'applications'] or run in rare ? ['long'] : []
    tier += [family, name, hosts] == ['openmpi', 'calls', '1'] ? ['quick'] : []
    tier += name == 'gpu' ? ['gpu'] : []
    test(
      '@0@ @1@ on @2@'.format(family, run[2] == '' ? name : name + ' in ' + run[2] + ' mode', hosts == '1' ? 'one host' : 'two hosts'),
      find_program(name + '.sh'),
      env: gpu_environment + {
        'COLLCTL': collctl.full_path(),
        'COLLD': colld.full_path(),
        'LAB': lab.full_path(),
        'FAMILY': family,
        'HOSTS': hosts,
        'MODE': run[2],
        'SHIM': mpi_shims[family].full_path(),
        'OTHER_SHIM': other in mpi_shims ? mpi_shims[other].full_path() : '',
        'SANITIZER': sanitizer_library,
        'MPICH_PRELOAD': family == 'mpich' ? mpich_preload.full_path() : '',
        'RANK': preloaded.full_path(),
        'LINKED': linked.full_path(),
        'PROGRAMS': meson.current_build_dir(),
      },
      depends: needed,
      protocol: 'tap',
      suite: ['mpi'] + tier,
      timeout: 600,
    )
  endforeach
endforeach
