/* The topology as a picture, and as the JSON member "components". */
#pragma once

#include "arm64/record/board/topology.h"
#include "common/doctor/diagnosis.h"

void ht_draw_topology(const struct ht_topology *topology, struct ht_diagnosis *diagnosis);
