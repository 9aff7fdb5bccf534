/* The error that ht_last_error gives. */
#pragma once

/* Keeps the message for the calling thread, and returns -1. */
int last_error_say(const char *message);
