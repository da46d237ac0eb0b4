mpi_sources = files(
  'arithmetic.c',
  'backlog.c',
  'collectives.c',
  'communicator.c',
  'completion.c',
  'constructors.c',
  'datatype.c',
  'error.c',
  'family.c',
  'formation.c',
  'job.c',
  'memory.c',
  'offload.c',
  'operation.c',
  'packing.c',
  'presence.c',
  'report.c',
  'submission.c',
  'traffic.c',
  'translation.c',
  'wrap.c',
)
mpi_bindings = {'openmpi': files('fortran.c')}

mpi_families = {}
mpi_shims = {}
foreach family, package : {'openmpi': 'ompi-c', 'mpich': 'mpich'}
  mpi = dependency(package, required: false, include_type: 'system')
  if not mpi.found()
    continue
  endif

  mpi_families += {family: mpi}
  mpi_shims += {
    family: shared_library(
      'colld-mpi-' + family,
      mpi_sources + mpi_bindings.get(family, []),
      c_args: cc.get_supported_arguments('-fno-semantic-interposition', '-ftls-model=initial-exec'),
      dependencies: [libcolld_dep, mpi, proto, threads],
      link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'shim.map',
      link_depends: 'shim.map',
      install: true,
      install_rpath: get_option('prefix') == '/usr' ? '' : '$ORIGIN',
    ),
  }
endforeach
