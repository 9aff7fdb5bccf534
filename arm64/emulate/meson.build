record_sources += files('emulator.c', 'etm.c', 'formatter.c')

if with_decoder
  shared_module('qemu-plugin-arm64', 'guest.c', kwargs: plugin_settings)
  custom_target(
    output: 'vdso-arm64.so',
    command: [find_program('python3'), files('make_vdso.py'), '@OUTPUT@'],
    build_by_default: true,
    install: true,
    install_dir: plugin_folder,
  )
endif
