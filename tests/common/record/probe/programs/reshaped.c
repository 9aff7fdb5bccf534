/* Each function is called six times, in a way that lets the optimiser reshape its inlined copies.
 */
#include <stdio.h>

volatile int sink;
int total;

static inline void merged(int amount)
{
    total += amount; /* the merged line */
}

static inline void unrolled(int amount)
{
    sink += amount; /* the unrolled line */
}

/* What one call finds decides the test of the next, which is then jumped over. */
static inline __attribute__((always_inline)) void threaded(int amount)
{
    if (amount > 2)
        puts("large");
}

int main(int count, char **arguments)
{
    merged(1);
    merged(2);
    merged(count);
    for (int i = 0; i < 3; i++)
        merged(i);
#pragma GCC unroll 6
    for (int i = 0; i < 6; i++)
        unrolled(i);
    threaded(count + 2);
    threaded(count + 3);
    threaded(count + 4);
    threaded(count);
    threaded(count + 1);
    threaded(count + 5);
    return !arguments;
}
