test(
  'abi',
  find_program('abi.sh'),
  env: {'LIBRARY': libcolld.full_path()},
  depends: libcolld,
  protocol: 'tap',
)

# The hosts compile their own. This one is for the compiler's warnings and the linters.
executable('steady', 'steady.c', dependencies: libcolld_dep)

packages = get_option('packages')
if packages == ''
  subdir_done()
endif

foreach name : ['units', 'packages', 'upgrade']
  test(
    'service ' + name,
    find_program(name + '.sh'),
    env: {'PACKAGES': packages, 'RELEASED_PACKAGES': get_option('released_packages')},
    protocol: 'tap',
    suite: 'service',
    timeout: 600,
  )
endforeach

# It runs with a short peer_timeout, and so alone.
test(
  'service faults',
  find_program('faults'),
  args: [packages, '--faults', '1000'],
  is_parallel: false,
  suite: 'service',
  timeout: 3600,
)
