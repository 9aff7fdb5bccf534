/* The lines of C and C++ that gcov and a line table count differently, told by their text. */
#pragma once

enum line_role {
    LINE_OTHER, /* and a line whose text is unknown */
    LINE_BLANK, /* or only a comment */
    LINE_OPENING_BRACE,
    LINE_CLOSING_BRACE,
    LINE_LABEL, /* of a case, or for a goto */
};

/* `text` may be NULL. */
enum line_role line_role_of(const char *text);
