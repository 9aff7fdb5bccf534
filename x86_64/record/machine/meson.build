record_sources += files('examine.c')
