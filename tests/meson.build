cmocka = dependency('cmocka')

subdir('harness')
subdir('unit')
subdir('config')
subdir('simulation')
subdir('process')
subdir('bench')
subdir('cli')
