#include "smctl/table.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include <libsmartcols/libsmartcols.h>

#include "base/text.h"

struct libscols_table *table_new(const char *const *headings)
{
    struct libscols_table *table = scols_new_table();

    for (; *headings; headings++) {
        bool right = **headings == '>';

        scols_table_new_column(table, *headings + right, 0, right ? SCOLS_FL_RIGHT : 0);
    }
    scols_table_set_column_separator(table, "  ");
    scols_table_set_termforce(table, SCOLS_TERMFORCE_NEVER);
    return table;
}

void table_add(struct libscols_table *table, const char *format, ...)
{
    size_t rows = scols_table_get_nlines(table), columns = scols_table_get_ncols(table), column = 0;
    struct libscols_line *row = rows ? scols_table_get_line(table, rows - 1) : NULL;
    char text[1024];
    va_list arguments;

    va_start(arguments, format);
    text_vformat(text, sizeof(text), format, arguments);
    va_end(arguments);
    while (row && column < columns && scols_cell_get_data(scols_line_get_cell(row, column)))
        column++;
    if (!row || column == columns)
        row = scols_table_new_line(table, NULL);
    scols_line_set_data(row, column == columns ? 0 : column, text);
}

void table_print(struct libscols_table *table)
{
    scols_print_table(table);
    scols_unref_table(table);
}

static int compare_cells(struct libscols_cell *a, struct libscols_cell *b, void *unused)
{
    return strverscmp(scols_cell_get_data(a), scols_cell_get_data(b));
}

void table_sort(struct libscols_table *table)
{
    struct libscols_column *first = scols_table_get_column(table, 0);

    scols_column_set_cmpfunc(first, compare_cells, NULL);
    scols_sort_table(table, first);
}
