/* Calls of every kind. It prints how often each function ran. Usage: calls [ROUNDS] */
#include <stdio.h>
#include <stdlib.h>

#include "keep.h"

static unsigned long leaves, fibonaccis, tails, compares, dispatches;

KEEP unsigned leaf(unsigned value)
{
    leaves++;
    return value * 2654435761U >> 7;
}

KEEP unsigned fibonacci(unsigned n) /* NOLINT(misc-no-recursion): that is its purpose */
{
    fibonaccis++;
    if (n < 2)
        return n;

    volatile unsigned sum = fibonacci(n - 1) + fibonacci(n - 2);
    return sum;
}

KEEP unsigned tail(unsigned value)
{
    tails++;
    return leaf(value + 1);
}

KEEP int compare(const void *a, const void *b)
{
    compares++;
    return (*(const unsigned *)a > *(const unsigned *)b) -
           (*(const unsigned *)a < *(const unsigned *)b);
}

KEEP unsigned dispatch(unsigned value)
{
    static unsigned (*const volatile functions[])(unsigned) = {leaf, tail};

    dispatches++;
    switch (value % 7) {
    case 0:
        return functions[value / 7 % 2](value) + 1;
    case 1:
        return tail(value) + 2;
    case 2:
        return fibonacci(value % 5) + value * 3;
    case 3:
        return value * value + 5;
    case 4:
        return leaf(value) ^ 6;
    case 5:
        return value / 3 + 1234;
    default:
        return value + 7;
    }
}

int main(int argc, char **argv)
{
    const unsigned long rounds = argc > 1 ? strtoul(argv[1], NULL, 10) : 3;
    unsigned values[50], value = fibonacci(10);

    for (unsigned long round = 0; round < rounds; round++) {
        for (unsigned i = 0; i < 50; i++)
            values[i] = value = dispatch(value + i);
        qsort(values, 50, sizeof(*values), compare);
    }
    printf("leaf %lu\nfibonacci %lu\ntail %lu\ncompare %lu\ndispatch %lu\n", leaves, fibonaccis,
           tails, compares, dispatches);
    return 0;
}
