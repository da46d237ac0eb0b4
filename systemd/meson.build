# Under the prefix, not where this machine's systemd.pc says: systemd searches both /usr and /usr/local.
unit_directory = 'lib/systemd/system'

configure_file(
  input: 'colld.service.in',
  output: 'colld.service',
  configuration: {
    'bindir': get_option('prefix') / get_option('bindir'),
    'datadir': get_option('prefix') / get_option('datadir'),
  },
  install_dir: unit_directory,
)
install_data('colld.socket', install_dir: unit_directory)
install_data('colld.sysusers', rename: 'colld.conf', install_dir: 'lib/sysusers.d')
