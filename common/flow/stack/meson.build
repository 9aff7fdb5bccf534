decode_sources += files(
  'call_tree.c',
  'durations.c',
  'frames.c',
  'functions.c',
  'numbering.c',
  'stacks.c',
  'thread_stack.c',
  'timeline.c',
)
