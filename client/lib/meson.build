public_headers = include_directories('../include')
install_headers('../include/colld.h')

libcolld = shared_library(
  'colld',
  'arena.c',
  'collectives.c',
  'connection.c',
  'error.c',
  'express.c',
  'failure.c',
  'group.c',
  'idle.c',
  'join.c',
  'launcher.c',
  'lull.c',
  'memory.c',
  'order.c',
  'persistent.c',
  'post.c',
  'posting.c',
  'progress.c',
  'request.c',
  'shrink.c',
  'split.c',
  'stopwatch.c',
  'wait.c',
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
