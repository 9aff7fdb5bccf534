# The recorders need files, symbols and DWARF for filters and probes.
core_sources += files(
  'binary.c',
  'debug_file.c',
  'demangle.c',
  'dwarf_scopes.c',
  'dwarf_statements.c',
  'dwarf_units.c',
  'elf_file.c',
  'elf_symbols.c',
  'function_name.c',
  'function_range.c',
  'identity.c',
  'kallsyms.c',
  'load_segment.c',
  'lone_module.c',
  'packed_elf.c',
  'probe_sites.c',
  'raw_symbol.c',
  'rooted_path.c',
  'vmlinux.c',
)
core_deps += [
  cc.find_library('iberty'),
  dependency('libdw', version: '>=0.188'),
  dependency('libelf'),
  dependency('liblzma'),
]

if with_decoder
  decode_sources += files(
    'debuginfod.c',
    'embedded.c',
    'folder_index.c',
    'image.c',
    'images.c',
    'jit.c',
    'kernel_image.c',
    'locate.c',
    'plt.c',
    'sample_stack.c',
    'source.c',
    'symbol_table.c',
    'unwind_convention.c',
    'unwind_libdw.c',
    'unwind_libunwind.c',
    'unwinder.c',
  )
  # libdebuginfod and libunwind are loaded when first needed.
  decode_deps += dependency('libzstd')
endif
