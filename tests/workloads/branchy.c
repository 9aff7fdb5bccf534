/* Lopsided branches, an inlined function, an indirect call and code that never runs, for coverage
 * and compiler profiles. Usage: branchy [ROUNDS] */
#include <stdio.h>
#include <stdlib.h>

#include "keep.h"

static inline unsigned scramble(unsigned value)
{
    if (value % 8 == 0)
        return value / 8 + 3;
    return value * 5 + 1;
}

static KEEP unsigned rare(unsigned value)
{
    return value ^ 0x55;
}

KEEP unsigned never(unsigned value)
{
    if (value > 3)
        puts("large");
    return value;
}

static unsigned (*volatile chosen)(unsigned) = rare;

KEEP unsigned hot(unsigned rounds)
{
    unsigned value = 1;

    for (unsigned i = 0; i < rounds; i++) {
        value = scramble(value);
        if (i % 10 == 0)
            value = chosen(value);
    }
    return value;
}

int main(int argc, char **argv)
{
    unsigned rounds = 5000;

    if (argc > 1)
        rounds = (unsigned)strtoul(argv[1], NULL, 10);
    if (rounds == 0)
        return (int)never(rounds);
    printf("%u\n", hot(rounds));
    return 0;
}
