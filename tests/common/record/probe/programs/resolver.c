/* Resolves a numeric address in the first thread, a child process, a second thread and a signal
 * handler. */
#include <netdb.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static inline __attribute__((always_inline)) void resolve(void)
{
    const struct addrinfo hints = {.ai_flags = AI_NUMERICHOST};
    struct addrinfo *found;

    if (getaddrinfo("::1", NULL, &hints, &found))
        exit(3);
    freeaddrinfo(found);
}

static void *in_thread(void *unused)
{
    resolve();
    return unused;
}

__attribute__((noinline)) static void in_child(void)
{
    resolve();
    _exit(0);
}

static void in_handler(int number)
{
    (void)number;
    resolve();
}

int main(void)
{
    pthread_t thread;
    int status = 1;

    resolve();
    if (!fork())
        in_child();
    wait(&status);
    return status || pthread_create(&thread, NULL, in_thread, NULL) || pthread_join(thread, NULL) ||
           sigaction(SIGUSR1, &(struct sigaction){.sa_handler = in_handler}, NULL) ||
           kill(getpid(), SIGUSR1);
}
