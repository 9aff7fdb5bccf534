# The guests get copies built for their own architecture; these are for the compiler's warnings.
executable('guest_workload', 'workload.c', include_directories: includes,
           dependencies: dependency('threads'))
executable('guest_bpf_program', 'bpf_program.c')
