cmocka = dependency('cmocka')

# A test's tier is one of its suites. "quick" is what ./dev test runs, and "long" is left to ./dev test --long.
# ./dev test --full runs all that are not long. Tests that mostly wait have a priority, so that they start first.

subdir('harness')
subdir('unit')
subdir('config')
subdir('resume')
subdir('models')
subdir('simulation')
subdir('process')
subdir('gpu')
subdir('chaos')
subdir('bench')
subdir('cli')
subdir('rdma')
subdir('manual')
subdir('mpi')
subdir('python')
subdir('service')
subdir('fuzz')
