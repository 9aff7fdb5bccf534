/* Forks a child that does a little work, then executes the arguments if there are any. It exits
 * with the child's status. Usage: children [PROGRAM ARGUMENT...] */
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "keep.h"

KEEP unsigned collatz(unsigned value)
{
    unsigned steps = 0;

    for (; value != 1; steps++)
        value = value % 2 ? 3 * value + 1 : value / 2;
    return steps;
}

int main(int argc, char **argv)
{
    const pid_t child = fork();
    int status = 0;

    if (child == 0) {
        printf("child %u\n", collatz(27));
        fflush(stdout);
        if (argc > 1)
            execv(argv[1], argv + 1);
        return argc > 1 ? 127 : 0;
    }
    waitpid(child, &status, 0);
    printf("parent %u\n", collatz(97));
    return WEXITSTATUS(status);
}
