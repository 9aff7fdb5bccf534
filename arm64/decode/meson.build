decode_sources += files(
  'aarch32.c',
  'alignment.c',
  'arch.c',
  'clock.c',
  'core.c',
  'cs_etm.c',
  'cutter.c',
  'disassemble.c',
  'dumps.c',
  'follow.c',
  'ini.c',
  'instruction.c',
  'links.c',
  'listing.c',
  'opencsd.c',
  'path.c',
  'raw.c',
  'reference.c',
  'runs.c',
  'snapshot.c',
  'speculation.c',
  'sprint.c',
  'trace.c',
  'tuned.c',
)

# OpenCSD and Capstone are loaded when first needed, so the build takes only their headers.
cc.has_header('opencsd/c_api/opencsd_c_api.h', required: true)
cc.has_header('capstone/capstone.h', required: true)
decode_deps += dependency('inih')
