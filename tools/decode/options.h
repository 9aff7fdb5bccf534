/* The options that all views share. */
#pragma once

#include "tools/decode/view.h"

/* Its input is a struct job. */
extern const struct argp job_argp;

void job_release_options(struct job *job);
