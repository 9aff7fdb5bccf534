decode_sources += files('abi.c')
