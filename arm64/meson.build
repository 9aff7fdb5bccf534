subdir('record')
subdir('record/board')
subdir('emulate')
if with_decoder
  subdir('decode')
endif
