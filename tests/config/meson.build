config_testing = static_library(
  'config-testing',
  '../../daemon/runtime/placement.c',
  '../../daemon/util/text.c',
  'samples.c',
  'scratch.c',
  config_sources,
  dependencies: [config_dependencies, cmocka, hwloc],
)

# test_identity mocks the host name and the resolver, so that it asks no name server. test_placement mocks the affinity
# and the devices, which hwloc's synthetic machines lack.
config_tests = {
  'config': [],
  'diff': [],
  'identity': ['-Wl,--wrap=gethostname,--wrap=getaddrinfo,--wrap=getifaddrs,--wrap=freeifaddrs'],
  'limits': ['-Wl,--wrap=getpwnam,--wrap=getgrnam'],
  'nodes_file': [],
  'placement': ['-Wl,--wrap=hwloc_get_cpubind,--wrap=hwloc_linux_read_path_as_cpumask'],
  'tuning': [],
}

foreach name, link_args : config_tests
  test(
    name,
    executable(
      'test_' + name,
      'test_' + name + '.c',
      dependencies: [config_dependencies, cmocka],
      link_with: config_testing,
      link_args: link_args,
    ),
    env: {'CMOCKA_MESSAGE_OUTPUT': 'TAP', 'EXAMPLE_CONFIG': meson.project_source_root() / 'conf/colld.conf'},
    protocol: 'tap',
    suite: ['config', 'quick'],
  )
endforeach
