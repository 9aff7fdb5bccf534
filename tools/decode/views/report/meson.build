view_sources += files(
  'annotate.c',
  'functions.c',
  'groups.c',
  'inputs.c',
  'report.c',
  'source_text.c',
  'table.c',
)
