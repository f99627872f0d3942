#include "smd/policy/opensm_import.h"

#include <errno.h>
#include <inttypes.h>
#include <libgen.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/files.h"
#include "base/text.h"
#include "fabric/guid_files.h"
#include "fabric/prefix_routes.h"
#include "routing/routing.h"
#include "smd/config/opensm_conf.h"
#include "smd/config/opensm_differences.h"
#include "smd/config/opensm_names.h"
#include "smd/config/partitions_file.h"
#include "smd/config/settings.h"
#include "smd/policy/source.h"

struct new_file {
    const char *name, *setting;
    char *text;
};

struct import {
    const struct import_request *request;
    struct scan scan;
    char *home; /* the folder of opensm.conf */
    opensm_options options;
    VECTOR(struct new_file) files;
};

static void say(const struct import *import, char *line)
{
    text_make_printable(line);
    fprintf(import->request->report, "%s\n", line);
    free(line);
}

static bool set(const struct import *import, const char *name, const char *value)
{
    return settings_set(import->request->settings, name, value, import->scan.error);
}

static bool set_number(const struct import *import, const char *name, uint64_t number)
{
    char text[24];

    snprintf(text, sizeof(text), "%" PRIu64, number);
    return set(import, name, text);
}

/* A copy of another host's folder has its files side by side, wherever they were there. The caller
 * frees the result, which is NULL if the file is in neither place. */
static char *find_file(const struct import *import, const char *path, const char *second_choice)
{
    const char *slash = strrchr(path, '/');
    char *beside = xasprintf("%s/%s", import->home, slash ? slash + 1 : path);
    const char *const places[] = {*path == '/' ? path : NULL, beside, second_choice};
    char *found = NULL;

    for (size_t i = 0; !found && i < COUNT_OF(places); i++)
        if (places[i] && (access(places[i], F_OK) == 0 || errno != ENOENT))
            found = realpath(places[i], NULL) ?: xstrdup(places[i]);
    free(beside);
    return found;
}

static bool copy_file(struct import *import, const char *setting, const char *name,
                      const char *path)
{
    char *text = text_read_file(path, PARTITIONS_FILE_LIMIT, import->scan.error);

    if (!text)
        return false;
    say(import, xasprintf("Taking %s from %s.", name, path));
    PUSH(import->files, (struct new_file){name, setting, text});
    return set(import, setting, path);
}

static bool is_on(const struct import *import, const char *name)
{
    const struct opensm_option *option = opensm_option(&import->options, name);

    return option && strcasecmp(option->value, "TRUE") == 0;
}

/* OpenSM looks for its partitions, QoS rules and prefix routes even where no setting names them. */
static bool import_file(struct import *import, const struct counterpart *pair, const char *named)
{
    bool is_qos = strcmp(pair->ours, "qos_policy") == 0;
    bool has_default =
        is_qos || strcmp(pair->ours, "partitions") == 0 || strcmp(pair->ours, "prefix_routes") == 0;

    if ((!*named && !has_default) || (is_qos && !is_on(import, "qos")))
        return true;
    char *path = find_file(import, *named ? named : pair->file, NULL);
    bool good =
        !path || (pair->conversion == FILE_COPIED ? copy_file(import, pair->ours, pair->file, path)
                                                  : set(import, pair->ours, path));
    if (!path && *named)
        say(import, xasprintf("Warning: %s does not exist, so %s is not set.", named, pair->ours));
    free(path);
    return good;
}

static bool import_engines(const struct import *import)
{
    char *kept = opensm_engines(&import->options, &(bool){false});
    bool good = !*kept || set(import, "routing_engine", kept);

    if (good && routing_chain_is_adaptive(kept))
        say(import,
            xasprintf("Routing adaptively, by %s. A takeover then works out its own routes, "
                      "and does not keep OpenSM's.",
                      kept));
    free(kept);
    return good;
}

static bool import_list(const struct import *import, const char *name, const char *list)
{
    bool good = true;

    for (struct span rest = span_of(list); good && rest.length;) {
        char *item = span_copy(span_take(&rest, ", \t"));

        good = !*item || set(import, name, item);
        free(item);
    }
    return good;
}

