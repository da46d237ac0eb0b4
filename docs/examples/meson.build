examples = {}
foreach name : ['hello', 'jacobi', 'kmeans']
  examples += {name: executable(name, name + '.c', dependencies: libcolld_dep)}
endforeach
