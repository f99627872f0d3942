/* A temporary folder. */
#pragma once

char *scratch_new(void);
/* Removes it, with all that it holds. */
void scratch_free(char *folder);
