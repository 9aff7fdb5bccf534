subdir('tsc')
subdir('record')
subdir('record/machine')
subdir('emulate')
if with_decoder
  subdir('abi')
  subdir('decode')
endif
