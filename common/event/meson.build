core_sources += files(
  'event.c',
  'machine.c',
  'names.c',
  'parser.c',
  'pmu.c',
  'spelling.c',
  'terms.c',
)
