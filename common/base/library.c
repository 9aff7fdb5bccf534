#include "common/base/library.h"

#include <dlfcn.h>
#include <pthread.h>

static bool load(const char *file, const char *const *names, void **functions, struct ht_error *err)
{
    void *library = dlopen(file, RTLD_LAZY | RTLD_LOCAL);

    for (size_t i = 0; library && names[i]; i++)
        if (!(functions[i] = dlsym(library, names[i])))
            library = NULL;
    if (library)
        return true;
    functions[0] = NULL;
    return ht_fail(err, "cannot load %s: %s; install the package that holds it", file, dlerror());
}

bool ht_library_load(const char *file, const char *const *names, void **functions,
                     struct ht_error *err)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

    pthread_mutex_lock(&lock);
    const bool loaded = functions[0] || load(file, names, functions, err);
    pthread_mutex_unlock(&lock);
    return loaded;
}
