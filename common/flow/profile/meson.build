decode_sources += files(
  'binary_counts.c',
  'branches.c',
  'function_totals.c',
  'gather.c',
  'importer.c',
  'memory_access.c',
  'order.c',
  'profile.c',
  'profile_file.c',
)
