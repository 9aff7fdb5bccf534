record_sources += files(
  'description.c',
  'output.c',
  'preamble.c',
  'records.c',
  'writer.c',
)
