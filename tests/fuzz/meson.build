# test_fuzz.py builds it with clang. Other compilers only hold it to their warnings.
fuzzer = {
  'sources': ['events.c', 'fuzzer.c', architecture_sources],
  'dependencies': [decoding, recording],
}
if cc.get_id() == 'clang'
  executable('fuzzer', kwargs: fuzzer, link_args: '-fsanitize=fuzzer', build_by_default: false)
else
  static_library('fuzzer', kwargs: fuzzer)
endif
executable('seed', 'seed.c', link_args: ['-nostdlib', '-static'], c_args: '-fno-stack-protector',
           override_options: 'b_sanitize=none')
