programs += {
  'cs-record': {'sources': [files('main.c'), recorder_sources], 'dependencies': recording},
}
