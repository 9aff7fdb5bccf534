view_sources += files('calls.c', 'playback.c')
