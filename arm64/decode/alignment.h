/* Works out how the frames lie in a dump that does not say. */
#pragma once

#include "arm64/decode/trace.h"

/* Drops what comes before the first whole frame of a memory dump. That lies where the streams make
 * most sense in the protocol of the chunk's tracer. */
void ht_align_frames(struct ht_arm_chunk *chunk);

/* Whether a capture of the trace port is plain or in a DSTREAM probe's blocks. */
enum ht_frame_format ht_port_format(struct ht_bytes capture);
