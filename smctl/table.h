/* Tables for people. Cells are made printable, so they may quote the fabric. */
#pragma once

struct libscols_table;

/* The headings end with NULL. One that starts with '>' is of a column aligned right. */
struct libscols_table *table_new(const char *const *headings);
/* Fills the next cell, starting a new row after the last column. */
void table_add(struct libscols_table *table, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* By the first column, with "h2" before "h10". */
void table_sort(struct libscols_table *table);
/* Prints it, and frees it. */
void table_print(struct libscols_table *table);
