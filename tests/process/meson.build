slow_resolver = shared_module('slow_resolver', 'slow_resolver.c', override_options: 'b_sanitize=none')
poisoned_memcpy = shared_module(
  'poisoned_memcpy',
  'poisoned_memcpy.c',
  c_args: '-fno-builtin',
  override_options: ['b_sanitize=none', 'b_lto=false'],
)

process_programs = {}
on_loopback = ['collectives', 'results', 'loss', 'async', 'mismatch', 'join', 'cluster', 'failure', 'stopping']
on_loopback += ['links', 'faulty', 'daemon', 'cases', 'arguments', 'overlap', 'absent', 'split', 'descriptor']
on_loopback += ['plans', 'traffic', 'large_groups', 'scale', 'scribbling', 'free', 'early_return', 'in_place']
on_loopback += ['messages', 'message_failures', 'inquiry', 'restart', 'crash', 'reload']
on_loopback += ['abort', 'timeouts', 'rejoin', 'shrink', 'solver', 'limits', 'users', 'flood']
quick = ['results', 'arguments', 'mismatch', 'async', 'join', 'split', 'abort', 'plans', 'overlap', 'loss']
quick += ['links', 'daemon', 'faulty', 'inquiry', 'reload', 'solver', 'crash', 'free', 'early_return', 'in_place']
quick += ['messages', 'message_failures']
# The tests that ./dev test --threads and --newest-ucx run.
more_suites = {
  'links': ['threads', 'transport'],
  'async': ['threads'],
  'descriptor': ['threads'],
  'free': ['threads'],
  'messages': ['threads'],
  'split': ['threads'],
  'abort': ['threads'],
  'stopping': ['threads', 'transport'],
  'collectives': ['transport'],
  'restart': ['threads', 'transport'],
  'reload': ['threads'],
}

foreach name : on_loopback + ['hosts', 'rails', 'outages', 'huge']
  process_programs += {
    name: executable(
      'test_' + name,
      'test_' + name + '.c',
      c_args: [
        '-DSLOW_RESOLVER="@0@"'.format(slow_resolver.full_path()),
        '-DPOISONED_MEMCPY="@0@"'.format(poisoned_memcpy.full_path()),
        '-DJACOBI="@0@"'.format(examples['jacobi'].full_path()),
      ],
      dependencies: harness,
    ),
  }
endforeach

foreach name : on_loopback
  test(
    name,
    process_programs[name],
    # The resolver is preloaded, ahead of ASan.
    env: test_environment + {'ASAN_OPTIONS': 'verify_asan_link_order=0'},
    depends: [colld, slow_resolver, poisoned_memcpy, examples['jacobi']],
    suite: ['process'] + (name in quick ? ['quick'] : []) + more_suites.get(name, []),
    timeout: 600,
  )
endforeach

ucx = dependency('ucx')
fake_version = shared_module(
  'fake_version',
  'fake_version.c',
  dependencies: proto.partial_dependency(compile_args: true, includes: true, sources: true),
  override_options: 'b_sanitize=none',
)
test_versions = executable(
  'test_versions',
  'test_versions.c',
  c_args: ['-DFAKE_VERSION="@0@"'.format(fake_version.full_path()), '-DUCX_VERSION="@0@"'.format(ucx.version())],
  dependencies: harness,
)
test(
  'versions',
  test_versions,
  env: test_environment + {'ASAN_OPTIONS': 'verify_asan_link_order=0'},
  depends: [colld, fake_version],
  suite: ['process', 'transport'],
  timeout: 600,
)

# Under ./dev test --newest-ucx, the system's UCX is a second one.
system_ucx = run_command('pkg-config', '--modversion', 'ucx', check: false).stdout().split('.')
if system_ucx.length() > 1 and system_ucx[1] != ucx.version().split('.')[1]
  test(
    'two-ucx',
    test_versions,
    args: [
      run_command('pkg-config', '--variable=libdir', 'ucx', check: true).stdout().strip(),
      system_ucx[0] + '.' + system_ucx[1],
    ],
    env: test_environment,
    depends: colld,
    suite: ['process', 'transport'],
    timeout: 600,
  )
