/* Works for a while, then dies of SIGSEGV in the middle of `store_thrice`; with the argument "wild"
 * it calls through a null pointer instead. Usage: crash [wild] */
#include "keep.h"

static volatile int safe[2];
static volatile int *volatile nowhere;
static void (*volatile nothing)(void);

KEEP void store_thrice(void)
{
    volatile int *unsafe = nowhere;

    safe[0] = 1;
    unsafe[0] = 2;
    safe[1] = 3;
}

KEEP int busy(int value)
{
    return value % 2 ? 3 * value + 1 : value / 2;
}

int main(int argc, __attribute__((unused)) char **argv)
{
    int (*volatile step)(int) = busy;

    for (int i = 0; i < 20000; i++)
        safe[0] = step(i);
    if (argc > 1)
        nothing();
    store_thrice();
    return safe[0];
}
