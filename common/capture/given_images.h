/* The code that --image and --image-list name. */
#pragma once

#include "common/capture/capture.h"

/* Places it in capture->given_space. */
bool ht_place_given_images(struct ht_capture *capture, struct ht_error *err);
