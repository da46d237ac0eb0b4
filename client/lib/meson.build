public_headers = include_directories('../include')
install_headers('../include/colld.h')

# The MPI shim has its own copy.
cuda_driver_source = files('gpu/driver.c')

libcolld = shared_library(
  'colld',
  'channel.c',
  'completion.c',
  'gpu/mirror.c',
  'gpu/pinned.c',
  'join.c',
  'mailbox.c',
  'message.c',
  'op/call_timer.c',
  'op/collectives.c',
  'op/early_return.c',
  'op/failure.c',
  'op/fastpath.c',
  'op/group.c',
  'op/coll_args.c',
  'op/lending.c',
  'op/persistent.c',
  'op/staging.c',
  'op/stream_queue.c',
  'op/submit.c',
  'op/placement.c',
  'op/progress.c',
  'op/request.c',
  'op/wait.c',
  'process/arena.c',
  'process/backoff.c',
  'process/connection.c',
  'process/error.c',
  'process/idle.c',
  'process/launcher.c',
  'process/memory.c',
  'process/peer_regions.c',
  'shrink.c',
  'split.c',
  cuda_driver_source,
  c_args: cc.get_supported_arguments('-fno-semantic-interposition'),
  include_directories: public_headers,
  dependencies: [proto, threads],
  link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'colld.map',
  link_depends: 'colld.map',
  version: meson.project_version(),
  install: true,
)

libcolld_dep = declare_dependency(link_with: libcolld, include_directories: public_headers)

import('pkgconfig').generate(
  name: 'colld',
  description: 'Collectives that a daemon runs for you',
  libraries: ['-L${libdir}', '-lcolld'],
)
