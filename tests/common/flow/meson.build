units += ['common/flow/selection_test']
