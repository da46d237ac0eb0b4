# test_identity stands in for the host name and the resolver, so that it asks no name server.
config_tests = {
  'config': [],
  'identity': ['-Wl,--wrap=gethostname,--wrap=getaddrinfo,--wrap=getifaddrs,--wrap=freeifaddrs'],
}

foreach name, link_args : config_tests
  test(
    name,
    executable(
      'test_' + name,
      ['test_' + name + '.c', 'scratch.c', config_sources],
      dependencies: [config_dependencies, cmocka],
      link_args: link_args,
    ),
    env: {'CMOCKA_MESSAGE_OUTPUT': 'TAP', 'EXAMPLE_CONFIG': meson.project_source_root() / 'conf/colld.conf'},
    protocol: 'tap',
    suite: 'config',
  )
endforeach
