core_sources += files('frames.c', 'packet.c', 'sync.c', 'tracer.c')

subdir('record')
subdir('record/board')
subdir('emulate')
if with_decoder
  subdir('abi')
  subdir('decode')
endif
