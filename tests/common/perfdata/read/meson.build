# Not a test: the Python tests here see the reader through it.
units += ['common/perfdata/read/inspect']
