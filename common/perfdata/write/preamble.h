/* The records that open a recording, and describe it. Both functions append to a byte vector. */
#pragma once

#include <stddef.h>

#include "common/base/error.h"
#include "common/perfdata/write/description.h"

void ht_put_record_header(uint8_t **out, uint32_t type, uint16_t misc, size_t body_size);
/* For a pipe, this starts with the pipe's header; a file's comes before it. */
bool ht_put_preamble(uint8_t **out, const struct ht_description *description, bool is_pipe,
                     struct ht_error *err);
