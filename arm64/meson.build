core_sources += files('frames.c', 'packet.c', 'sync.c', 'tracer.c')

subdir('abi')
subdir('record')
subdir('record/board')
subdir('emulate')
if with_decoder
  subdir('decode')
endif
