project(
  'colld',
  'c',
  version: '0.2.0',
  license: 'BSD-3-Clause',
  meson_version: '>= 1.0',
  default_options: ['c_std=gnu11', 'buildtype=debugoptimized', 'warning_level=2', 'b_lto=true'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DHASH_NONFATAL_OOM=1',
  '-DCOLLD_VERSION="@0@"'.format(meson.project_version()),
  '-Wshadow',
  '-Wstrict-prototypes',
  '-Wmissing-prototypes',
  '-Wformat=2',
  '-Wvla',
  # Messages are cut to fit their buffers on purpose.
  cc.get_supported_arguments('-Wno-format-truncation'),
  # Small structs would be copied by wide loads, which stall on the narrow stores just before them, and be
  # cleared by "rep stos". That is a quarter of a small call.
  cc.get_supported_arguments('-fno-tree-slp-vectorize', '-mstringop-strategy=libcall'),
  language: 'c',
)

root = include_directories('.')
threads = dependency('threads')
math = cc.find_library('m')
jansson = dependency('jansson')
sodium = dependency('libsodium')

subdir('proto')
subdir('daemon')
subdir('client')
subdir('docs/examples')
subdir('docs/man')
subdir('conf')
subdir('systemd')
if get_option('tests')
  subdir('tests')
endif
