/* Moving from OpenSM, and back. */
#include <unistd.h>

#include "base/alloc.h"
#include "base/files.h"
#include "smctl/command.h"
#include "smctl/table.h"

static const char tables_name[] = "opensm-lfts.dump";

void show_observation(json_t *result)
{
    struct libscols_table *table = table_new((const char *[]){"WRITE", ">SETS", ">NODES", NULL});
    size_t index;
    json_t *item;

    printf("%lld nodes; the master is on %s.\n", number_at(result, "nodes"),
           *text_at(result, "master") ? text_at(result, "master") : "no port");
    if (flag_at(result, "routes_verify"))
        puts("The installed routes are complete, and free of credit loops.");
    else
        printf("The installed routes do not verify on one VL: %s.\n",
               text_at(result, "routes_fault"));
    if (strstr(text_at(result, "routes_fault"), "credit loop") &&
        json_is_false(json_object_get(result, "host_routes_loop")))
        puts("The static routes between hosts hold no loop by themselves.");
    if (*text_at(result, "declined"))
        printf("Declined: %s.\n", text_at(result, "declined"));
    printf("\nA takeover would route by %s, and write:\n", text_at(result, "engine"));
    json_array_foreach(json_object_get(result, "writes"), index, item) {
        table_add(table, "%s", text_at(item, "what"));
        table_add(table, "%lld", number_at(item, "sets"));
        table_add(table, "%lld", number_at(item, "nodes"));
    }
    table_print(table);
    printf(
        "\nIt would move %lld LIDs and %lld routes, change the P_Keys of %lld ports, and bring up "
        "%lld links.\n",
        number_at(result, "lids_moved"), number_at(result, "routes_moved"),
        number_at(result, "pkey_tables_changed"), number_at(result, "links_brought_up"));
    if (number_at(result, "routes_moved") && json_object_get(result, "host_routes_moved"))
        printf("Of those routes, %lld only fill holes, and %lld carry traffic between hosts.\n",
               number_at(result, "holes_filled"), number_at(result, "host_routes_moved"));
    json_array_foreach(json_object_get(result, "changes"), index, item)
        printf("  %s\n", json_string_value(item));
    if (*text_at(result, "problem"))
        printf("Problem: %s.\n", text_at(result, "problem"));
}

static bool write_lines(const char *folder, const char *name, json_t *lines, bool secret,
                        struct error *error)
{
    FILE *file = file_open_new(folder, name, secret, error);
    size_t index;
    json_t *line;

    if (!file)
        return false;
    json_array_foreach(lines, index, line)
        fprintf(file, "%s\n", json_string_value(line));
    return file_close(file, name, error);
}

static bool write_tables(const char *socket, const char *folder, struct error *error)
{
    FILE *file = file_open_new(folder, tables_name, false, error);
    json_int_t next = 0;
    bool good = file;

    for (bool more = good; more;) {
        json_t *arguments = json_pack("{sI}", "from", next);
        json_t *piece = ask_daemon(socket, "export-tables", arguments, error);

        fputs(text_at(piece, "text"), file);
        good = piece;
        more = (next = number_at(piece, "next"));
        json_decref(piece);
        json_decref(arguments);
    }
    return file && file_close(file, tables_name, error) && good;
}

static bool write_export(const struct invocation *invocation, const char *folder, json_t *result,
                         struct error *error)
{
    json_t *files = json_object_get(result, "files"), *lines;
    bool good = file_is_absent(folder, tables_name, error);
    const char *name;

    json_object_foreach(files, name, lines)
        good = good && file_is_absent(folder, name, error);
    json_object_foreach(files, name, lines)
        good = good && write_lines(folder, name, lines,
                                   flag_at(invocation->options, "with_keys") &&
                                       strcmp(name, "opensm.conf") == 0,
                                   error);
    return good && (!flag_at(result, "tables") || write_tables(invocation->socket, folder, error));
}

static void show_export(const struct invocation *invocation, const char *folder, json_t *result)
{
    json_t *warning;
    size_t index;

    json_object_del(result, "files");
    if (invocation->json) {
        print_json(result);
        return;
    }
    printf("Start OpenSM with:\n  OSM_CACHE_DIR=%s opensm -F %s/opensm.conf\n", folder, folder);
    json_array_foreach(json_object_get(result, "warnings"), index, warning)
        printf("Note: %s.\n", json_string_value(warning));
}

int run_export_opensm(const struct invocation *invocation)
{
    const char *given = invocation->words[0];
    char *here = get_current_dir_name();
    char *folder = *given == '/' || !here ? xstrdup(given) : xasprintf("%s/%s", here, given);
    struct error error;

    json_object_set_new(invocation->options, "folder", json_string(folder));
    json_t *result = ask_daemon(invocation->socket, "export-opensm", invocation->options, &error);
    bool good = result && write_export(invocation, folder, result, &error);
    if (good)
        show_export(invocation, folder, result);
    json_decref(result);
    free(folder);
    free(here);
    return good ? 0 : complain("%s", error.text);
}
