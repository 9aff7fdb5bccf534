units += 'common/perfdata/write/additions_test'
