#include "tools/decode/views/report/functions.h"

#include "common/flow/profile/function_totals.h"

uint64_t event_weight(struct ht_profile *profile, uint64_t event)
{
    return ht_profile_counter(profile, event, event ? HT_COUNTER_PERIOD : HT_COUNTER_INSTRUCTIONS);
}

char *event_title(struct ht_profile *profile, uint64_t event)
{
    const struct ht_figure weight = ht_count(event_weight(profile, event));

    if (event == HT_TRACE_EVENT)
        return ht_format("Trace: %s instructions", weight.text);
    return ht_format("%s: %s samples of %s events", ht_profile_text(profile, event),
                     ht_count(ht_profile_counter(profile, event, HT_COUNTER_SAMPLES)).text,
                     weight.text);
}

const char *binary_label(const struct ht_profile *profile, uint64_t binary)
{
    return binary ? basename(ht_profile_binary_name(profile, binary)) : NULL;
}

static void add_trace_columns(struct table *table, enum ht_time_quality clock)
{
    const enum column_kind time = clock >= HT_TIME_INTERPOLATED ? COLUMN_NANOSECONDS : COLUMN_COUNT;

    table_add_column(table, "self", "Self", COLUMN_COUNT);
    table_add_column(table, "total", "Total", COLUMN_COUNT);
    table_add_column(table, "calls", "Calls", COLUMN_COUNT);
    if (clock) {
        table_add_column(table, "self_time", "Self time", time);
        table_add_column(table, "total_time", "Total time", time);
    }
    table_add_column(table, "min", "Min", time);
    table_add_column(table, "median", "Median", time);
    table_add_column(table, "max", "Max", time);
    table_add_column(table, "inferred", "", COLUMN_FLAG);
}

static void put_trace_cells(struct table *table, const struct ht_function_total *total, bool timed)
{
    table_put(table, total->self);
    table_put(table, total->total);
    table_put(table, total->calls);
    if (timed) {
        table_put(table, total->self_time);
        table_put(table, total->total_time);
    }
    table_put_if(table, total->finished, total->least);
    table_put_if(table, total->finished, total->median);
    table_put_if(table, total->finished, total->most);
    table_put(table, total->inferred);
}

static void add_sample_columns(struct table *table)
{
    table_add_column(table, "total_percent", "Total%", COLUMN_PERCENT);
    table_add_column(table, "samples", "Samples", COLUMN_COUNT);
    table_add_column(table, "self", "Self", COLUMN_COUNT);
    table_add_column(table, "total", "Total", COLUMN_COUNT);
}

static void put_sample_cells(struct table *table, const struct ht_function_total *total,
                             uint64_t weight)
{
    table_put_ratio(table, total->total, weight);
    table_put(table, total->calls);
    table_put(table, total->self);
    table_put(table, total->total);
}

struct table function_table(struct ht_profile *profile, uint64_t event, const char *only)
{
    const enum ht_time_quality clock = ht_profile_clock(profile);
    const uint64_t weight = event_weight(profile, event);
    HT_AUTO_FREE struct ht_function_total *totals =
        ht_function_totals(profile, event, clock ? HT_UNIT_TIME : HT_UNIT_INSTRUCTIONS);
    const struct ht_row *functions = profile->tables[HT_TABLE_FUNCTIONS];
    struct table table = {.kind = "function", .title = event_title(profile, event), .event = event};

    table_add_column(&table, "percent", "Self%", COLUMN_PERCENT);
    if (event == HT_TRACE_EVENT)
        add_trace_columns(&table, clock);
    else
        add_sample_columns(&table);
    table_add_column(&table, "function", "Function", COLUMN_TEXT);
    table_add_column(&table, "binary", "Binary", COLUMN_TEXT);

    for (size_t i = HT_UNMAPPED_CODE; i < hmlenu(functions); i++) {
        if (!totals[i].total && !totals[i].calls)
            continue;
        HT_AUTO_FREE char *name = ht_profile_function_name(profile, i);
        if (only && strcmp(name, only) != 0)
            continue;

        table_put_ratio(&table, totals[i].self, weight);
        if (event == HT_TRACE_EVENT)
            put_trace_cells(&table, &totals[i], clock);
        else
            put_sample_cells(&table, &totals[i], weight);
        table_put_text(&table, name);
        table_put_text(&table, binary_label(profile, functions[i].key.function.binary));
    }
    table_sort(&table, "self");
    return table;
}
