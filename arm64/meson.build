subdir('record')
subdir('record/board')
subdir('emulate')
if with_decoder
  subdir('abi')
  subdir('decode')
endif
