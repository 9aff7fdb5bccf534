/* What is at an address, through a cache: a script names the same few again and again. */
#pragma once

#include "common/capture/capture.h"

#define UNKNOWN_NAME                                          \
    {                                                         \
        (const uint8_t *)"[unknown]", sizeof("[unknown]") - 1 \
    }

struct place {
    uint64_t address;
    struct ht_space space;
    const struct ht_region *region; /* NULL where nothing is mapped */
    uint64_t offset;                /* in the region's image */
    const struct ht_symbol *symbol; /* or NULL */
    /* UNKNOWN_NAME where there is none. */
    struct ht_bytes symbol_name;
    struct ht_bytes image_name;
    bool in_module; /* of the kernel: image_name is then its file's, without folder or suffix */
};

enum {
    PLACES = 1 << 13
};

/* Starts zeroed but for `capture`. */
struct places {
    const struct ht_capture *capture;
    struct place cache[PLACES];
};

/* `within` is where to look for the symbol, which for a return address is inside the call. */
struct place place_in(const struct ht_region *region, uint64_t address, uint64_t within);
void places_fill(const struct places *places, struct place *place, struct ht_space space,
                 uint64_t address);

static inline size_t place_slot(uint64_t address)
{
    return (address ^ address >> 2 ^ address >> 13) % PLACES;
}

/* Valid until the next call. */
static inline const struct place *places_find(struct places *places, struct ht_space space,
                                              uint64_t address)
{
    struct place *place = &places->cache[place_slot(address)];

    if (place->address != address || memcmp(&place->space, &space, sizeof(space)) != 0 ||
        !place->image_name.data)
        places_fill(places, place, space, address);
    return place;
}

/* The code from there to the end of its region. */
struct ht_bytes place_code(const struct place *place);
/* The instruction there, or none. `arch`, unless NULL, receives whose it is. */
struct ht_bytes place_instruction(const struct places *places, const struct place *place,
                                  ht_isa isa, const struct ht_decode_arch **arch);
