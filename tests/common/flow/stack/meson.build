units += ['common/flow/stack/stacks_test']
