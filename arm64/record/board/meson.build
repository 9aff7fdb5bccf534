# The recorder is one file on the board, so the table of boards is compiled into it.
boards_text = import('fs').read('boards.ini')
boards_text = boards_text.replace('\\', '\\\\').replace('"', '\\"').replace('\n', '\\n')
configure_file(output: 'boards_text.h', configuration: {'BOARDS_TEXT': '"' + boards_text + '"'})

record_sources += files(
  'board.c',
  'device_tree.c',
  'drawing.c',
  'drivers.c',
  'examine.c',
  'self_test.c',
  'topology.c',
  'verdict.c',
)
record_deps += dependency('inih')

install_data('zynqmp/zynqmp-coresight.dtsi', 'zynqmp/coresight.config',
             install_dir: get_option('datadir') / 'hwtrace/zynqmp')