static bool convert(struct import *import, const struct counterpart *pair, const char *value)
{
    uint64_t number;
    bool is_number = text_to_number(value, &number) && number <= UINT32_MAX;

    if (pair->conversion >= FILE_COPIED)
        return import_file(import, pair, value);
    if (!*value || (strncmp(pair->theirs, "cc_", 3) == 0 && !is_on(import, "congestion_control")))
        return true;
    switch (pair->conversion) {
    case LIST:
        return import_list(import, pair->ours, value);
    case ENGINES:
        return import_engines(import);
    case TURNS_OFF:
        return !is_on(import, pair->theirs) || set(import, pair->ours, "off");
    case AS_IS:
    case BY_SL:
        return set(import, pair->ours, value);
    default:
        break;
    }
    if (!is_number)
        return fail(import->scan.error, "'%.40s' is not a number", value);
    if (pair->conversion == LIFETIME)
        return set_number(import, pair->ours, MIN(number, 20U));
    if (pair->conversion == VL_CODE && number)
        number = vl_code_to_count((unsigned)number);
    return !number ||
           set_number(import, pair->ours, pair->conversion == SECONDS ? number * 1000 : number);
}

static bool refuse_option(const struct import *import, const struct opensm_option *option)
{
    struct error cause = *import->scan.error;

    return option &&
           scan_fail(&import->scan, option->at, "cannot import %s: %s", option->name, cause.text);
}

static bool import_settings(struct import *import)
{
    for (const struct counterpart *pair = opensm_counterparts; pair->theirs; pair++) {
        struct opensm_option *option = opensm_option(&import->options, pair->theirs);

        if (!convert(import, pair, option ? option->value : ""))
            return refuse_option(import, option);
        if (option)
            option->imported = true;
    }
    EACH(option, import->options) {
        const char *unset = strstr(option->name, "max_vls") ? "0" : "-1";

        if (!opensm_is_qos_table(option->name))
            continue;
        option->imported = true;
        if (*option->value && strcmp(option->value, unset) != 0 &&
            !set(import, option->name, option->value))
            return refuse_option(import, option);
    }
    return set(import, "keep_found_routes", "true");
}

/* What smd does anyway: it paces virtual ports by its windows of SMPs, gives paths hop limit 2, and
 * serves no further records for them. */
static bool is_as_smd_has_it(const struct opensm_option *option)
{
    return strcmp(option->name, "virt_max_ports_in_process") == 0 ||
           (strcmp(option->name, "virt_default_hop_limit") == 0 &&
            strcmp(option->value, "2") == 0) ||
           (strcmp(option->name, "enable_virt_rec_ext") == 0 &&
            strcasecmp(option->value, "FALSE") == 0);
}

/* virt_enabled is 2 for on. An OpenSM that has virtual ports turns them on unless told otherwise.
 */
static bool import_virtual_ports(struct import *import)
{
    struct opensm_option *enabled = opensm_option(&import->options, "virt_enabled");
    uint64_t mode = 0;

    EACH(option, import->options) {
        option->imported |= option == enabled || is_as_smd_has_it(option);
        mode = strncmp(option->name, "virt_", strlen("virt_")) == 0 ? 2 : mode;
    }
    if (enabled && (!text_to_number(enabled->value, &mode) || mode > 2)) {
        fail(import->scan.error, "'%.40s' is not 0, 1 or 2", enabled->value);
        return refuse_option(import, enabled);
    }
    if (mode != 2)
        return true;
    say(import, xstrdup("Turning virtual_ports on. smd's virtual ports have met only models."));
    return set(import, "virtual_ports", "true");
}

static bool import_lids(struct import *import)
{
    const char *cache = getenv("OSM_CACHE_DIR");
    char *cached = xasprintf("%s/guid2lid", cache ? cache : "/var/cache/opensm");
    char *path = find_file(import, cache ? cached : "guid2lid", cached);
    lid_book book = {0};
    bool good = !path || (guid2lid_read(path, &book, import->scan.error) &&
                          copy_file(import, "guid2lid", "guid2lid", path));

    if (!path)
        say(import,
            xasprintf("There is no %s; smd will keep the LIDs that it finds in ports.", cached));
    free(book.items);
    free(path);
    free(cached);
    return good;
}

static bool check_policy(const struct import *import)
{
    text_list warnings = {0};
    Smd__PolicyFiles *files = policy_files_read(import->request->settings, import->scan.error);
    bool good = files && policy_files_check(files, 0, &warnings, import->scan.error);
    EACH(warning, warnings) {
        say(import, xasprintf("Warning: %s", *warning));
        free(*warning);
    }
    free(warnings.items);
    message_free(files);
    return good;
}

static bool check_prefix_routes(const struct import *import)
{
    const char *path = import->request->settings->prefix_routes.path;
    struct blob *routes = path ? prefix_routes_read(path, import->scan.error) : NULL;
    bool good = !path || routes;

    blob_unref(routes);
    return good;
}

static const char *nearest_counterpart(const char *name)
{
    for (const struct counterpart *pair = opensm_counterparts; pair->theirs; pair++)
        if (text_distance(name, pair->theirs) <= 2)
            return pair->theirs;
    return NULL;
}

