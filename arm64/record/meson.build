record_sources += files(
  'arch.c',
  'idle.c',
  'sink.c',
  'trace_unit.c',
)
