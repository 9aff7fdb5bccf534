executable('arm64_record_metadata', 'metadata.c', dependencies: recording)
