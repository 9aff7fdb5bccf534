executable('inspect', 'inspect.c', dependencies: decoding)
units += 'common/symbols/jit_test'
