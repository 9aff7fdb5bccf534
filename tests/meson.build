# Each folder adds its cmocka programs to `units`, as paths from here without .c, and any C that
# they share to `support_sources`. test_units.py runs them all.
units = []
support_sources = []
subdir('common/base')
subdir('common/time')
subdir('common/event')
subdir('common/perfdata/read')
subdir('common/perfdata/write')
subdir('common/symbols')
subdir('common/process')
subdir('common/record')
subdir('common/emulate')
subdir('common/flow')
subdir('common/flow/stack')
subdir('arm64/record')
subdir('arm64/decode')
subdir('arm64/emulate')
subdir('x86_64/record')
subdir('x86_64/tsc')
subdir('x86_64/decode')
subdir('x86_64/emulate')
subdir('tools/decode/script')
subdir('fuzz')
subdir('guest')

testing = [recording, decoding, dependency('cmocka')]
support = static_library('support', support_sources, dependencies: testing)
foreach unit : units
  executable(unit.underscorify(), unit + '.c', link_with: support, dependencies: testing)
endforeach

# This one sees only what the shared library exports.
executable('tools_library_api_test', 'tools/library/api_test.c', link_with: libhwtrace,
           include_directories: [includes, '../include'], dependencies: dependency('cmocka'))
