units += [
  'common/base/cursor_test',
  'common/base/text_test',
]
