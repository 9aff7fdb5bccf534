record_sources += files(
  'kernel_sites.c',
  'load_address.c',
  'place.c',
  'probe.c',
  'probed_file.c',
  'tracefs.c',
  'trigger.c',
)
