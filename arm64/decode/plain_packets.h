/* The packets that nearly all trace is made of, read a word at a time and with few branches. These
 * agree with ht_parse_packet, and leave to it whatever is unusual. */
#pragma once

#include "arm64/packet.h"

#define HOT static inline __attribute__((always_inline))

enum {
    READ_AHEAD = 32, /* bytes that must be left before atoms and one more packet are read */
    PACKETS_AT_ONCE = 7,
    ATOMS_AT_ONCE = 58,
};

#define TOP_BITS UINT64_C(0x8080808080808080)

/* How to make an address of a packet's payload, without a branch on its kind. */
struct address_form {
    uint64_t kept;  /* bits that come from the history */
    uint64_t upper; /* bits that stand in the payload as they do in the address */
    uint16_t first; /* bits of the first two bytes, which are shifted */
    uint16_t second;
    uint8_t entry; /* of the history */
    uint8_t size;  /* of the packet; 0 for no address */
};

/* By header, and then by bit 7 of the next byte. */
#define BOTH(...)       \
    {                   \
        {__VA_ARGS__},  \
        {               \
            __VA_ARGS__ \
        }               \
    }
static const struct address_form address_forms[16][2] = {
    [HT_ETM4_ADDRESS_MATCH % 16] = BOTH(UINT64_MAX, 0, 0, 0, 0, 1),
    [HT_ETM4_ADDRESS_MATCH % 16 + 1] = BOTH(UINT64_MAX, 0, 0, 0, 1, 1),
    [HT_ETM4_ADDRESS_MATCH % 16 + 2] = BOTH(UINT64_MAX, 0, 0, 0, 2, 1),
    [HT_ETM4_ADDRESS_SHORT % 16] = {{UINT64_MAX << 9, 0, 0x7f, 0, 0, 2},
                                    {UINT64_MAX << 17, 0, 0x7f, 0xff00, 0, 3}},
    [HT_ETM4_ADDRESS_32 % 16] = BOTH(UINT64_MAX << 32, 0xffff0000, 0x7f, 0x7f00, 0, 5),
    [HT_ETM4_ADDRESS_64 % 16] = BOTH(0, UINT64_MAX << 16, 0x7f, 0x7f00, 0, 9),
};

/* The atoms of the packets at `*at`, oldest in bit 0, up to the first packet of another kind. */
HOT unsigned gather_atoms(const uint8_t **at, uint64_t *atoms)
{
    const uint64_t word = ht_load64(*at);
    const uint64_t others = (~(word & word << 1) & TOP_BITS) | UINT64_C(1) << 63;
    const uint64_t packets = word & (others ^ (others - 1)) >> 8;
    uint64_t bits = 0;
    uint64_t sum = 0;

    /* Atoms enter at the top. The counts spoil only the lowest bits. */
#pragma GCC unroll 7
    for (unsigned i = 0; i < PACKETS_AT_ONCE; i++) {
        const uint64_t entry = ht_atom_packets[(uint8_t)(packets >> 8 * i)];
        bits = bits >> (entry & 63) | entry;
        sum += entry;
    }
    if (HT_UNLIKELY((uint8_t)sum > ATOMS_AT_ONCE)) {
        bits = sum = ht_atom_packets[*(*at)++];
    } else {
        *at += (unsigned)__builtin_ctzll(others) / 8;
    }
    *atoms = bits >> (-sum & 63);
    return (uint8_t)sum;
}

HOT bool is_plain_address(uint8_t header)
{
    return header / 16 == HT_ETM4_ADDRESS_MATCH / 16;
}

/* Returns the size of the packet, or 0 where it is not plain after all. The history is an array of
 * which `newest` is the last entry, if `order` is -1, or the first, if it is 1. */
HOT unsigned read_address(const uint8_t *at, const uint64_t *newest, ptrdiff_t order,
                          uint64_t *address)
{
    const uint64_t payload = ht_load64(at + 1);
    const struct address_form *form = &address_forms[*at % 16][payload >> 7 & 1];

    *address = (newest[order * form->entry] & form->kept) | (payload & form->upper) |
               (payload & form->second) << 1 | (payload & form->first) << 2;
    return form->size;
}

/* The size of a field whose bytes go on while bit 7 is set, or 0 where that is above `most`. */
HOT unsigned field_size(uint64_t word, unsigned most)
{
    const uint64_t ends = ~word & TOP_BITS >> 8 * (8 - most);

    return ends ? (unsigned)__builtin_ctzll(ends) / 8 + 1 : 0;
}

HOT bool skip_timestamp(uint64_t *timestamp, const uint8_t **at, uint64_t due)
{
    uint64_t bits = ht_load64(*at + 1);
    const unsigned size = field_size(bits, 8);
    const unsigned cycles_size = field_size(ht_load64(*at + 1 + size), 3);
    const bool has_cycles = **at & 1;

    bits = (bits & 0x007f007f007f007f) | (bits & 0x7f007f007f007f00) >> 1;
    bits = (bits & 0x00003fff00003fff) | (bits & 0x3fff00003fff0000) >> 2;
    bits = (bits & 0x000000000fffffff) | (bits & 0x0fffffff00000000) >> 4;
    const uint64_t kept = UINT64_MAX << 7 * size;
    const uint64_t ticks = (*timestamp & kept) | (bits & ~kept);
    /* Time that steps back is held still, which the walker must do. */
    if (!size || (has_cycles && !cycles_size) || ticks >= due || ticks < *timestamp)
        return false;
    *timestamp = ticks;
    *at += 1 + size + (has_cycles ? cycles_size : 0);
    return true;
}

HOT bool skip_cycle_count(const uint8_t **at)
{
    const uint8_t header = **at;
    unsigned size = header < HT_ETM4_CYCLE_COUNT_F1;

    if (header == HT_ETM4_CYCLE_COUNT_F1 && !(size = field_size(ht_load64(*at + 1), 3)))
        return false;
    *at += 1 + size;
    return true;
}

/* Which packets about time need not be reported. */
struct skippable {
    uint64_t due; /* timestamps below this */
    bool cycles;
};

/* After atoms and anything but an address: true if atoms follow, or a time that it could skip. */
HOT bool skip_to_atoms(const uint8_t **at, uint64_t *timestamp, struct skippable skippable)
{
    const uint8_t header = **at;

    if (header >= HT_ETM4_ATOMS)
        return true;
    if (header / 2 == HT_ETM4_TIMESTAMP / 2)
        return skip_timestamp(timestamp, at, skippable.due);
    return skippable.cycles && header >= HT_ETM4_CYCLE_COUNT_F2 &&
           header < HT_ETM4_CYCLE_COUNT_F3 + 16 && skip_cycle_count(at);
}
