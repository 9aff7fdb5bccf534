record_sources += files('emulator.c', 'pt_unit.c')

if with_decoder
  shared_module('qemu-plugin-x86_64', 'guest.c', dependencies: cc.find_library('Zydis'),
                kwargs: plugin_settings)
endif
