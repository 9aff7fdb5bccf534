#include "common/doctor/evidence.h"

#include <dirent.h>
#include <json-c/json.h>
#include <stdio.h>
#include <sys/stat.h>
#include <zlib.h>

#include "common/base/containers.h"
#include "common/base/file.h"
#include "common/base/text.h"

#define PACK_FORMAT "hwtrace-sysfs"
enum {
    PACK_VERSION = 1,
    LARGEST_FILE = 4 << 20,
    LARGEST_PACK = 16 << 20,
};

/* Each kind of question has its own member of a pack, and each answer is one string. */
enum question {
    TEXT,
    BYTES,  /* in hex */
    FOLDER, /* names with a slash after each */
    LINK,
    FIELD, /* the key is "PATH:NAME" */
    CONFIG,
    QUESTIONS,
};
static const char *const members[QUESTIONS] = {"text",  "bytes",  "folders",
                                               "links", "fields", "config"};

struct ht_evidence {
    /* NULL where there is none, as for a pack. */
    char *sysfs, *procfs;
    bool whole, live;
    json_object *pack;
    json_object *answers[QUESTIONS];
    void **lent;
};

static void *lend(struct ht_evidence *evidence, void *memory)
{
    arrput(evidence->lent, memory);
    return memory;
}

/* Where a path of the machine is here; NULL where nowhere. */
static char *locate(const struct ht_evidence *evidence, const char *path)
{
    if (ht_starts_with(path, "/sys/"))
        return evidence->sysfs ? ht_format("%s%s", evidence->sysfs, path + strlen("/sys")) : NULL;
    if (ht_starts_with(path, "/proc/"))
        return evidence->procfs ? ht_format("%s%s", evidence->procfs, path + strlen("/proc"))
                                : NULL;
    return evidence->live ? ht_copy_string(path) : NULL;
}

static char *read_file(const struct ht_evidence *evidence, const char *path, size_t *size)
{
    HT_AUTO_FREE char *here = locate(evidence, path);
    struct ht_error ignored;
    return here ? ht_file_read(here, LARGEST_FILE, size, &ignored) : NULL;
}

static char *look_at_text(struct ht_evidence *evidence, const char *path)
{
    HT_AUTO_FREE char *text = read_file(evidence, path, NULL);
    return text ? ht_printable_lines(ht_trim(text)) : NULL;
}

static char *look_at_bytes(struct ht_evidence *evidence, const char *path)
{
    size_t size;
    HT_AUTO_FREE char *bytes = read_file(evidence, path, &size);
    char *hex = bytes ? ht_allocate(2 * size + 1, 1) : NULL;
    for (size_t i = 0; hex && i < size; i++)
        snprintf(hex + 2 * i, 3, "%02x", (uint8_t)bytes[i]);
    return hex;
}

static char *look_at_folder(struct ht_evidence *evidence, const char *path)
{
    HT_AUTO_FREE char *here = locate(evidence, path);
    HT_AUTO_FREE struct dirent **entries = NULL;
    const int count = here ? scandir(here, &entries, NULL, versionsort) : -1;
    if (count < 0)
        return NULL;
    char *names = NULL;
    size_t size;
    FILE *stream = open_memstream(&names, &size);
    for (int i = 0; i < count; i++) {
        if (entries[i]->d_name[0] != '.')
            fprintf(stream, "%s/", entries[i]->d_name);
        free(entries[i]);
    }
    fclose(stream);
    return names;
}

/* A link that leaves a copy would lead into this machine's own /sys. */
static char *look_at_link(struct ht_evidence *evidence, const char *path)
{
    HT_AUTO_FREE char *here = locate(evidence, path);
    HT_AUTO_FREE char *real = here ? realpath(here, NULL) : NULL;
    if (!real || !ht_starts_with(real, evidence->sysfs))
        return NULL;
    return ht_format("/sys%s", real + strlen(evidence->sysfs));
}

static char *look_at_field(struct ht_evidence *evidence, const char *key)
{
    HT_AUTO_FREE char *path = ht_copy_string(key);
    char *name = path;
    strsep(&name, ":");
    HT_AUTO_FREE char *text = read_file(evidence, path, NULL);
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        if (ht_starts_with(line, name))
            return ht_printable(ht_trim(line + strlen(name) + strspn(line + strlen(name), " \t:")));
    }
    return NULL;
}

