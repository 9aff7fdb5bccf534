#include "tools/decode/views/report/table.h"

#include <inttypes.h>

/* A longer text pushes the rest of its own line aside, not the whole column. */
enum {
    WIDEST_COLUMN = 44
};

void table_add_column(struct table *table, const char *key, const char *title,
                      enum column_kind kind)
{
    arrput(table->columns, ((struct column){key, title, kind}));
}

void table_put_if(struct table *table, bool present, uint64_t number)
{
    arrput(table->cells, ((struct cell){.present = present, .number = present ? number : 0}));
}

void table_put(struct table *table, uint64_t number)
{
    table_put_if(table, true, number);
}

void table_put_ratio(struct table *table, uint64_t number, uint64_t divisor)
{
    arrput(table->cells, ((struct cell){divisor, number, divisor, NULL}));
}

void table_put_text(struct table *table, const char *text)
{
    arrput(table->cells, ((struct cell){text, .text = text ? ht_copy_string(text) : NULL}));
}

size_t table_rows(const struct table *table)
{
    return table->columns ? arrlenu(table->cells) / arrlenu(table->columns) : 0;
}

static double quotient(const struct cell *cell)
{
    return (double)cell->number / (double)cell->divisor;
}

static int compare_cells(const struct cell *a, const struct cell *b)
{
    if (a->present != b->present)
        return b->present - a->present;
    if (a->text)
        return strcmp(a->text, b->text);
    if (a->divisor != b->divisor && quotient(a) != quotient(b))
        return HT_COMPARE(quotient(b), quotient(a));
    return HT_COMPARE(b->number, a->number);
}

struct sorting {
    size_t first;
    size_t columns;
};

static int compare_rows(const void *left, const void *right, void *context)
{
    const struct sorting *sorting = context;
    const struct cell *a = left;
    const struct cell *b = right;
    int order = compare_cells(&a[sorting->first], &b[sorting->first]);

    for (size_t i = 0; !order && i < sorting->columns; i++)
        order = compare_cells(&a[i], &b[i]);
    return order;
}

bool table_sort(struct table *table, const char *key)
{
    struct sorting sorting = {0, arrlenu(table->columns)};

    while (sorting.first < sorting.columns && strcmp(table->columns[sorting.first].key, key) != 0)
        sorting.first++;
    if (sorting.first == sorting.columns)
        return false;
    if (table->cells)
        qsort_r(table->cells, table_rows(table), sorting.columns * sizeof(*table->cells),
                compare_rows, &sorting);
    return true;
}

void table_keep(struct table *table, size_t rows)
{
    const size_t cells = HT_MIN(rows, table_rows(table)) * arrlenu(table->columns);

    while (arrlenu(table->cells) > cells)
        free(arrpop(table->cells).text);
}

/* It is in `figure` unless the cell has text. */
static const char *format_cell(const struct cell *cell, enum column_kind kind,
                               struct ht_figure *figure)
{
    if (kind == COLUMN_FLAG)
        return cell->number ? "*" : "";
    if (!cell->present)
        return kind == COLUMN_TEXT ? "" : "-";
    if (kind == COLUMN_TEXT)
        return cell->text;
    if (kind == COLUMN_PERCENT)
        snprintf(figure->text, sizeof(figure->text), "%.2f%%", 100 * quotient(cell));
    else if (kind == COLUMN_MEAN)
        snprintf(figure->text, sizeof(figure->text), "%.1f", quotient(cell));
    else if (kind == COLUMN_ID)
        snprintf(figure->text, sizeof(figure->text), "%" PRIu64, cell->number);
    else if (kind == COLUMN_ADDRESS)
        snprintf(figure->text, sizeof(figure->text), "0x%" PRIx64, cell->number);
    else
        *figure = kind == COLUMN_COUNT ? ht_count(cell->number) : ht_duration(cell->number);
    return figure->text;
}

/* `row` is NULL for the titles. */
static void print_row(const struct table *table, const struct cell *row, const size_t *widths)
{
    size_t spaces = 0; /* held back, so that no line ends in them */

    for (size_t i = 0; i < arrlenu(table->columns); i++) {
        const struct column *column = &table->columns[i];
        struct ht_figure figure;
        const char *text = row ? format_cell(&row[i], column->kind, &figure) : column->title;
        const size_t padding = widths[i] - HT_MIN(widths[i], strlen(text));

        if (!widths[i])
            continue;
        spaces += column->kind == COLUMN_TEXT ? 0 : padding;
        if (*text) {
            printf("%*s%s", (int)spaces, "", text);
            spaces = 0;
        }
        spaces += column->kind == COLUMN_TEXT ? padding + 2 : column->kind == COLUMN_FLAG ? 1 : 2;
    }
    putchar('\n');
}

void table_print(const struct table *table)
{
    const size_t columns = arrlenu(table->columns);
    HT_AUTO_FREE size_t *widths = ht_allocate(columns, sizeof(*widths));

    for (size_t i = 0; i < columns; i++) {
        widths[i] = strlen(table->columns[i].title);
        for (size_t at = i; at < arrlenu(table->cells); at += columns) {
            struct ht_figure figure;
            const size_t width =
                strlen(format_cell(&table->cells[at], table->columns[i].kind, &figure));
            widths[i] = HT_MAX(widths[i], HT_MIN(width, WIDEST_COLUMN));
        }
    }
    print_row(table, NULL, widths);
    for (size_t row = 0; row < table_rows(table); row++)
        print_row(table, &table->cells[row * columns], widths);
}

static json_object *cell_as_json(const struct cell *cell, enum column_kind kind)
{
    struct ht_figure figure;

    if (!cell->present)
        return NULL;
    if (kind == COLUMN_FLAG)
        return json_object_new_boolean(cell->number != 0);
    if (kind == COLUMN_TEXT || kind == COLUMN_ADDRESS)
        return json_object_new_string(format_cell(cell, kind, &figure));
    if (kind != COLUMN_PERCENT && kind != COLUMN_MEAN)
        return json_object_new_uint64(cell->number);

    const double value = quotient(cell) * (kind == COLUMN_PERCENT ? 100 : 1);
    snprintf(figure.text, sizeof(figure.text), "%.4f", value);
    return json_object_new_double_s(value, figure.text);
}

json_object *table_rows_as_json(const struct table *table)
{
    json_object *rows = json_object_new_array();
    const struct cell *cell = table->cells;

    for (size_t left = table_rows(table); left; left--) {
        json_object *row = json_add(rows, NULL, json_object_new_object());
        for (size_t i = 0; i < arrlenu(table->columns); i++)
            json_add(row, table->columns[i].key, cell_as_json(cell++, table->columns[i].kind));
    }
    return rows;
}

void table_release(struct table *table)
{
    table_keep(table, 0);
    arrfree(table->cells);
    arrfree(table->columns);
    free(table->title);
}

void tables_free(struct table *tables)
{
    for (size_t i = 0; i < arrlenu(tables); i++)
        table_release(&tables[i]);
    arrfree(tables);
}
