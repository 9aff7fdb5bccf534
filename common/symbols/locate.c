#include "common/symbols/locate.h"

#include <errno.h>
#include <sys/auxv.h>

#include "common/symbols/abi.h"
#include "common/symbols/debuginfod.h"
#include "common/symbols/embedded.h"
#include "common/symbols/folder_index.h"
#include "common/symbols/packed_elf.h"
#include "common/symbols/rooted_path.h"

static bool matches(const struct ht_hunt *hunt, const struct ht_elf *elf, struct ht_error *why)
{
    const struct ht_image_identity *identity = hunt->identity;
    const struct ht_abi *abi = hunt->images->recorded_abi;

    if (identity->build_id.size && !ht_build_id_equal(&identity->build_id, &elf->build_id))
        return ht_fail(why, "%s does not match the recording: its build ID is %s, not %s",
                       elf->path,
                       elf->build_id.size ? ht_build_id_text(&elf->build_id).text : "absent",
                       ht_build_id_text(&identity->build_id).text);
    if (!identity->build_id.size && identity->content_hash &&
        ht_content_hash(elf->bytes) != identity->content_hash)
        return ht_fail(why, "%s does not match the recording: its content has changed", elf->path);
    /* A 64-bit kernel also runs 32-bit programs, whose machine is another. */
    if (!identity->build_id.size && !identity->content_hash && abi &&
        elf->header.e_ident[EI_CLASS] == ELFCLASS64 && elf->header.e_machine != abi->elf_machine)
        return ht_fail(why, "%s does not match the recording: it is not for %s", elf->path,
                       abi->names[0]);
    if (!hunt->debug_file_serves && ht_elf_is_debug_only(elf))
        return ht_fail(why, "%s is a debug file, which holds no code", elf->path);
    return true;
}

static void refuse(struct ht_hunt *hunt, const struct ht_error *why)
{
    if (!hunt->refusal.kind)
        hunt->refusal = *why;
}

/* Takes over `elf`, which may be NULL. */
static void consider(struct ht_hunt *hunt, struct ht_elf *elf, bool on_disk)
{
    struct ht_error why;

    if (!elf)
        return;
    if (matches(hunt, elf, &why)) {
        hunt->found = (struct ht_located){elf, on_disk};
        return;
    }
    refuse(hunt, &why);
    ht_elf_close(elf);
}

void ht_hunt_at(struct ht_hunt *hunt, const char *path)
{
    struct ht_error why;

    if (hunt->found.elf || !path)
        return;
    errno = 0;
    struct ht_elf *elf = ht_elf_open_packed(path, &why);
    if (!elf && errno != ENOENT && errno != ENOTDIR)
        refuse(hunt, &why);
    consider(hunt, elf, true);
}

void ht_hunt_under_root(struct ht_hunt *hunt, const char *path)
{
    HT_AUTO_FREE char *rooted =
        hunt->found.elf ? NULL : ht_rooted_path(hunt->images->search.symfs, path);

    ht_hunt_at(hunt, rooted);
}

/* As in perf, --symfs brings a cache of its own. */
char *ht_cache_path(const struct ht_images *images, const struct ht_build_id *id, const char *leaf)
{
    const char *symfs = images->search.symfs;
    const char *chosen = symfs ? NULL : getenv("PERF_BUILDID_DIR");
    const char *home = symfs ? "" : getenv("HOME");

    if (!id->size || (!chosen && !home))
        return NULL;
    HT_AUTO_FREE char *folder = chosen ? ht_copy_string(chosen) : ht_format("%s/.debug", home);
    HT_AUTO_FREE char *suffix = ht_format("/%s", leaf);
    HT_AUTO_FREE char *path = ht_build_id_path(folder, id, suffix);
    return ht_rooted_path(symfs, path);
}

void ht_hunt_in_stores(struct ht_hunt *hunt, const char *name)
{
    const struct ht_build_id *id = &hunt->identity->build_id;

    if (hunt->found.elf)
        return;
    HT_AUTO_ARRAY const char **paths = ht_folder_index_find(hunt->images->binaries, id, name);
    for (size_t i = 0; i < arrlenu(paths); i++)
        ht_hunt_at(hunt, paths[i]);
    HT_AUTO_FREE char *cached =
        ht_cache_path(hunt->images, id, strcmp(name, "[vdso]") ? "elf" : "vdso");
    ht_hunt_at(hunt, cached);
}

void ht_hunt_on_servers(struct ht_hunt *hunt)
{
    if (hunt->found.elf)
        return;
    HT_AUTO_FREE char *path = ht_debuginfod_fetch(&hunt->identity->build_id,
                                                  hunt->debug_file_serves, hunt->images->notices);
    ht_hunt_at(hunt, path);
}

