view_sources = []
view_deps = [dependency('json-c')]
subdir('views')

programs += {'decode': {
  'sources': [architecture_sources, console_sources, view_sources, files(
    'job.c',
    'losses.c',
    'main.c',
    'options.c',
    'progress.c',
  )],
  'dependencies': [decoding, view_deps],
}}
