support_sources += files('etm_builder.c')
units += [
  'arm64/decode/flow_test',
  'arm64/decode/frames_test',
  'arm64/decode/instruction_test',
  'arm64/decode/property_test',
]
