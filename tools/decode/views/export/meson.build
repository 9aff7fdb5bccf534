view_sources += files(
  'autofdo.c',
  'binaries.c',
  'bolt.c',
  'export.c',
  'flame.c',
  'folded.c',
  'html.c',
  'lcov.c',
  'line_role.c',
  'output.c',
  'perfetto.c',
)
view_deps += dependency('libprotobuf-c')
view_sources += custom_target(
  input: 'perfetto.proto',
  output: ['perfetto.pb-c.c', 'perfetto.pb-c.h'],
  command: [find_program('protoc-c'), '--proto_path=@CURRENT_SOURCE_DIR@', '--c_out=@OUTDIR@',
            '@INPUT@'],
)
foreach part : ['page.html', 'page.css', 'page.js']
  view_sources += custom_target(
    input: part,
    output: '@PLAINNAME@.c',
    command: [find_program('xxd'), '-i', '-n', part.underscorify(), '@INPUT@', '@OUTPUT@'],
  )
endforeach
