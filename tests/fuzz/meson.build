# Only ./dev fuzz builds these, with clang. Other builds list them so that clang-tidy finds their flags.

# This is an archive, so that the linker leaves out the files that network.c, stubs.c and testbed.c replace.
fuzzed_daemon = static_library(
  'fuzzed-daemon',
  daemon_sources,
  dependencies: daemon_dependencies,
  build_by_default: false,
)
fuzz_input = files('accounts.c', 'input.c', 'settings.c')
fuzz_testbed = static_library(
  'fuzz-testbed',
  fuzz_input,
  'fake_clients.c',
  'calls.c',
  'fibers.c',
  'mappings.c',
  'messages.c',
  'network.c',
  'stubs.c',
  'testbed.c',
  dependencies: daemon_dependencies,
  build_by_default: false,
)
testbed_wraps = [
  'shm_sleep',
  'devices_find',
  'getsockopt',
  'mmap64',
  'munmap',
  'poll',
  'pthread_create',
  'pthread_detach',
  'pthread_join',
  'pthread_setname_np',
  'randombytes_buf',
  'rdma_ports_find',
  'sched_yield',
  'sd_notify',
  'signalfd',
]

fuzz_targets = {
  'shm': {'testbed': fuzz_testbed, 'wraps': testbed_wraps + ['regions_resolve', 'runner_progress']},
  'config': {'sources': fuzz_input, 'wraps': []},
  'peer': {'testbed': fuzz_testbed, 'wraps': testbed_wraps},
  'socket': {'testbed': fuzz_testbed, 'wraps': testbed_wraps},
}
foreach name, target : fuzz_targets
  link_args = ['-fsanitize=fuzzer']
  foreach function : ['getgrnam', 'getpwnam'] + target['wraps']
    link_args += '-Wl,--wrap=' + function
  endforeach
  executable(
    'fuzz_' + name,
    'fuzz_' + name + '.c',
    target.get('sources', []),
    dependencies: daemon_dependencies,
    link_whole: target.get('testbed', []),
    link_with: fuzzed_daemon,
    link_args: link_args,
    build_by_default: false,
  )
endforeach
