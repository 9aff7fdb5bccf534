/* gcc inlines the first test of `split`, and outlines the rest as split.part.0 and split.cold. */
#include <stdio.h>
#include <stdlib.h>

int split(int amount);
int split(int amount)
{
    if (__builtin_expect(amount < 3, 1))
        return 0;
    for (int i = 0; i < amount; i++)
        printf("%d %d %d\n", i, amount, i * amount);
    if (amount > 99)
        abort();
    for (int i = 0; i < amount; i++)
        printf("%d %d\n", i, i + amount);
    return puts("done");
}

int (*volatile pointer)(int) = split;

int main(void)
{
    static volatile int amounts[] = {1, 4, 5, 2};

    split(amounts[0]);
    split(amounts[1]);
    split(amounts[2]);
    split(amounts[3]);
    pointer(1);
    pointer(6);
    return 0;
}
