record_sources += files(
  'arch.c',
  'pebs.c',
  'pt.c',
)
