units += ['common/process/history_test']
