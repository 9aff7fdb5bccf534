units += ['x86_64/tsc/proof_test']
if host_machine.cpu_family() == 'x86_64'
  executable('brackets', 'brackets.c', override_options: 'b_sanitize=none')
endif
