config_sources = files(
  'accounts.c',
  'allowances.c',
  'cluster_keys.c',
  'config.c',
  'daemon_keys.c',
  'guess.c',
  'identity.c',
  'keys.c',
  'names.c',
  'nodes.c',
  'reader.c',
  'revision.c',
  'rules.c',
  'tuning_keys.c',
  'value.c',
)
config_dependencies = [
  declare_dependency(link_with: algorithms),
  dependency('inih'),
  jansson,
  proto,
  sodium,
]
