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

/* Once this is discarded, its debug information starts at 0, and is long enough to overlap main. */
void unused_caller(void);
void unused_caller(void)
{
    __asm__ volatile(".rept 1100; nop; .endr"); /* discarded */
    total += 7;                                 /* discarded */
    __asm__ volatile(".rept 3100; nop; .endr"); /* discarded */
    counted(9);                                 /* discarded */
    __asm__ volatile(".rept 500; nop; .endr");  /* discarded */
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
