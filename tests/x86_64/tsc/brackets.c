/* Prints "PAGE BEFORE AFTER" for page faults between two readings of the TSC. */
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>
#include <x86intrin.h>

enum {
    FAULTS = 20,
    PAGE = 4096,
    PAUSE_US = 20000
};

int main(void)
{
    volatile char *pages =
        mmap(NULL, FAULTS * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    for (volatile char *page = pages; page < pages + FAULTS * PAGE; page += PAGE) {
        usleep(PAUSE_US);
        const unsigned long long before = __rdtsc();
        _mm_lfence();
        *page = 1;
        _mm_lfence();
        const unsigned long long after = __rdtsc();
        printf("%lx %llu %llu\n", (unsigned long)page, before, after);
    }
    return 0;
}
