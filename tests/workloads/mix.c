/* Spends its time in a wide part of the C library, on input that never repeats: formatting and
 * parsing numbers, regular expressions, a search tree, sorting. Usage: mix [ROUNDS [THREADS]] */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <fnmatch.h>
#include <pthread.h>
#include <regex.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    LINES = 64,
    WIDTH = 96
};

static unsigned long rounds;

static int compare_lines(const void *a, const void *b)
{
    return strverscmp(a, b);
}

static void make_line(char *line, unsigned *seed)
{
    static const char *const words[] = {"alpha", "sink", "funnel", "trace", "ring", "packet"};
    const time_t when = rand_r(seed);
    struct tm date;
    const size_t used = strftime(line, WIDTH, "%d %b %Y ", gmtime_r(&when, &date));

    snprintf(line + used, WIDTH - used, "%s%d=%.5g;%x", words[rand_r(seed) % 6], rand_r(seed) % 999,
             rand_r(seed) / 977.0, rand_r(seed));
}

static double one_round(const regex_t *pattern, unsigned *seed)
{
    char lines[LINES][WIDTH];
    void *tree = NULL;
    double sum = 0;

    for (int i = 0; i < LINES; i++) {
        regmatch_t parts[3];

        make_line(lines[i], seed);
        if (i % 4 == 0 && regexec(pattern, lines[i], 3, parts, 0) == 0)
            sum += strtod(lines[i] + parts[2].rm_so, NULL);
        sum += fnmatch("*[aeiou]n*=*;?[0-7]*", lines[i], 0);

        char *copy = strdup(lines[i]);
        if (*(char **)tsearch(copy, &tree, compare_lines) != copy)
            free(copy);
    }
    qsort(lines, LINES, WIDTH, compare_lines);
    tdestroy(tree, free);
    return sum + lines[0][0];
}

static void *run(void *first_seed)
{
    regex_t pattern;
    double sum = 0;

    regcomp(&pattern, "([a-z]+)[0-9]*=([0-9.e+]+);", REG_EXTENDED);
    for (unsigned long round = 0; round < rounds; round++)
        sum += one_round(&pattern, first_seed);
    regfree(&pattern);
    printf("%g\n", sum);
    return NULL;
}

int main(int argc, char **argv)
{
    const unsigned others = argc > 2 ? (unsigned)strtoul(argv[2], NULL, 10) - 1 : 0;
    struct {
        pthread_t thread;
        unsigned seed;
    } *workers = calloc(others + 1, sizeof(*workers));

    rounds = argc > 1 ? strtoul(argv[1], NULL, 10) : 1;
    for (unsigned i = 1; i <= others; i++) {
        workers[i].seed = i;
        if (pthread_create(&workers[i].thread, NULL, run, &workers[i].seed) != 0)
            abort();
    }
    run(&workers[0].seed);
    for (unsigned i = 1; i <= others; i++)
        pthread_join(workers[i].thread, NULL);
    free(workers);
    return 0;
}