endif

socket_logger = shared_module(
  'socket_logger',
  'socket_logger.c',
  include_directories: root,
  dependencies: ucx.partial_dependency(compile_args: true),
  override_options: 'b_sanitize=none',
)
test(
  'ports',
  executable(
    'test_ports',
    'test_ports.c',
    handshake_sources,
    c_args: [
      '-DSOCKET_LOGGER="@0@"'.format(socket_logger.full_path()),
      '-DUCX_LIBRARIES="@0@"'.format(ucx.get_variable('libdir')),
      '-DUCX_VERSION="@0@"'.format(ucx.version()),
    ],
    dependencies: [harness, sodium, dependency('libsystemd'), jansson],
  ),
  env: test_environment + {'ASAN_OPTIONS': 'verify_asan_link_order=0'},
  depends: [colld, socket_logger],
  suite: ['process', 'quick', 'threads', 'transport'],
  timeout: 600,
)

fail_alloc = shared_module(
  'fail_alloc',
  'fail_alloc.c',
  dependencies: ucx.partial_dependency(compile_args: true),
  override_options: 'b_sanitize=none',
)
test_shortage = executable(
  'test_shortage',
  'test_shortage.c',
  c_args: '-DFAIL_ALLOC="@0@"'.format(fail_alloc.full_path()),
  dependencies: harness,
)
# A sanitizer has its own malloc, and terabytes of address space.
foreach resource : get_option('b_sanitize') == 'none' ? ['descriptors', 'memory'] : ['descriptors']
  test(
    'out-of-' + resource,
    test_shortage,
    args: resource,
    env: test_environment,
    depends: [colld, fail_alloc],
    suite: ['process', 'transport'],
    timeout: 600,
  )
endforeach

test_ulimits = executable(
  'test_ulimits',
  'test_ulimits.c',
  c_args: ['-DCOLLCTL="@0@"'.format(collctl.full_path()), '-DCOLLD_BENCH="@0@"'.format(colld_bench.full_path())],
  dependencies: harness,
)
# A sanitizer needs more memory, stack, file size, threads and time than these allow.
foreach part : get_option('b_sanitize') == 'none' ? ['any-build', 'unsanitized'] : ['any-build']
  test(
    'ulimits-' + part,
    test_ulimits,
    args: part,
    env: test_environment,
    depends: [colld, collctl, colld_bench],
    suite: 'process',
    timeout: 600,
  )
endforeach

test(
  'limits-of-two-users',
  process_programs['limits'],
  args: 'users',
  env: test_environment,
  depends: colld,
  suite: 'process',
  timeout: 600,
)

lab = find_program('../lab/lab')
test(
  'hosts',
  lab,
  args: ['run', '3', '--', process_programs['hosts']],
  env: test_environment + {'LAB': lab.full_path()},
  depends: colld,
  suite: 'process',
  timeout: 600,
)

test(
  'rails',
  lab,
  args: ['run', '3', '--', 'sh', '-c', '"$LAB" rail 1 && exec "$0"', process_programs['rails']],
  env: test_environment + {'LAB': lab.full_path()},
  depends: colld,
  suite: ['process', 'threads', 'transport'],
  timeout: 600,
)

test(
  'outages',
  lab,
  args: ['run', '4', '--', 'sh', '-c', '"$LAB" rail 1 && exec "$0"', process_programs['outages']],
  env: test_environment + {'LAB': lab.full_path()},
  depends: colld,
  suite: ['process', 'transport'],
  priority: 1,
  timeout: 600,
)

test(
  'huge',
  process_programs['huge'],
  env: test_environment,
  depends: colld,
  suite: 'long',
  is_parallel: false,
  timeout: 900,
)

test(
  'long-cases',
  process_programs['cases'],
  args: 'long',
  env: test_environment,
  depends: colld,
  suite: 'long',
  timeout: 900,
)

test(
  'install',
  find_program('install.sh'),
  args: [meson.project_build_root(), meson.project_source_root(), get_option('b_sanitize')],
  suite: 'process',
  timeout: 120,
)
