record_sources += files(
  'arch.c',
  'idle.c',
  'sink.c',
  'tracer.c',
)
