/* For loader.c. Built with -DSECOND it holds different code. */
#include "keep.h"

#ifdef SECOND
KEEP static unsigned second_work(unsigned value)
{
    return value % 3 ? value * value : value + 9;
}
#define WORK second_work
#else
KEEP static unsigned first_work(unsigned value)
{
    while (value > 10)
        value /= 3;
    return value;
}
#define WORK first_work
#endif

unsigned entry(unsigned count)
{
    unsigned sum = 0;

    for (unsigned i = 0; i < count; i++)
        sum += WORK(i);
    return sum;
}
