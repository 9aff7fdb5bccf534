support_sources += files('pt_builder.c')
units += [
  'x86_64/decode/flow_test',
  'x86_64/decode/packet_test',
  'x86_64/decode/property_test',
]
