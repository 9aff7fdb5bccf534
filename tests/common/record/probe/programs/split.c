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

int main(int count, char **arguments)
{
    split(count);
    split(count + 3);
    split(count + 4);
    split(count + 1);
    pointer(1);
    pointer(6);
    return !arguments;
}
