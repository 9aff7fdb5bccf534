decode_sources += files('history.c', 'layout.c', 'threads.c', 'variable.c')
