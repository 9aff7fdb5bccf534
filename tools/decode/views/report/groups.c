#include "tools/decode/views/report/groups.h"

#include "tools/decode/views/report/functions.h"

const char *const GROUPING_NAMES[GROUPINGS] = {"function", "line", "file", "binary",
                                               "thread",   "data", "level"};

/* What a grouping does not tell apart is 0. */
struct group_key {
    uint64_t text; /* a source file, a function, a variable or a thread's name */
    uint64_t line;
    uint64_t binary;
    uint64_t level;
    uint64_t pid, tid;
};

struct grouper {
    struct inputs *inputs;
    enum grouping grouping;
    struct group {
        struct group_key key;
        uint64_t samples;
        uint64_t weight;
    } * groups;
};

static void add(struct grouper *grouper, struct group_key key, uint64_t samples, uint64_t weight)
{
    if (hmgeti(grouper->groups, key) < 0) {
        struct group fresh = {.key = key};
        hmputs(grouper->groups, fresh);
    }

    struct group *group = hmgetp(grouper->groups, key);
    group->samples += samples;
    group->weight += weight;
}

static struct group_key key_of_place(struct grouper *grouper, uint64_t binary, uint64_t offset)
{
    struct inputs *inputs = grouper->inputs;
    struct ht_source_line line;

    if (grouper->grouping == BY_BINARY || !binary)
        return (struct group_key){.binary = binary};

    struct ht_image *image = inputs_image(inputs, binary);
    if (ht_image_problem(image))
        ht_warn(inputs->job->notices, "%s has no source lines: %s", ht_image_name(image),
                ht_image_problem(image));
    if (!ht_image_line(image, offset, &line))
        return (struct group_key){.binary = binary};
    return (struct group_key){.text = ht_profile_intern(inputs->profile, line.file),
                              .line = grouper->grouping == BY_LINE ? line.line : 0,
                              .binary = binary};
}

static bool selects_code(const struct grouper *grouper, struct ht_image *image, uint64_t offset)
{
    const char *only = grouper->inputs->job->function;
    const struct ht_symbol *symbol = only ? ht_image_symbol(image, offset) : NULL;

    return !only || (symbol && strcmp(symbol->name, only) == 0);
}

static void add_block(struct grouper *grouper, const struct ht_row *block)
{
    struct inputs *inputs = grouper->inputs;
    struct ht_binary_counts code = {.binary = block->key.block.binary};
    struct ht_error ignored; /* key_of_place warns */
    const bool whole = (grouper->grouping == BY_BINARY && !inputs->job->function) ||
                       !inputs_find_code(inputs, &code, &ignored);
    uint64_t offset = block->key.block.offset;
    const uint64_t end = offset + block->key.block.size;

    for (uint64_t left = block->value.block.instructions; left;) {
        struct ht_instruction instruction = {0};
        const bool single = !whole && offset < end &&
                            code.arch->instruction(ht_image_code(code.image, offset), offset,
                                                   (ht_isa)block->key.block.isa, &instruction);
        const uint64_t some = single ? 1 : left;

        if (selects_code(grouper, code.image, offset))
            add(grouper, key_of_place(grouper, code.binary, offset), 0,
                some * block->value.block.passes);
        offset += instruction.size;
        left -= some;
    }
}

static void add_sample(struct grouper *grouper, const struct ht_row *row)
{
    struct ht_profile *profile = grouper->inputs->profile;
    const char *only = grouper->inputs->job->function;
    const uint64_t function = row->key.sample.function;
    const uint64_t binary = profile->tables[HT_TABLE_FUNCTIONS][function].key.function.binary;
    HT_AUTO_FREE char *name = ht_profile_function_name(profile, function);
    struct group_key key = {0};

    if (only && strcmp(name, only) != 0)
        return;
    if (grouper->grouping == BY_FUNCTION)
        key = (struct group_key){.text = ht_profile_intern(profile, name), .binary = binary};
    else if (grouper->grouping == BY_DATA)
        key.text = row->key.sample.data;
    else if (grouper->grouping != BY_LEVEL)
        key = key_of_place(grouper, binary, row->key.sample.offset);
    key.level = row->key.sample.level;
    add(grouper, key, row->value.sample.count, row->value.sample.weight);
}

static void add_thread(struct grouper *grouper, const struct ht_row *row)
{
    const struct group_key key = {
        .text = row->key.thread.comm, .pid = row->key.thread.pid, .tid = row->key.thread.tid};

    add(grouper, key, row->value.sample.count,
        row->key.thread.event ? row->value.sample.weight : row->value.sample.count);
}

static void add_rows(struct grouper *grouper, enum ht_table table, uint64_t event)
{
    const struct ht_row *rows = grouper->inputs->profile->tables[table];

    for (size_t i = 0; i < hmlenu(rows); i++) {
        if (table == HT_TABLE_BLOCKS)
            add_block(grouper, &rows[i]);
        else if (table == HT_TABLE_THREADS && rows[i].key.thread.event == event)
            add_thread(grouper, &rows[i]);
        else if (table != HT_TABLE_THREADS && rows[i].key.sample.event == event)
            add_sample(grouper, &rows[i]);
    }
}

