/* Named threads that meet at a barrier, each doing its own amount of work. It prints each one's
 * thread ID and calls of `work`. Usage: threads [THREADS [ROUNDS]] */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "keep.h"

static pthread_barrier_t barrier;
static unsigned long rounds;
static atomic_uint started, total;

KEEP unsigned work(unsigned value)
{
    for (unsigned i = value % 5; i > 0; i--)
        value = value % 2 ? 3 * value + 1 : value / 2;
    return value + 1;
}

static void *worker(__attribute__((unused)) void *nothing)
{
    const unsigned number = started++;
    unsigned long calls = 0;
    unsigned value = number;
    char name[32];

    snprintf(name, sizeof(name), "worker-%u", number);
    prctl(PR_SET_NAME, name);
    for (unsigned long round = 0; round < rounds; round++) {
        for (unsigned i = 0; i < 100 + 10 * (number % 8); i++, calls++)
            value = work(value);
        total += value;
        pthread_barrier_wait(&barrier);
    }
    printf("%ld %lu\n", syscall(SYS_gettid), calls);
    return NULL;
}

int main(int argc, char **argv)
{
    const unsigned count = argc > 1 ? (unsigned)strtoul(argv[1], NULL, 10) : 6;
    pthread_t *threads = calloc(count, sizeof(*threads));

    rounds = argc > 2 ? strtoul(argv[2], NULL, 10) : 4;
    pthread_barrier_init(&barrier, NULL, count);
    for (unsigned i = 0; i < count; i++)
        if (pthread_create(&threads[i], NULL, worker, NULL) != 0)
            abort();
    for (unsigned i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    free(threads);
    return 0;
}
