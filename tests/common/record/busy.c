/* Carries out its arguments in turn. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* Each is busy for 30 ms of its thread's time. */
#define BUSY(name)                                                                              \
    static void *name(void *result)                                                             \
    {                                                                                           \
        struct timespec start, now;                                                             \
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);                                         \
        do {                                                                                    \
            for (volatile int turn = 0; turn < 100000; turn++)                                  \
                continue;                                                                       \
            clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);                                       \
        } while ((now.tv_sec - start.tv_sec) * 1000 + (now.tv_nsec - start.tv_nsec) / 1000000 < \
                 30);                                                                           \
        return result;                                                                          \
    }
BUSY(first)
BUSY(second)
BUSY(in_thread)
BUSY(in_child)

static void *wait_then_work(void *unused)
{
    getchar();
    return in_thread(unused);
}

static void *idle(void *unused)
{
    pause();
    return unused;
}

static void start_idlers(void)
{
    pthread_t thread;

    for (int i = 0; i < 400; i++)
        pthread_create(&thread, NULL, idle, NULL);
}

static void leave_jit_files(void)
{
    const void *code = mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char folder[4000];
    char path[4096];

    snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    fprintf(map, "%lx 1000 generated\n", (unsigned long)code);
    fclose(map);
    puts(path);

    /* A JIT announces its dump by mapping it, and writes to it afterwards. */
    snprintf(path, sizeof(path), "%s/jit-%d.dump", getcwd(folder, sizeof(folder)), getpid());
    FILE *dump = fopen(path, "w+");
    (void)mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0);
    first(NULL);
    fputs("written later", dump);
    fclose(dump);
    puts(path);
}

int main(int count, char **steps)
{
    pthread_t thread = 0;

    setlinebuf(stdout);
    for (int i = 1; i < count; i++) {
        if (!strcmp(steps[i], "first"))
            first(NULL);
        else if (!strcmp(steps[i], "second"))
            second(NULL);
        else if (!strcmp(steps[i], "thread"))
            pthread_create(&thread, NULL, in_thread, NULL);
        else if (!strcmp(steps[i], "waiter"))
            pthread_create(&thread, NULL, wait_then_work, NULL);
        else if (!strcmp(steps[i], "idlers"))
            start_idlers();
        else if (!strcmp(steps[i], "join"))
            pthread_join(thread, NULL);
        else if (!strcmp(steps[i], "child") && (fork() == 0 || wait(NULL) < 0))
            _exit(in_child(NULL) != NULL);
        else if (!strcmp(steps[i], "say"))
            puts("here");
        else if (!strcmp(steps[i], "wait"))
            getchar();
        else if (!strcmp(steps[i], "vanish"))
            unlink(steps[0]);
        else if (!strcmp(steps[i], "jit"))
            leave_jit_files();
        else if (!strcmp(steps[i], "abort"))
            raise(SIGABRT);
    }
    return 0;
}
