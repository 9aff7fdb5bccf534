console_sources = files('console/console.c')

subdir('cs-record')
subdir('x86-record')
if with_decoder
  subdir('decode')
endif
