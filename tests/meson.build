cmocka = dependency('cmocka')

subdir('unit')
subdir('simulation')
subdir('process')
