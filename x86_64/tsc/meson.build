record_sources += files(
  'brackets.c',
  'proof.c',
)