static bool is_left_out(const struct opensm_option *option)
{
    return !option->imported && opensm_knows(option->name);
}

static bool causes_a_loss(const losses *found, const struct opensm_option *option)
{
    EACH(loss, *found)
        if (loss->cause == option)
            return true;
    return false;
}

static void list_differences(const struct import *import)
{
    losses found = opensm_losses(&import->options);
    size_t others = 0;

    EACH(option, import->options) {
        const char *meaning = opensm_difference(&import->options, option);

        if (meaning)
            say(import, xasprintf("Differs: %s %s: %s.", option->name, option->value, meaning));
        else
            others += is_left_out(option) && !causes_a_loss(&found, option);
    }
    if (others)
        say(import,
            xasprintf("%zu other setting%s no counterpart, and no known effect on the move. "
                      "The end of smd.conf names all that were left out.",
                      others, others == 1 ? " has" : "s have"));
    free(found.items);
}

static void list_unknown(const struct import *import)
{
    EACH(option, import->options) {
        const char *nearest = nearest_counterpart(option->name);

        if (option->imported || opensm_knows(option->name))
            continue;
        scan_fail(&import->scan, option->at, "%s is unknown, and has no counterpart%s%s",
                  option->name, nearest ? "; did you mean " : "", nearest ? nearest : "");
        say(import, xasprintf("Warning: %s", import->scan.error->text));
    }
}

static bool is_accepted(const char *list, const char *name)
{
    for (struct span rest = span_of(list ? list : ""); rest.length;)
        if (span_is(span_take(&rest, ", "), name))
            return true;
    return false;
}

static bool losses_are_accepted(const struct import *import)
{
    losses found = opensm_losses(&import->options);
    char all[256] = "";
    bool good = true;

    EACH(loss, found) {
        bool accepted = is_accepted(import->request->accepted, loss->name);

        say(import, xasprintf("%s: %s (%s %s): %s.", accepted ? "Lost" : "Would be lost",
                              loss->name, loss->cause->name, loss->cause->value, loss->meaning));
        snprintf(all + strlen(all), sizeof(all) - strlen(all), "%s%s", *all ? "," : "", loss->name);
        good &= accepted;
    }
    free(found.items);
    return good || fail(import->scan.error,
                        "nothing was written, since features in use would be lost. To go on "
                        "without them, add --accept-loss %s",
                        all);
}

/* OpenSM's values are left out, since some are keys. */
static void print_left_out(FILE *out, const opensm_options *options)
{
    const char *heading = "\n# These settings of OpenSM have no counterpart, and were left out:\n";

    EACH(option, *options) {
        if (!is_left_out(option))
            continue;
        char *name = xstrdup(option->name);
        text_make_printable(name);
        fprintf(out, "%s#   %s\n", heading, name);
        heading = "";
        free(name);
    }
}

static char *conf_text(const struct import *import)
{
    const struct settings *settings = import->request->settings;
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    fputs("# Imported from OpenSM. `smd --print-config` explains every setting.\n", out);
    EACH_SETTING(setting)
        if (!setting_is_default(settings, setting))
            setting_print_line(out, settings, setting);
    print_left_out(out, &import->options);
    fclose(out);
    return text;
}

static bool write_files(struct import *import)
{
    const char *folder = import->request->folder;
    bool good = true;

    EACH(file, import->files)
        set(import, file->setting, file->name);
    PUSH(import->files, (struct new_file){"smd.conf", NULL, conf_text(import)});
    EACH(file, import->files)
        good = good && file_is_absent(folder, file->name, import->scan.error);
    EACH(file, import->files)
        good = good && file_create_for_service(folder, file->name, file->text, !file->setting,
                                               import->scan.error);
    if (good)
        say(import, xasprintf("Wrote %s/smd.conf.", folder));
    return good;
}

bool opensm_import(const struct import_request *request, struct error *error)
{
    char *text = text_read_file(request->path, OPENSM_CONF_LIMIT, error);
    char *path = xstrdup(request->path);
    struct import import = {request, {request->path, text, NULL, error}, dirname(path)};
    bool good = text && opensm_conf_parse(&import.scan, &import.options) &&
                import_settings(&import) && import_virtual_ports(&import);

    if (good) {
        list_differences(&import);
        list_unknown(&import);
    }
    good = good && import_lids(&import) && check_policy(&import) && check_prefix_routes(&import) &&
           losses_are_accepted(&import) && write_files(&import);
    EACH(file, import.files)
        free(file->text);
    free(import.files.items);
    opensm_options_clear(&import.options);
    free(path);
    free(text);
    return good;
}
