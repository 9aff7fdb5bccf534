decode_sources += files(
  'capture.c',
  'given_images.c',
)
