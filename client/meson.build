subdir('lib')
subdir('ctl')
subdir('bench')
