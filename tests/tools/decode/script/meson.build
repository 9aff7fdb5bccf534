# The tests build it for themselves; here it meets the compiler's warnings and the linter.
if cc.has_header('perf/perf_dlfilter.h')
  shared_module('plugin', 'plugin.c')
endif
