#include "arm64/record/board/board.h"

#include <ini.h>
#include <strings.h>

#include "arm64/record/board/boards_text.h"
#include "arm64/record/board/device_tree.h"
#include "common/base/containers.h"
#include "common/base/file.h"
#include "common/base/text.h"

enum {
    LARGEST_FILE = 1 << 20
};

struct search {
    struct ht_bytes compatible;
    struct ht_board *board;
};

/* An indented line continues the value before it. */
static void append(char **text, const char *more)
{
    HT_AUTO_FREE char *before = *text;
    *text = before ? ht_format("%s %s", before, more) : ht_copy_string(more);
}

static bool parse_link(const char *value, struct ht_known_link *link)
{
    HT_AUTO_FREE char *copy = ht_copy_string(value);
    uint64_t *const numbers[] = {&link->from, &link->to, &link->port};
    char *rest = copy;
    for (size_t i = 0; i < HT_LENGTH(numbers); i++) {
        const char *word = strtok_r(NULL, " \t,", &rest);
        if (!word || !ht_parse_number(word, numbers[i]))
            return false;
    }
    const char *last = strtok_r(NULL, " \t,", &rest);
    link->disputed = last;
    return !last || (strcasecmp(last, "disputed") == 0 && !strtok_r(NULL, " \t,", &rest));
}

static int take_line(void *context, const char *section, const char *key, const char *value)
{
    const struct search *search = context;
    struct ht_board *board = search->board;
    HT_AUTO_FREE char *name = ht_copy_string(section);
    const bool ours = ht_strings_include(search->compatible, ht_trim(name));
    struct ht_known_link link;
    if (strcasecmp(key, "link") == 0 && parse_link(value, &link)) {
        if (ours)
            arrput(board->links, link);
        return true;
    }
    char **text = strcasecmp(key, "name") == 0          ? &board->name
                  : strcasecmp(key, "device_tree") == 0 ? &board->device_tree
                  : strcasecmp(key, "timestamps") == 0  ? &board->timestamps
                                                        : NULL;
    if (text && ours)
        append(text, value);
    return text != NULL;
}

static bool search_in(const char *file, const char *text, struct search *search,
                      struct ht_error *err)
{
    const int line = ini_parse_string(text, take_line, search);
    return line == 0 || ht_fail(err,
                                "%s:%d: expected [COMPATIBLE], name =, device_tree =, timestamps = "
                                "or link = FROM TO PORT [disputed]",
                                file, line);
}

bool ht_board_identify(struct ht_evidence *evidence, struct ht_board *board, struct ht_error *err)
{
    struct search search = {ht_evidence_bytes(evidence, HT_DEVICE_TREE "/compatible"), board};
    const char *file = getenv("HWTRACE_BOARDS");
    *board = (struct ht_board){0};
    if (file && *file) {
        HT_AUTO_FREE char *text = ht_file_read(file, LARGEST_FILE, NULL, err);
        if (!text || !search_in(file, text, &search, err))
            return false;
    }
    if (board->name || board->links || board->device_tree || board->timestamps)
        return true;
    return search_in("boards.ini", BOARDS_TEXT, &search, err);
}

void ht_board_clear(struct ht_board *board)
{
    free(board->name);
    free(board->device_tree);
    free(board->timestamps);
    arrfree(board->links);
}
