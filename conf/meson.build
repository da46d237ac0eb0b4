# An example to copy: installing into /etc would overwrite the administrator's own.
install_data('colld.conf', install_dir: get_option('datadir') / 'doc/colld')
