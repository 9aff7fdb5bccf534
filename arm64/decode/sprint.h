/* The tuned engine's hot loop. It does what ht_parse_packet and ht_follow would do, for the packets
 * that nearly all trace is made of: atoms, plain addresses, and times that no view has asked for.
 */
#pragma once

#include "arm64/decode/path.h"

/* Goes as far as it can, perhaps nowhere. `tracks_calls` is the same in every call for one walker,
 * and must be set if any of its paths uses a return stack. */
void ht_sprint(struct ht_path *path, struct ht_parser *parser, bool tracks_calls);
