view_sources += files(
  'flow/flow.c',
  'flow/listing.c',
  'flow/tail.c',
  'packets.c',
  'summary.c',
)
subdir('calls')
subdir('export')
subdir('report')
subdir('script')
if import('fs').exists('recording/meson.build')
  subdir('recording')
endif
