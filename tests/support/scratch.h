/* A temporary folder in memory, where SQLite need not wait for a disk. */
#pragma once

char *scratch_new(void);
/* Removes it, with all that it holds. */
void scratch_free(char *folder);
