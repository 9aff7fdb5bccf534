record_sources += files(
  'description.c',
  'output.c',
  'records.c',
  'writer.c',
)
