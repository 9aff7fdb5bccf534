subdir('write')
subdir('read')
