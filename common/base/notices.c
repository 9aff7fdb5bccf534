#include "common/base/notices.h"

#include <pthread.h>

#include "common/base/containers.h"
#include "common/base/text.h"

/* A damaged input can give a different warning for each record. */
enum {
    MOST_NOTICES = 200
};

struct ht_notices {
    pthread_mutex_t lock;
    ht_notice_fn *show;
    void *context;
    struct {
        char *key;
        bool value;
    } * seen;
};

struct ht_notices *ht_notices_new(ht_notice_fn *show, void *context)
{
    struct ht_notices *notices = HT_NEW(struct ht_notices);

    *notices = (struct ht_notices){PTHREAD_MUTEX_INITIALIZER, show, context, NULL};
    sh_new_strdup(notices->seen);
    return notices;
}

void ht_notices_free(struct ht_notices *notices)
{
    shfree(notices->seen);
    free(notices);
}

void ht_warn(struct ht_notices *notices, const char *format, ...)
{
    HT_AUTO_FREE char *raw = HT_FORMAT_ARGUMENTS(format);
    HT_AUTO_FREE char *printable = ht_printable_lines(raw);

    pthread_mutex_lock(&notices->lock);
    const char *text =
        shlen(notices->seen) < MOST_NOTICES ? printable : "further warnings are left out";
    if (shgeti(notices->seen, text) < 0) {
        shput(notices->seen, text, true);
        if (notices->show)
            notices->show(notices->context, text);
    }
    pthread_mutex_unlock(&notices->lock);
}

const char **ht_notices_list(struct ht_notices *notices)
{
    const char **texts = NULL;

    pthread_mutex_lock(&notices->lock);
    for (size_t i = 0; i < shlenu(notices->seen); i++)
        arrput(texts, notices->seen[i].key);
    pthread_mutex_unlock(&notices->lock);
    HT_SORT(texts, ht_compare_strings);
    return texts;
}
