/* The program that the demo records: it sorts some numbers, and counts the primes among them. */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    COUNT = 5000,
    LIMIT = 100000
};

static int compare(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

__attribute__((noinline)) static bool is_prime(int number)
{
    for (int divisor = 2; divisor * divisor <= number; divisor++)
        if (number % divisor == 0)
            return false;
    return number > 1;
}

int main(void)
{
    static int numbers[COUNT];
    int primes = 0;

    for (int i = 0; i < COUNT; i++)
        numbers[i] = i * 7919 % LIMIT;
    qsort(numbers, COUNT, sizeof(numbers[0]), compare);
    for (int i = 0; i < COUNT; i++)
        primes += is_prime(numbers[i]);
    printf("%d of %d numbers are prime\n", primes, COUNT);
    return 0;
}
