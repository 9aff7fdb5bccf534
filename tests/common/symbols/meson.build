executable('inspect', 'inspect.c', dependencies: decoding)
