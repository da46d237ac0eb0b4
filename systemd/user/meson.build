configure_file(
  input: 'colld.service.in',
  output: 'colld.service',
  configuration: unit_values,
  install_dir: 'lib/systemd/user',
)
install_data('colld.socket', install_dir: 'lib/systemd/user')
