# Under the prefix, not where this machine's systemd.pc says: systemd searches both /usr and /usr/local.
unit_directory = 'lib/systemd/system'

unit_values = {
  'bindir': get_option('prefix') / get_option('bindir'),
  'libexecdir': get_option('prefix') / get_option('libexecdir') / 'colld',
  'lifetime': import('fs').read('lifetime.conf'),
}

foreach unit : ['colld.service', 'colld-firewall.service']
  configure_file(input: unit + '.in', output: unit, configuration: unit_values, install_dir: unit_directory)
endforeach
configure_file(
  input: 'load-firewall.in',
  output: 'load-firewall',
  configuration: unit_values,
  install_dir: unit_values['libexecdir'],
)
install_data('colld.socket', install_dir: unit_directory)
install_data('nftables.conf', rename: 'colld.conf', install_dir: unit_directory / 'nftables.service.d')
install_data('colld.sysusers', rename: 'colld.conf', install_dir: 'lib/sysusers.d')

subdir('user')
