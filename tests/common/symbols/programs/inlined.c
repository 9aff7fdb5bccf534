/* `counted` is called six times: through a pointer, and inlined directly and indirectly. */
#include <stdio.h>

volatile int total;
int zeroed[64];

static inline __attribute__((always_inline)) void counted(int amount)
{
    total += amount; /* the counted line */
}

static inline __attribute__((always_inline)) void middle(int amount)
{
    total *= 3;
    counted(amount);
}

__attribute__((noinline)) static void outer(int amount)
{
    middle(amount);
    total ^= 5;
    counted(amount + 1);
}

#define TIMES_4(code) code code code code

/* Once this is discarded, its debug information starts at 0, and is long enough to overlap main. */
void unused_caller(void);
void unused_caller(void)
{
    TIMES_4(TIMES_4(TIMES_4(TIMES_4(TIMES_4(total += 7; total ^= 9;)))))
    counted(9);
    TIMES_4(TIMES_4(TIMES_4(total += 7;)))
}

void (*volatile pointer)(int) = counted;

int main(int count, char **arguments)
{
    counted(count);
    outer(count);
    outer(count + 1);
    pointer(zeroed[count]);
    return puts(arguments[0]) < 0;
}
