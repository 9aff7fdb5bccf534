/* Usage: measure FILE COMMAND...
 * Runs the command, and writes its CPU seconds, seconds by the clock and peak resident bytes to the
 * file. A process inherits its parent's peak, so the parent must be as small as this. */
#include <err.h>
#include <errno.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static double seconds(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

int main(int argc, char **argv)
{
    struct rusage usage;
    pid_t child;
    int status;

    if (argc < 3)
        errx(2, "usage: measure FILE COMMAND...");

    const double start = now();
    errno = posix_spawnp(&child, argv[2], NULL, NULL, argv + 2, environ);
    if (errno || wait4(child, &status, 0, &usage) < 0)
        err(127, "%s", argv[2]);

    const double elapsed = now() - start;
    FILE *out = fopen(argv[1], "w");
    if (!out)
        err(1, "%s", argv[1]);
    fprintf(out, "%f %f %ld\n", seconds(usage.ru_utime) + seconds(usage.ru_stime), elapsed,
            usage.ru_maxrss * 1024);
    if (fclose(out) != 0)
        err(1, "%s", argv[1]);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
