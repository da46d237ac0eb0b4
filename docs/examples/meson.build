examples = {}
foreach name : ['hello', 'kmeans']
  examples += {name: executable(name, name + '.c', dependencies: libcolld_dep)}
endforeach