static char *look_in_config(const struct ht_evidence *evidence, const char *path,
                            const char *option)
{
    HT_AUTO_FREE char *here = locate(evidence, path);
    struct ht_error ignored;
    const int fd = here ? ht_file_open(here, &ignored) : -1;
    gzFile file = fd < 0 ? NULL : gzdopen(fd, "r");
    if (!file)
        return NULL;
    char line[256], value = 'n';
    while (gztell(file) < LARGEST_FILE && gzgets(file, line, sizeof(line))) {
        if (ht_starts_with(line, option) && line[strlen(option)] == '=')
            value = line[strlen(option) + 1];
    }
    gzclose(file);
    return ht_format("%c", value);
}

static char *look_at_config(struct ht_evidence *evidence, const char *option)
{
    char *value = look_in_config(evidence, "/proc/config.gz", option);
    const char *release = ht_evidence_text(evidence, "/proc/sys/kernel/osrelease");
    if (value || !release)
        return value;
    HT_AUTO_FREE char *path = ht_format("/boot/config-%s", release);
    return look_in_config(evidence, path, option);
}

/* Frees the key. */
static const char *ask(struct ht_evidence *evidence, enum question question, char *key)
{
    static char *(*const look[QUESTIONS])(struct ht_evidence *, const char *) = {
        look_at_text, look_at_bytes, look_at_folder, look_at_link, look_at_field, look_at_config,
    };
    json_object *answer = json_object_object_get(evidence->answers[question], key);
    if (!answer) {
        HT_AUTO_FREE char *seen = look[question](evidence, key);
        answer = seen ? json_object_new_string(seen) : NULL;
        if (answer)
            json_object_object_add(evidence->answers[question], key, answer);
    }
    free(key);
    return json_object_get_string(answer);
}

const char *ht_evidence_text(struct ht_evidence *evidence, const char *path, ...)
{
    return ask(evidence, TEXT, HT_FORMAT_ARGUMENTS(path));
}

int64_t ht_evidence_number(struct ht_evidence *evidence, int64_t otherwise, const char *path, ...)
{
    const char *text = ask(evidence, TEXT, HT_FORMAT_ARGUMENTS(path));
    uint64_t value;
    if (!text || !ht_parse_number(text + (*text == '-'), &value) || value > INT64_MAX)
        return otherwise;
    return *text == '-' ? -(int64_t)value : (int64_t)value;
}

struct ht_bytes ht_evidence_bytes(struct ht_evidence *evidence, const char *path, ...)
{
    const char *hex = ask(evidence, BYTES, HT_FORMAT_ARGUMENTS(path));
    if (!hex)
        return (struct ht_bytes){NULL, 0};
    const size_t size = strlen(hex) / 2;
    uint8_t *bytes = lend(evidence, ht_allocate(size + 1, 1));
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)strtoul((char[]){hex[2 * i], hex[2 * i + 1], 0}, NULL, 16);
    return (struct ht_bytes){bytes, size};
}

const char *const *ht_evidence_list(struct ht_evidence *evidence, const char *path, ...)
{
    const char *answer = ask(evidence, FOLDER, HT_FORMAT_ARGUMENTS(path));
    if (!answer)
        return NULL;
    char *rest = lend(evidence, ht_copy_string(answer));
    HT_AUTO_ARRAY const char **names = NULL;
    for (const char *name; (name = strsep(&rest, "/")) && *name;)
        arrput(names, name);
    arrput(names, NULL);
    return lend(evidence, ht_copy(names, arrlenu(names) * sizeof(*names)));
}

const char *ht_evidence_resolve(struct ht_evidence *evidence, const char *path, ...)
{
    return ask(evidence, LINK, HT_FORMAT_ARGUMENTS(path));
}

const char *ht_evidence_field(struct ht_evidence *evidence, const char *path, const char *name)
{
    return ask(evidence, FIELD, ht_format("%s:%s", path, name));
}

char ht_evidence_config(struct ht_evidence *evidence, const char *option)
{
    const char *value = ask(evidence, CONFIG, ht_copy_string(option));
    return *(value ? value : "");
}

