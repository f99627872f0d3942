/* Commands about users and their tokens. */
#include <unistd.h>

#include "base/alloc.h"
#include "smctl/table.h"
#include "smctl/times.h"

void show_whoami(json_t *result)
{
    printf("You are %s, with the role %s.\n", text_at(result, "name"), text_at(result, "role"));
}

void show_access_change(json_t *result)
{
    puts(flag_at(result, "changed") ? "Done." : "No change.");
}

/* The caller frees it. NULL if the two that were typed differ. */
static char *read_password(void)
{
    char *line = NULL;

    if (isatty(STDIN_FILENO)) {
        line = xstrdup(getpass("Password: "));
        if (strcmp(line, getpass("Again: ")) == 0)
            return line;
        free(line);
        return NULL;
    }
    if (getline(&line, &(size_t){0}, stdin) < 0) {
        free(line);
        return xstrdup("");
    }
    line[strcspn(line, "\r\n")] = '\0';
    return line;
}

int run_user_set(const struct invocation *invocation)
{
    if (flag_at(invocation->options, "read_password")) {
        char *password = read_password();

        if (!password)
            return complain("the two passwords differ");
        int failed = json_object_set_new(invocation->options, "password", json_string(password));
        free(password);
        if (failed)
            return complain("the password is not UTF-8");
    }
    return ask_and_show(invocation, show_access_change);
}

static void add_texts(struct libscols_table *table, json_t *texts)
{
    char cell[80] = "";
    json_t *text;
    size_t index;

    json_array_foreach(texts, index, text)
        snprintf(cell + strlen(cell), sizeof(cell) - strlen(cell), "%s%s", index ? "," : "",
                 json_string_value(text));
    table_add(table, "%s%s", cell, strlen(cell) == sizeof(cell) - 1 ? "..." : "");
}

void show_users(json_t *result)
{
    struct libscols_table *table =
        table_new((const char *[]){"USER", "ROLE", "PASSWORD", "KEYS", "HOSTS", NULL});
    json_t *user;
    size_t index;

    json_array_foreach(json_object_get(result, "users"), index, user) {
        table_add(table, "%s", text_at(user, "name"));
        table_add(table, "%s", text_at(user, "role"));
        table_add(table, "%s", flag_at(user, "has_password") ? "yes" : "no");
        add_texts(table, json_object_get(user, "keys"));
        add_texts(table, json_object_get(user, "hosts"));
    }
    table_sort(table);
    table_print(table);
}

/* Only the token goes to standard output, for a script to keep. */
void show_new_token(json_t *result)
{
    if (string_at(result, "token"))
        puts(text_at(result, "token"));
    else
        fputs("That token exists, and cannot be shown again. To replace it, revoke it first.\n",
              stderr);
}

void show_tokens(json_t *result)
{
    struct libscols_table *table =
        table_new((const char *[]){"USER", "TOKEN", "MADE", "EXPIRES", NULL});
    json_t *token;
    size_t index;

    json_array_foreach(json_object_get(result, "tokens"), index, token) {
        json_int_t expires = number_at(token, "expires_ms");

        table_add(table, "%s", text_at(token, "user"));
        table_add(table, "%s", text_at(token, "name"));
        table_add(table, "%s", time_label(number_at(token, "created_ms")).text);
        table_add(table, "%s", expires ? time_label(expires).text : "never");
    }
    table_sort(table);
    table_print(table);
}
