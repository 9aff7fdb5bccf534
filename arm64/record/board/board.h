/* What is known of a particular board: from the file that $HWTRACE_BOARDS names, or boards.ini. */
#pragma once

#include "common/doctor/evidence.h"

struct ht_known_link {
    uint64_t from, to; /* the components' addresses */
    uint64_t port;     /* the input of `to` */
    bool disputed;
};

/* Owns its members, which are all NULL for a board that is not known. */
struct ht_board {
    char *name;
    char *device_tree;           /* where its trace nodes come from */
    char *timestamps;            /* how its timestamp generator is started */
    struct ht_known_link *links; /* a vector */
};

/* Goes by the device tree's compatible strings. Fails only for a faulty file of boards. */
bool ht_board_identify(struct ht_evidence *evidence, struct ht_board *board, struct ht_error *err);
void ht_board_clear(struct ht_board *board);
