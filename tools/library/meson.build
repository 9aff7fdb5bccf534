libhwtrace = shared_library('hwtrace',
  'event_list.c',
  'last_error.c',
  'reader.c',
  architecture_sources,
  dependencies: [decoding, recording],
  link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'hwtrace.map',
  link_depends: 'hwtrace.map',
  version: meson.project_version(),
  install: true,
)
install_headers('../../include/hwtrace/hwtrace.h', subdir: 'hwtrace')
install_data('example.c', install_dir: get_option('datadir') / 'doc/hwtrace/examples')
executable('example', 'example.c', link_with: libhwtrace,
           include_directories: include_directories('../../include'))

import('pkgconfig').generate(
  name: 'hwtrace',
  description: 'Decodes Arm CoreSight and Intel PT trace, and perf samples',
  libraries: ['-L${libdir}', '-lhwtrace'],
)
