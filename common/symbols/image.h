/* An image is one version of a body of code: an ELF file, a memory dump, a JIT function, a patch.
 * Places in it are byte offsets, as in a file. Any thread may call these functions, and all that
 * they return lives as long as the ht_images that holds the image. */
#pragma once

#include "common/base/bytes.h"
#include "common/base/notices.h"

struct ht_image;
struct ht_images;

/* Where the user says that code is. The strings are borrowed for the life of the ht_images. */
struct ht_code_search {
    const char *symfs;
    const char **binaries; /* a vector */
    const char *vmlinux;
    const char *kallsyms;
};

enum {
    HT_BUILD_ID_MAX = 20
};

struct ht_build_id {
    uint8_t size; /* 0 where there is none */
    uint8_t bytes[HT_BUILD_ID_MAX];
};

/* What a recording says of a file that was mapped. */
struct ht_image_identity {
    const char *path; /* as the target saw it, or a name such as [vdso] */
    struct ht_build_id build_id;
    uint64_t content_hash; /* 0 where there is none */
};

struct ht_images *ht_images_new(const struct ht_code_search *search, struct ht_notices *notices);
void ht_images_free(struct ht_images *images);

/* The one image with this identity. Its file is looked for when it is first needed, and a file that
 * does not match the identity is never used. */
struct ht_image *ht_images_recorded(struct ht_images *images,
                                    const struct ht_image_identity *identity);
/* The one image for a file that the user or a snapshot names, ELF or not. Where the file cannot be
 * read, the image has a problem and no code. */
struct ht_image *ht_images_file(struct ht_images *images, const char *path);

/* The path or name, made printable. */
const char *ht_image_name(const struct ht_image *image);
/* Images of one ht_images are numbered from 0, in the order that they were made. */
uint32_t ht_image_number(const struct ht_image *image);
/* The code from `offset` on; empty where there is none. */
struct ht_bytes ht_image_code(struct ht_image *image, uint64_t offset);
/* Why the image has no code and what to do about it, or NULL if it has. */
const char *ht_image_problem(struct ht_image *image);

struct ht_symbol {
    const char *name; /* demangled and printable */
    uint64_t offset;  /* in the image */
    uint64_t size;
};

/* The function that holds `offset`, or NULL. One function always gives the same pointer. */
const struct ht_symbol *ht_image_symbol(struct ht_image *image, uint64_t offset);

struct ht_source_line {
    const char *file; /* printable */
    uint32_t line;
};

/* False where the image has no line for `offset`. */
bool ht_image_line(struct ht_image *image, uint64_t offset, struct ht_source_line *line);
