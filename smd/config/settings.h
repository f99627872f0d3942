/* Filling settings from their defaults, from text and from smd.conf. Values own their strings
 * until settings_clear. */
#pragma once

#include <stdio.h>

#include "base/setting.h"

void settings_reset(const struct setting_group *groups);
void settings_clear(const struct setting_group *groups);

struct setting_slot {
    const struct setting *setting;
    void *value;
};

/* Case, and dashes for underscores, do not matter. A failure names the nearest setting. */
bool settings_find(const struct setting_group *groups, const char *name, struct setting_slot *slot,
                   struct error *error);
/* A list gains an item; anything else is replaced. */
bool setting_assign(struct setting_slot slot, const char *text, struct error *error);
/* As it would be typed as a flag. The caller frees the result. */
char *setting_as_text(struct setting_slot slot);
void setting_empty(struct setting_slot slot);

/* A failure gives the file and the line. */
bool settings_read_file(const struct setting_group *groups, const char *path, struct error *error);
bool settings_read_text(const struct setting_group *groups, const char *path, const char *text,
                        struct error *error);
/* The lines of smd.conf for the values that are not default. Keys and paths are left out unless
 * `whole`. The caller frees the result. */
char *settings_changes(const struct setting_group *groups, bool whole);
/* Writes a valid smd.conf that explains every setting, and shows the values that are not default.
 */
void settings_print(const struct setting_group *groups, FILE *out);
