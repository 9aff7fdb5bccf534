#include "tools/decode/views/report/annotate.h"

#include <inttypes.h>

#include "common/flow/profile/function_totals.h"
#include "common/flow/profile/order.h"
#include "tools/decode/views/report/functions.h"
#include "tools/decode/views/report/source_text.h"

enum {
    MOST_FILLED_LINES = 8, /* without code, shown between two that have some */
    TAB_WIDTH = 4,
};

struct source_line {
    struct ht_source_line place;
    bool own_file;   /* that of the function's first instruction, which is listed first */
    uint64_t runs;   /* of its most frequent instruction */
    uint64_t weight; /* instructions or samples */
    uint64_t branches;
    uint64_t taken;
};

struct annotation {
    struct inputs *inputs;
    uint64_t event;
    uint64_t function;
    const struct ht_binary_counts *counts;
    struct source_line *lines; /* a vector, with an entry for each instruction until it is summed */
};

static uint64_t samples_at(const struct annotation *annotation, uint64_t offset)
{
    struct ht_row **samples = &annotation->inputs->profile->tables[HT_TABLE_SAMPLES];
    const union ht_row_key key = {.words = {annotation->event, annotation->function, offset}};
    const ptrdiff_t row = hmgeti(*samples, key);

    return row < 0 ? 0 : (*samples)[row].value.sample.count;
}

static struct table start_table(const struct annotation *annotation, const char *kind)
{
    struct ht_profile *profile = annotation->inputs->profile;
    HT_AUTO_FREE char *name = ht_profile_function_name(profile, annotation->function);
    HT_AUTO_FREE char *event = event_title(profile, annotation->event);
    struct table table = {
        .kind = kind,
        .title = ht_format("%s; %s of %s in %s", event, kind, name,
                           binary_label(profile, annotation->counts->binary)),
        .event = annotation->event,
    };

    if (annotation->event) {
        table_add_column(&table, "samples", "Samples", COLUMN_COUNT);
    } else {
        table_add_column(&table, "count", "Count", COLUMN_COUNT);
        table_add_column(&table, "taken", "Taken", COLUMN_COUNT);
        table_add_column(&table, "taken_percent", "Taken%", COLUMN_PERCENT);
    }
    return table;
}

/* `line` is NULL where it has no code. */
static void put_counts(struct table *table, const struct source_line *line)
{
    const struct source_line counts = line ? *line : (struct source_line){0};

    table_put_if(table, line, table->event ? counts.weight : counts.runs);
    if (!table->event) {
        table_put_if(table, counts.branches, counts.taken);
        table_put_ratio(table, counts.taken, counts.branches);
    }
}

static struct table disassemble(struct annotation *annotation, uint64_t start, uint64_t end)
{
    const struct ht_binary_counts *counts = annotation->counts;
    struct table table = start_table(annotation, "disassembly");

    table_add_column(&table, "address", "Address", COLUMN_ADDRESS);
    table_add_column(&table, "instruction", "Instruction", COLUMN_TEXT);
    table_add_column(&table, "source", "Source", COLUMN_TEXT);
    for (struct ht_counted_instruction at = {0};
         ht_binary_next_instruction(counts, start, end, &at);) {
        const bool branches = at.decoded.conditional && at.decoded.branch >= HT_BRANCH_JUMP;
        struct source_line line = {
            .runs = at.count,
            .weight = annotation->event ? samples_at(annotation, at.offset) : at.count,
            .branches = branches ? at.count : 0,
            .taken = branches ? at.taken : 0,
        };
        HT_AUTO_FREE char *place = NULL;
        uint64_t address;
        char text[256];

        if (!ht_image_address(counts->image, at.offset, &address))
            address = at.offset;
        if (ht_image_line(counts->image, at.offset, &line.place) && line.place.line) {
            line.own_file =
                !annotation->lines || annotation->lines[0].place.file == line.place.file;
            arrput(annotation->lines, line);
            place = ht_format("%s:%" PRIu32, basename(line.place.file), line.place.line);
        }
        counts->arch->disassemble(ht_image_code(counts->image, at.offset), address, at.isa, text,
                                  sizeof(text));
        put_counts(&table, &line);
        table_put(&table, address);
        table_put_text(&table, text);
        table_put_text(&table, place);
    }
    return table;
}

static int compare_lines(const void *left, const void *right)
{
    const struct source_line *a = left;
    const struct source_line *b = right;

    return (b->own_file - a->own_file ?: strcmp(a->place.file, b->place.file))
               ?: HT_COMPARE(a->place.line, b->place.line);
}