/* The kernel maps the whole file of the vDSO, which ends with its section headers. */
static void hunt_own_vdso(struct ht_hunt *hunt)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the auxiliary vector holds integers */
    const uint8_t *start = (const uint8_t *)getauxval(AT_SYSINFO_EHDR);
    struct ht_error ignored;
    Elf64_Ehdr header;

    if (hunt->found.elf || !start || start[EI_CLASS] != ELFCLASS64)
        return;
    memcpy(&header, start, sizeof(header));
    const struct ht_bytes vdso = {start, header.e_shoff + header.e_shnum * sizeof(Elf64_Shdr)};
    const struct ht_build_id id = ht_build_id_of_file(vdso);
    if (ht_build_id_equal(&id, &hunt->identity->build_id))
        consider(hunt, ht_elf_open_copy(vdso, "[vdso]", &ignored), false);
}

/* The kernel names memory without a file //anon, [heap] and so on. */
static bool is_path(const char *name)
{
    return name[0] == '/' && name[1] != '/';
}

static void hunt_everywhere(struct ht_hunt *hunt)
{
    struct ht_images *images = hunt->images;
    HT_AUTO_FREE char *path = ht_copy_string(hunt->identity->path);
    char *deleted = strstr(path, " (deleted)");

    if (deleted && !strcmp(deleted, " (deleted)"))
        *deleted = '\0';
    consider(hunt, ht_packed_files_open(images->embedded, hunt->identity, images->notices), false);
    if (images->search.symfs && *path)
        ht_hunt_under_root(hunt, path);
    ht_hunt_in_stores(hunt, path);
    if (hunt->found.elf || images->search.symfs)
        return;
    if (is_path(path))
        ht_hunt_at(hunt, path);
    else
        hunt_own_vdso(hunt);
    if (hunt->found.elf && hunt->found.elf->handle && !hunt->identity->build_id.size &&
        !hunt->identity->content_hash)
        ht_warn(images->notices, "the recording has no build ID for some files, so this machine's "
                                 "files of the same paths are used unchecked");
}

struct ht_located ht_locate(struct ht_images *images, const struct ht_image_identity *identity,
                            struct ht_error *why)
{
    struct ht_hunt hunt = {.images = images, .identity = identity};

    hunt_everywhere(&hunt);
    ht_hunt_on_servers(&hunt);
    if (hunt.found.elf)
        return hunt.found;
    if (hunt.refusal.kind) {
        ht_fail(why, "%s; give the recorded file with --binaries DIR or --symfs DIR",
                hunt.refusal.message);
        ht_warn(images->notices, "%s", why->message);
    } else if (is_path(identity->path) || identity->build_id.size) {
        ht_fail(why, "%s%s%s was not found%s%s; give it with --binaries DIR or --symfs DIR",
                identity->path, identity->build_id.size ? " with build ID " : "",
                ht_build_id_text(&identity->build_id).text, images->search.symfs ? " under " : "",
                images->search.symfs ?: "");
    } else {
        ht_fail(why, "%s is no file, and the recording holds no copy of its code", identity->path);
    }
    return hunt.found;
}

struct ht_elf *ht_locate_side_file(struct ht_images *images, const char *path)
{
    const struct ht_image_identity identity = {.path = path};
    struct ht_hunt hunt = {.images = images, .identity = &identity};

    hunt_everywhere(&hunt);
    return hunt.found.elf;
}

static struct ht_elf *debug_file_elsewhere(void *context, const struct ht_debug_wanted *wanted)
{
    const struct ht_image *image = context;
    const struct ht_images *images = image->images;
    HT_AUTO_ARRAY const char **paths =
        ht_folder_index_find(images->binaries, &wanted->build_id, wanted->name);
    HT_AUTO_FREE char *cached = ht_cache_path(images, &wanted->build_id, "debug");
    struct ht_elf *elf = NULL;

    if (cached)
        arrput(paths, cached);
    for (size_t i = 0; i < arrlenu(paths) && !elf; i++)
        elf = ht_debug_file_try(paths[i], wanted);
    if (elf)
        return elf;
    HT_AUTO_FREE char *fetched = ht_debuginfod_fetch(&wanted->build_id, true, images->notices);
    return fetched ? ht_debug_file_try(fetched, wanted) : NULL;
}

struct ht_debug_search ht_locate_debug_search(struct ht_image *image)
{
    return (struct ht_debug_search){image->images->search.symfs, image->images->notices,
                                    debug_file_elsewhere, image};
}
