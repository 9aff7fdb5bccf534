/* A plug-in for perf script's --dlfilter, which prints what each service answers. It is built
 * against Debian's header, the older interface; with NEWER it has the additions of Linux 6.6
 * instead. */
#include <perf/perf_dlfilter.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

__attribute__((visibility("default"))) struct perf_dlfilter_fns perf_dlfilter_fns;

#define GUARD ((void *)&perf_dlfilter_fns)

/* `after` is the newer interface's private member, and for the older one, someone else's memory. */
struct location {
    struct perf_dlfilter_al older;
    void *after;
};

static int print_address(void *context, __u64 address)
{
#ifdef NEWER
    struct location location = {.older.size = sizeof(location), .after = GUARD};
#else
    struct location location = {.older.size = sizeof(location.older), .after = GUARD};
#endif
    const __u32 size = location.older.size;
    const int status = perf_dlfilter_fns.resolve_address(context, address, &location.older);

    printf(" address=%d,%s+%u", status, status ? "" : location.older.sym, location.older.symoff);
#ifdef NEWER
    void (*cleanup)(void *, struct perf_dlfilter_al *);
    memcpy(&cleanup, perf_dlfilter_fns.reserved, sizeof(cleanup));
    cleanup(context, &location.older);
    return location.older.size == size && !location.after;
#else
    return location.older.size == size && location.after == GUARD;
#endif
}

int start(void **data, void *context)
{
    int count = 0;
    char **arguments = perf_dlfilter_fns.args(context, &count);

    *data = calloc(1, sizeof(int));
    printf("start %s %s\n", count ? arguments[0] : "",
           perf_dlfilter_fns.resolve_ip(context) ? "?" : "-");
    return 0;
}

int filter_event_early(void *data,
                       __attribute__((unused)) const struct perf_dlfilter_sample *sample,
                       __attribute__((unused)) void *context)
{
    ++*(int *)data;
    return 0;
}

int filter_event(__attribute__((unused)) void *data, const struct perf_dlfilter_sample *sample,
                 void *context)
{
    const struct perf_dlfilter_al *ip = perf_dlfilter_fns.resolve_ip(context);
    unsigned char code[16];
    __u32 length = 0;
    __u32 line = 0;

    if (!ip->sym)
        return -5;
    const __u8 *instruction = perf_dlfilter_fns.insn(context, &length);
    const char *source = perf_dlfilter_fns.srcline(context, &line);
    const int copied = perf_dlfilter_fns.object_code(context, sample->ip, code, length);

    printf("ip=%s,%s to=%s source=%s:%u type=%u code=%s", ip->sym, ip->comm,
           perf_dlfilter_fns.resolve_addr(context)->sym, strrchr(source, '/') + 1, line,
           perf_dlfilter_fns.attr(context)->type,
           length && copied == (int)length && memcmp(code, instruction, length) == 0 ? "same"
                                                                                     : "other");
    const int intact = print_address(context, sample->addr + 1) & print_address(context, 8);
    puts(intact ? " intact" : " overwritten");
    return 1;
}

int stop(void *data, __attribute__((unused)) void *context)
{
    printf("stop after %d\n", *(int *)data);
    free(data);
    return 0;
}

const char *filter_description(const char **long_description)
{
    *long_description = NULL;
    return "Prints every answer";
}
