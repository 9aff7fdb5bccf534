view_sources = []
view_deps = [dependency('json-c')]
subdir('views')

programs += {'decode': {
  'sources': [console_sources, view_sources, files(
    'job.c',
    'losses.c',
    'main.c',
    'options.c',
    'progress.c',
  )],
  'dependencies': [decoding, view_deps],
  'link_args': '-Wl,--unresolved-symbols=ignore-all',
}}
