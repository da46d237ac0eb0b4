config_sources = files('config.c', 'guess.c', 'identity.c', 'keys.c', 'nodes.c')
config_dependencies = [proto, sodium, dependency('inih')]