static void add_key_columns(struct table *table, enum grouping grouping)
{
    static const struct column texts[GROUPINGS] = {
        [BY_FUNCTION] = {"function", "Function", COLUMN_TEXT},
        [BY_LINE] = {"file", "File", COLUMN_TEXT},
        [BY_FILE] = {"file", "File", COLUMN_TEXT},
        [BY_THREAD] = {"comm", "Thread", COLUMN_TEXT},
        [BY_DATA] = {"data", "Data", COLUMN_TEXT},
    };

    if (grouping == BY_THREAD) {
        table_add_column(table, "pid", "PID", COLUMN_ID);
        table_add_column(table, "tid", "TID", COLUMN_ID);
    }
    if (grouping == BY_LINE)
        table_add_column(table, "line", "Line", COLUMN_ID);
    if (texts[grouping].key)
        arrput(table->columns, texts[grouping]);
    if (grouping <= BY_BINARY)
        table_add_column(table, "binary", "Binary", COLUMN_TEXT);
}

static void put_key(struct table *table, const struct grouper *grouper, const struct group_key *key)
{
    const struct ht_profile *profile = grouper->inputs->profile;
    const enum grouping grouping = grouper->grouping;

    if (grouping == BY_THREAD) {
        table_put_if(table, key->pid <= INT32_MAX, key->pid);
        table_put_if(table, key->tid <= INT32_MAX, key->tid);
    }
    if (grouping == BY_LINE)
        table_put_if(table, key->text, key->line);
    if (grouping != BY_BINARY && grouping != BY_LEVEL)
        table_put_text(table, key->text ? ht_profile_text(profile, key->text) : "[unknown]");
    if (grouping <= BY_BINARY)
        table_put_text(table, binary_label(profile, key->binary));
}

static struct table start_table(struct inputs *inputs, uint64_t event, enum grouping grouping)
{
    return (struct table){.kind = GROUPING_NAMES[grouping],
                          .title = event_title(inputs->profile, event),
                          .event = event};
}

struct table group_table(struct inputs *inputs, uint64_t event, enum grouping grouping)
{
    struct grouper grouper = {inputs, grouping, NULL};
    struct table table = start_table(inputs, event, grouping);

    add_rows(&grouper,
             grouping == BY_THREAD ? HT_TABLE_THREADS
             : event               ? HT_TABLE_SAMPLES
                                   : HT_TABLE_BLOCKS,
             event);
    table_add_column(&table, "percent", "Self%", COLUMN_PERCENT);
    if (event)
        table_add_column(&table, "samples", "Samples", COLUMN_COUNT);
    table_add_column(&table, "self", "Self", COLUMN_COUNT);
    add_key_columns(&table, grouping);
    for (size_t i = 0; i < hmlenu(grouper.groups); i++) {
        const struct group *group = &grouper.groups[i];
        table_put_ratio(&table, group->weight, event_weight(inputs->profile, event));
        if (event)
            table_put(&table, group->samples);
        table_put(&table, group->weight);
        put_key(&table, &grouper, &group->key);
    }
    hmfree(grouper.groups);
    table_sort(&table, "self");
    return table;
}

struct table access_table(struct inputs *inputs, uint64_t event, enum grouping grouping)
{
    struct grouper grouper = {inputs, grouping, NULL};
    struct table table = start_table(inputs, event, grouping);
    uint64_t samples = 0;
    uint64_t latency = 0;

    add_rows(&grouper, HT_TABLE_ACCESSES, event);
    for (size_t i = 0; i < hmlenu(grouper.groups); i++) {
        samples += grouper.groups[i].samples;
        latency += grouper.groups[i].weight;
    }
    /* Stores often have no latency. */
    table_add_column(&table, "percent", latency ? "Latency%" : "Samples%", COLUMN_PERCENT);
    table_add_column(&table, "samples", "Samples", COLUMN_COUNT);
    table_add_column(&table, "latency", "Cycles", COLUMN_COUNT);
    table_add_column(&table, "mean_latency", "Mean", COLUMN_MEAN);
    table_add_column(&table, "level", "Level", COLUMN_TEXT);
    add_key_columns(&table, grouping);
    for (size_t i = 0; i < hmlenu(grouper.groups); i++) {
        const struct group *group = &grouper.groups[i];
        table_put_ratio(&table, latency ? group->weight : group->samples, latency ?: samples);
        table_put(&table, group->samples);
        table_put_if(&table, latency, group->weight);
        table_put_ratio(&table, group->weight, latency ? group->samples : 0);
        table_put_text(&table, ht_profile_text(inputs->profile, group->key.level));
        put_key(&table, &grouper, &group->key);
    }
    hmfree(grouper.groups);
    table_sort(&table, "percent");
    return table;
}
