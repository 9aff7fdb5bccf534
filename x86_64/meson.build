subdir('tsc')
subdir('abi')
subdir('record')
subdir('record/machine')
subdir('emulate')
if with_decoder
  subdir('decode')
endif
