core_sources += files(
  'additions.c',
  'embedded.c',
)
core_deps += dependency('libzstd')

subdir('write')
subdir('read')
