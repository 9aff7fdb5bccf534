view_sources += files(
  'flow/flow.c',
  'flow/listing.c',
  'flow/tail.c',
  'hottest.c',
  'packets.c',
  'summary.c',
  'top.c',
)
subdir('calls')
subdir('export')
subdir('recording')
subdir('report')
subdir('script')
