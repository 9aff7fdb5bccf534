core_sources += files('abi.c')
