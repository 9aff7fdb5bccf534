/* Feeds an ordered view: the streams' batches and the samples, merged by time. */
#pragma once

#include "common/flow/pool.h"

/* `pool` is NULL where the view takes only samples. False where the view ended the run, too. */
bool ht_merge(struct ht_pool *pool, const struct ht_work *work, const struct ht_consumer *consumer,
              struct ht_error *err);
