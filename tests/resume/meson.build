# The simulation has its own routes and transfers, and crashes a daemon inside the functions that nodes.c wraps.
replaced = ['route_open', 'route_close', 'transfer_send', 'traffic_cancel']
crash_points = ['shm_wake', 'shm_end_writing', 'members_end_writing', 'members_complete']
crash_points += ['redo_log_put_call', 'redo_log_put_verdict']
wraps = []
foreach name : replaced + crash_points
  wraps += '-Wl,--wrap=' + name
endforeach

# Link-time optimization would bypass the wraps.
if not get_option('b_lto')
  resume_simulation = executable(
    'simulate',
    'network.c',
    'nodes.c',
    'ranks.c',
    'simulate.c',
    objects: colld.extract_objects(daemon_sources),
    dependencies: daemon_dependencies,
    link_args: wraps,
  )
  # A crash leaks what the daemon's stack held.
  no_leak_check = test_environment + {'ASAN_OPTIONS': 'detect_leaks=0'}
  test('resume', resume_simulation, args: '3000', env: no_leak_check, suite: ['simulation', 'quick'], timeout: 120)
  test('resume at length', resume_simulation, args: '100000', suite: ['simulation', 'long'], timeout: 1800)
endif
