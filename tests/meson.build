cmocka = dependency('cmocka')

subdir('unit')
subdir('config')
subdir('simulation')
subdir('process')