static void sum_lines(struct annotation *annotation)
{
    struct source_line *lines = annotation->lines;
    size_t kept = 0;

    HT_SORT(lines, compare_lines);
    for (size_t i = 0; i < arrlenu(lines); i++) {
        if (!kept || compare_lines(&lines[kept - 1], &lines[i]) != 0) {
            lines[kept++] = lines[i];
            continue;
        }
        struct source_line *sum = &lines[kept - 1];
        sum->runs = HT_MAX(sum->runs, lines[i].runs);
        sum->weight += lines[i].weight;
        sum->branches += lines[i].branches;
        sum->taken += lines[i].taken;
    }
    arrsetlen(annotation->lines, kept);
}

/* For the caller to free. */
static char *expand_tabs(const char *line)
{
    HT_AUTO_ARRAY char *spaced = NULL;
    for (; *line; line++) {
        do
            arrput(spaced, *line == '\t' ? ' ' : *line);
        while (*line == '\t' && arrlenu(spaced) % TAB_WIDTH);
    }
    arrput(spaced, '\0');
    return ht_printable(spaced);
}

static void put_line(struct table *table, struct source_texts *sources, struct ht_source_line place,
                     const struct source_line *counts)
{
    const char *line = source_text_line(sources, place.file, place.line);
    HT_AUTO_FREE char *text = line ? expand_tabs(line) : NULL;

    put_counts(table, counts);
    if (!table->event)
        table_put_if(table, counts, counts ? counts->weight : 0);
    table_put_text(table, basename(place.file));
    table_put(table, place.line);
    table_put_text(table, text);
}

static struct table list_source(const struct annotation *annotation)
{
    struct table table = start_table(annotation, "source");
    AUTO_SOURCE_TEXTS struct source_texts sources = {.job = annotation->inputs->job,
                                                     .loss = "source text is left out"};

    if (!annotation->event)
        table_add_column(&table, "instructions", "Instructions", COLUMN_COUNT);
    table_add_column(&table, "file", "File", COLUMN_TEXT);
    table_add_column(&table, "line", "Line", COLUMN_ID);
    table_add_column(&table, "text", "", COLUMN_TEXT);
    for (size_t i = 0; i < arrlenu(annotation->lines); i++) {
        const struct source_line *line = &annotation->lines[i];

        if (i && line[-1].place.file == line->place.file &&
            line->place.line - line[-1].place.line <= MOST_FILLED_LINES &&
            source_text_line(&sources, line->place.file, line->place.line)) {
            for (struct ht_source_line at = line[-1].place; ++at.line < line->place.line;)
                put_line(&table, &sources, at, NULL);
        }
        put_line(&table, &sources, line->place, line);
    }
    return table;
}

/* A vector of the named functions to annotate, by binary name and offset. */
static uint64_t *choose_functions(struct inputs *inputs, uint64_t event)
{
    struct ht_profile *profile = inputs->profile;
    const char *only = inputs->job->function;
    HT_AUTO_FREE struct ht_function_total *totals =
        ht_function_totals(profile, event, HT_UNIT_INSTRUCTIONS);
    HT_AUTO_ORDER struct ht_profile_order order = ht_profile_order_of(profile);
    HT_AUTO_ARRAY struct ht_ranked_row *rows =
        ht_profile_sorted(profile, &order, HT_TABLE_FUNCTIONS);
    uint64_t *chosen = NULL;

    for (size_t i = 0; i < arrlenu(rows); i++) {
        const uint64_t function = rows[i].number;
        const char *name = order.strings[rows[i].row.value.function.name];

        if (!*name || !totals[function].self || (only && strcmp(name, only) != 0))
            continue;
        if (only || !chosen)
            arrput(chosen, function);
        else if (totals[function].self > totals[chosen[0]].self)
            chosen[0] = function;
    }
    return chosen;
}

bool annotate(struct inputs *inputs, uint64_t event, struct table **tables, struct ht_error *err)
{
    HT_AUTO_ARRAY uint64_t *chosen = choose_functions(inputs, event);
    HT_AUTO(ht_binary_counts_free)
    struct ht_binary_counts *all = ht_binary_counts_of(inputs->profile, false);

    for (size_t i = 0; i < arrlenu(chosen); i++) {
        const struct ht_row *function = &inputs->profile->tables[HT_TABLE_FUNCTIONS][chosen[i]];
        const uint64_t start = function->key.function.offset;
        struct ht_binary_counts *counts = &all[function->key.function.binary];
        struct annotation annotation = {inputs, event, chosen[i], counts, NULL};

        if (!inputs_find_code(inputs, counts, err))
            return false;

        const struct table code =
            disassemble(&annotation, start, start + function->value.function.size);
        sum_lines(&annotation);
        if (annotation.lines)
            arrput(*tables, list_source(&annotation));
        arrput(*tables, code);
        arrfree(annotation.lines);
    }
    return true;
}
