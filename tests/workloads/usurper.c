/* A second thread executes the arguments, while the first waits and a third is busy. */
#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

static sem_t busy;

static void *spin(__attribute__((unused)) void *nothing)
{
    sem_post(&busy);
    while (getppid() > 0)
        usleep(100);
    return NULL;
}

static void *execute(void *arguments)
{
    sem_wait(&busy);
    execv(*(char **)arguments, arguments);
    _exit(127);
}

int main(__attribute__((unused)) int argc, char **argv)
{
    pthread_t thread;

    sem_init(&busy, 0, 0);
    pthread_create(&thread, NULL, spin, NULL);
    pthread_create(&thread, NULL, execute, argv + 1);
    return pthread_join(thread, NULL);
}
