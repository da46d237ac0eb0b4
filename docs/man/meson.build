scdoc = find_program('scdoc', native: true, required: false)
man_pages = []

# Some pages are made by running the programs that they describe.
if not scdoc.found() or not meson.can_run_host_binaries()
  subdir_done()
endif

render = find_program('render')
foreach page, source : {
  'collctl.1': collctl,
  'colld-bench.1': colld_bench,
  'libcolld.3': files('../../client/include/colld.h'),
  'colld.conf.5': files('../../conf/colld.conf'),
  'colld-mpi.7': [],
  'colld.8': colld,
}
  man_pages += custom_target(
    input: page + '.scd',
    output: page,
    command: [render, scdoc, '@INPUT@', source],
    depend_files: files('header.awk', 'help.awk', 'markup.awk', 'render', 'settings.awk'),
    capture: true,
    install: true,
    install_dir: get_option('mandir') / 'man' + page.split('.')[-1],
  )
endforeach
