units += ['common/time/conversion_test']
