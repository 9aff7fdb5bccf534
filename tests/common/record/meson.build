units += 'common/record/ring_test'
