/* Opens each library in turn, calls its `entry` and closes it.
 * Usage: loader [ROUNDS] LIBRARY... */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    char *end = NULL;
    const unsigned long given = argc > 1 ? strtoul(argv[1], &end, 10) : 0;
    const int first = given && !*end ? 2 : 1;

    for (unsigned long round = 0; round < (first == 2 ? given : 1); round++) {
        for (int i = first; i < argc; i++) {
            void *library = dlopen(argv[i], RTLD_NOW);
            unsigned (*entry)(unsigned) = library ? dlsym(library, "entry") : NULL;

            if (!entry) {
                fprintf(stderr, "%s\n", dlerror());
                return 1;
            }
            printf("%p %u\n", (void *)entry, entry(100));
            dlclose(library);
        }
    }
    return 0;
}
