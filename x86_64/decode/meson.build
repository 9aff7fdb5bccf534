libipt = cc.find_library('ipt', has_headers: 'intel-pt.h', required: get_option('libipt'))
decode_deps += [cc.find_library('Zydis', has_headers: 'Zydis/Zydis.h'), libipt]
decode_sources += files(
  'arch.c',
  'clock.c',
  'cutter.c',
  'filter.c',
  'follower.c',
  'instruction.c',
  'leg.c',
  'listing.c',
  'packet.c',
  'reader.c',
  'return_stack.c',
  'route.c',
  'settings.c',
  'stretch.c',
  'timekeeper.c',
  'trace.c',
  'trial.c',
  'tuned.c',
)
decode_sources += libipt.found() ? files('feed.c', 'reference.c') : files('reference_absent.c')
