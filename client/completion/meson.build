# bash-completion loads a file by the name of the command.
completions = get_option('datadir') / 'bash-completion/completions'
install_data('colld.bash', install_dir: completions)
foreach command : ['collctl', 'colld-bench']
  install_symlink(command + '.bash', pointing_to: 'colld.bash', install_dir: completions)
endforeach
