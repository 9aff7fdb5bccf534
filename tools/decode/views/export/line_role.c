#include "tools/decode/views/export/line_role.h"

#include <ctype.h>
#include <string.h>

#include "common/base/text.h"

enum {
    LONGEST_LINE = 256
};

static bool is_label(const char *code)
{
    const char *colon = strrchr(code, ':');
    size_t word = 0;

    if (!colon || colon[1 + strspn(colon + 1, " \t{")])
        return false;
    while (isalnum((unsigned char)code[word]) || code[word] == '_')
        word++;
    return word && (code + word == colon || (word == 4 && ht_starts_with(code, "case")));
}

enum line_role line_role_of(const char *text)
{
    char line[LONGEST_LINE];

    if (!text || !memccpy(line, text, '\0', sizeof(line)))
        return LINE_OTHER;

    char *comment = strstr(line, "//");
    if (comment)
        *comment = '\0';
    comment = strstr(line, "/*");
    if (comment) {
        const char *end = strstr(comment, "*/");
        memset(comment, ' ', end ? (size_t)(end + 2 - comment) : strlen(comment));
    }

    const char *code = ht_trim(line);
    if (!*code)
        return LINE_BLANK;
    if (strcmp(code, "{") == 0)
        return LINE_OPENING_BRACE;
    if (strcmp(code, "}") == 0)
        return LINE_CLOSING_BRACE;
    return is_label(code) ? LINE_LABEL : LINE_OTHER;
}
