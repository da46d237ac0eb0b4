examples = {}
foreach name : ['hello', 'jacobi', 'kmeans']
  examples += {name: executable(name, name + '.c', dependencies: libcolld_dep)}
endforeach

# This one fails on purpose, so it is not in `examples`, which the tests expect to succeed.
faults_example = executable('faults', 'faults.c', dependencies: libcolld_dep)
