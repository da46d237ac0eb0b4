mpi_sources = files(
  'base/activity.c',
  'base/arithmetic.c',
  'base/datatype.c',
  'base/error.c',
  'base/family.c',
  'base/report.c',
  'base/wrap.c',
  'collectives.c',
  'completion.c',
  'constructors.c',
  'memory.c',
  'messages.c',
  'offload/backlog.c',
  'offload/communicator.c',
  'offload/formation.c',
  'offload/gpu_piece.c',
  'offload/job.c',
  'offload/offload.c',
  'offload/operation.c',
  'offload/packing.c',
  'offload/persistent.c',
  'offload/piece.c',
  'offload/presence.c',
  'offload/spare_groups.c',
  'offload/submission.c',
  'offload/traffic.c',
  'offload/translation.c',
  'offload/user_op.c',
  'record/comms.c',
  'record/recording.c',
  'record/reporter.c',
)
mpi_bindings = {'openmpi': files('fortran_openmpi.c'), 'mpich': files('fortran_mpich.c')}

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
      mpi_sources + mpi_bindings[family] + cuda_driver_source,
      c_args: cc.get_supported_arguments('-fno-semantic-interposition', '-ftls-model=initial-exec'),
      dependencies: [libcolld_dep, mpi, proto, threads],
      # Its thread and its destructors may outlive a dlclose.
      link_args: ['-Wl,--version-script=' + meson.current_source_dir() / 'shim.map', '-Wl,-z,nodelete'],
      link_depends: 'shim.map',
      install: true,
      install_rpath: get_option('prefix') == '/usr' ? '' : '$ORIGIN',
    ),
  }
endforeach
