/* Signals that strike at known places: raised, two at once, a fault that is mended and retried, and
 * one that is left by siglongjmp. With an argument, a timer also interrupts a busy loop. */
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/time.h>

#include "keep.h"

static volatile sig_atomic_t handled;
static volatile int *page;
static sigjmp_buf recovery;

KEEP void count_signal(__attribute__((unused)) int signal)
{
    handled++;
}

KEEP void mend_fault(__attribute__((unused)) int signal)
{
    handled++;
    mprotect((void *)page, 4096, PROT_READ | PROT_WRITE); /* NOLINT: safe on Linux */
}

KEEP void escape_fault(__attribute__((unused)) int signal)
{
    handled++;
    siglongjmp(recovery, 1); /* NOLINT: the fault is synchronous */
}

/* The second of its three stores faults. */
KEEP void store_thrice(volatile int *safe)
{
    volatile int *unsafe = page;

    safe[0] = 1;
    unsafe[0] = 2;
    safe[1] = 3;
}

KEEP int spin_step(int value)
{
    return value % 3 ? value + 1 : value + 2;
}

static void spin_under_timer(void)
{
    int (*volatile step)(int) = spin_step;

    signal(SIGALRM, count_signal);
    for (int i = 0; i < 20; i++) {
        const int before = handled;

        setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, 10 + 2 * i}}, NULL);
        for (int value = 0; handled == before;)
            value = step(value) % 1000;
    }
}

int main(int argc, __attribute__((unused)) char **argv)
{
    volatile int safe[2];
    sigset_t both;

    count_signal(0); /* so that it has run before it is a handler */
    signal(SIGUSR1, count_signal);
    signal(SIGUSR2, count_signal);
    raise(SIGUSR1);

    sigemptyset(&both);
    sigaddset(&both, SIGUSR1);
    sigaddset(&both, SIGUSR2);
    sigprocmask(SIG_BLOCK, &both, NULL);
    raise(SIGUSR1);
    raise(SIGUSR2);
    sigprocmask(SIG_UNBLOCK, &both, NULL);

    page = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    signal(SIGSEGV, escape_fault);
    if (!sigsetjmp(recovery, 1))
        store_thrice(safe);
    signal(SIGSEGV, mend_fault);
    store_thrice(safe);

    if (argc > 1)
        spin_under_timer();
    printf("handled %d\n", handled);
    return 0;
}
