record_sources += files('access.c', 'diagnosis.c', 'doctor.c', 'evidence.c')
record_deps += [dependency('json-c'), dependency('zlib')]
