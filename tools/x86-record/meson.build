programs += {
  'x86-record': {'sources': [files('main.c'), recorder_sources], 'dependencies': recording},
}
