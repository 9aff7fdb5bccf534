view_sources += files(
  'data_source.c',
  'detail.c',
  'dlfilter.c',
  'fields.c',
  'itrace.c',
  'kinds.c',
  'line.c',
  'places.c',
  'script.c',
  'synthesis.c',
  'trail.c',
)
