view_sources += files('extract.c', 'records.c', 'time.c')
