subdir('lib')
subdir('mpi')
subdir('ctl')
subdir('bench')
