# The guests get copies built for their own architecture; this one is for the compiler's warnings.
executable('guest_workload', 'workload.c', include_directories: includes,
           dependencies: dependency('threads'))