bool ht_evidence_is_whole(const struct ht_evidence *evidence)
{
    return evidence->whole;
}

static void start_pack(struct ht_evidence *evidence)
{
    evidence->pack = json_object_new_object();
    json_object_object_add(evidence->pack, "format", json_object_new_string(PACK_FORMAT));
    json_object_object_add(evidence->pack, "version", json_object_new_int(PACK_VERSION));
    json_object_object_add(evidence->pack, "whole", json_object_new_boolean(evidence->whole));
    for (size_t i = 0; i < QUESTIONS; i++) {
        evidence->answers[i] = json_object_new_object();
        json_object_object_add(evidence->pack, members[i], evidence->answers[i]);
    }
}

static bool load_pack(struct ht_evidence *evidence, const char *path, struct ht_error *err)
{
    HT_AUTO_FREE char *text = ht_file_read(path, LARGEST_PACK, NULL, err);
    if (!text)
        return false;
    /* A pack that was pasted into a message may have gained a byte-order mark. */
    evidence->pack = json_tokener_parse(text + (ht_starts_with(text, "\xef\xbb\xbf") ? 3 : 0));
    const char *format = json_object_get_string(json_object_object_get(evidence->pack, "format"));
    if (!format || strcmp(format, PACK_FORMAT) != 0)
        return ht_fail(err, "%s is neither a copy of /sys nor a whole file from --save-sysfs",
                       path);
    const int version = json_object_get_int(json_object_object_get(evidence->pack, "version"));
    if (version != PACK_VERSION)
        return ht_fail(err, "%s has version %d, and this program reads version %d; use a newer one",
                       path, version, PACK_VERSION);
    evidence->whole = json_object_get_boolean(json_object_object_get(evidence->pack, "whole"));
    for (size_t i = 0; i < QUESTIONS; i++) {
        evidence->answers[i] = json_object_object_get(evidence->pack, members[i]);
        if (!json_object_is_type(evidence->answers[i], json_type_object))
            return ht_fail(err, "%s is damaged: it lacks \"%s\"", path, members[i]);
    }
    return true;
}

static bool find_folder(const char *path, char **real, struct ht_error *err)
{
    struct stat status;
    *real = realpath(path, NULL);
    if (!*real || stat(*real, &status) != 0)
        return ht_fail(err, "cannot read %s: %m", path);
    return S_ISDIR(status.st_mode) || ht_fail(err, "%s is not a folder", path);
}

struct ht_evidence *ht_evidence_open(const char *sysfs, const char *procfs, struct ht_error *err)
{
    HT_AUTO(ht_evidence_free) struct ht_evidence *evidence = HT_NEW(struct ht_evidence);
    struct stat status;
    if (sysfs && stat(sysfs, &status) == 0 && S_ISREG(status.st_mode)) {
        if (!load_pack(evidence, sysfs, err))
            return NULL;
    } else {
        evidence->whole = !sysfs;
        start_pack(evidence);
        if (!find_folder(sysfs ? sysfs : "/sys", &evidence->sysfs, err))
            return NULL;
    }
    /* This machine's /proc says nothing about another's /sys. */
    evidence->live = !sysfs && !procfs;
    if ((procfs || !sysfs) && !find_folder(procfs ? procfs : "/proc", &evidence->procfs, err))
        return NULL;
    return HT_STEAL(evidence);
}

bool ht_evidence_save(const struct ht_evidence *evidence, const char *path, struct ht_error *err)
{
    const int style = JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_NOSLASHESCAPE;
    FILE *file = fopen(path, "we");
    if (!file)
        return ht_fail(err, "cannot create %s: %m", path);
    const int written =
        fprintf(file, "%s\n", json_object_to_json_string_ext(evidence->pack, style));
    return (fclose(file) == 0 && written > 0) || ht_fail(err, "cannot write %s: %m", path);
}

void ht_evidence_free(struct ht_evidence *evidence)
{
    for (size_t i = 0; i < arrlenu(evidence->lent); i++)
        free(evidence->lent[i]);
    arrfree(evidence->lent);
    json_object_put(evidence->pack);
    free(evidence->sysfs);
    free(evidence->procfs);
    free(evidence);
}
