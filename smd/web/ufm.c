/* The partition routes of NVIDIA's UFM, which schedulers already speak, in terms of smd's commands.
 */
#include <fnmatch.h>
#include <inttypes.h>

#include "base/text.h"
#include "base/version.h"
#include "fabric/pkeys.h"
#include "smd/web/request.h"

enum { GUID_DIGITS = 16 };

/* UFM writes a P_Key in hex, with or without 0x. Each of these answers the request if it fails. */
static bool take_pkey(struct request *request, json_t *arguments, const char *text, size_t length)
{
    char digits[16];
    uint64_t pkey;

    snprintf(digits, sizeof(digits), "%.*s", (int)length, text ? text : "");
    if (length < sizeof(digits) && text_to_guid(digits, &pkey) && pkey <= UINT16_MAX &&
        pkey & PKEY_DEFAULT)
        return json_object_set_new(arguments, "pkey",
                                   json_integer((json_int_t)pkey & PKEY_DEFAULT)) == 0;
    reply_error(request, MHD_HTTP_BAD_REQUEST,
                "'pkey' must be a string from \"0x1\" to \"0x7fff\"");
    return false;
}

/* Only GUIDs pass, since smd's commands would also take names and whole sets of ports. */
static bool take_guids(struct request *request, json_t *arguments, json_t *guids)
{
    json_t *members = json_array(), *each;
    size_t index;
    uint64_t guid;

    json_object_set_new(arguments, "members", members);
    json_array_foreach(guids, index, each)
        if (json_is_string(each) && json_string_length(each) >= GUID_DIGITS &&
            text_to_guid(json_string_value(each), &guid) && guid)
            json_array_append_new(members, json_guid(guid));
    if (json_is_array(guids) && json_array_size(members) == json_array_size(guids))
        return true;
    reply_error(request, MHD_HTTP_BAD_REQUEST, "'guids' must list GUIDs of 16 hex digits");
    return false;
}

static void copy_as(json_t *to, const char *name, json_t *from, const char *ufm_name)
{
    if (json_object_get(from, ufm_name) && !json_is_null(json_object_get(from, ufm_name)))
        json_object_set(to, name, json_object_get(from, ufm_name));
}

static void take_properties(json_t *arguments, json_t *body)
{
    json_t *mtu = json_object_get(body, "mtu_limit");

    json_object_set_new(arguments, "ipoib", json_true());
    copy_as(arguments, "ipoib", body, "ip_over_ib");
    copy_as(arguments, "index0", body, "index0");
    copy_as(arguments, "membership", body, "membership");
    copy_as(arguments, "sl", body, "service_level");
    copy_as(arguments, "rate_gbps", body, "rate_limit");
    copy_as(arguments, "mtu", body, "mtu_limit");
    /* UFM counts it in KiB. */
    if (json_integer_value(mtu) > 0 && json_integer_value(mtu) <= 4)
        json_object_set_new(arguments, "mtu", json_integer(json_integer_value(mtu) * 1024));
}

static void run(struct request *request, const char *command, json_t *arguments,
                answer_reshaper *reshape)
{
    request_run(request, (struct submission){command, .arguments = arguments, .reshape = reshape},
                reply_json);
}

enum edit { ADD = 1, REPLACE, CREATE, REMOVE };

static void change_by_body(struct request *request, const char *command, enum edit change)
{
    json_t *body = request_json(request), *pkey = json_object_get(body, "pkey");
    json_t *arguments = change == REMOVE ? json_pack("{sb}", "missing_ok", true)
                        : change == CREATE
                            ? json_object()
                            : json_pack("{sb sb}", "create", true, "replace", change == REPLACE);

    if (change != REMOVE)
        take_properties(arguments, body);
    if (body && take_pkey(request, arguments, json_string_value(pkey), json_string_length(pkey)) &&
        (change == CREATE || take_guids(request, arguments, json_object_get(body, "guids"))))
        run(request, command, json_incref(arguments), NULL);
    json_decref(arguments);
    json_decref(body);
}

static json_t *split_at_commas(const char *text)
{
    json_t *words = json_array();
    char *copy = xstrdup(text), *rest = copy;

    while (rest)
        json_array_append_new(words, json_printable(strsep(&rest, ",")));
    free(copy);
    return words;
}

/* `path` is "PKEY" or "PKEY/guids/G1,G2". */
static void delete_by_path(struct request *request, const char *path)
{
    json_t *arguments = json_pack("{sb}", "missing_ok", true);
    json_t *guids = strchr(path, '/') ? split_at_commas(strrchr(path, '/') + 1) : NULL;

    if (take_pkey(request, arguments, path, strcspn(path, "/")) &&
        (!guids || take_guids(request, arguments, guids)))
        run(request, guids ? "partition-remove" : "partition-delete", json_incref(arguments), NULL);
    json_decref(guids);
    json_decref(arguments);
}

static bool wants(const struct request *request, const char *parameter)
{
    const char *value = request_parameter(request, parameter);

    return value && strcasecmp(value, "true") == 0;
}

static json_t *describe(json_t *partition)
{
    return json_pack("{sO? sO?}", "partition", json_object_get(partition, "name"), "ip_over_ib",
                     json_object_get(partition, "ipoib"));
}

static json_t *describe_with_guids(json_t *partition)
{
    json_t *guids = json_array(), *member;
    size_t index;

    json_array_foreach(json_object_get(partition, "members"), index, member) {
        const char *guid = string_at(member, "guid");

        if (guid)
            json_array_append_new(guids,
                                  json_pack("{ss sO* sO*}", "guid", guid + strlen("0x"),
                                            "membership", json_object_get(member, "membership"),
                                            "index0", json_object_get(member, "index0")));
    }
    json_t *described = describe(partition);
    json_object_set_new(described, "guids", guids);
    return described;
}

static json_t *key_of(json_t *partition)
{
    uint64_t pkey = 0;

    text_to_number(string_at(partition, "pkey"), &pkey);
    return json_sprintf("0x%" PRIx64, pkey);
}

/* Without guids_data, UFM lists the keys alone. */
static json_t *list_keys(json_t *result)
{
    json_t *keys = json_array(), *partition;
    size_t index;

    json_array_foreach(json_object_get(result, "partitions"), index, partition)
        json_array_append_new(keys, key_of(partition));
    return keys;
}

static json_t *describe_all(json_t *result)
{
    json_t *all = json_object(), *partition;
    size_t index;

    json_array_foreach(json_object_get(result, "partitions"), index, partition) {
        json_t *key = key_of(partition);

        json_object_set_new(all, json_string_value(key), describe_with_guids(partition));
        json_decref(key);
    }
    return all;
}

static void show_version(struct request *request, const char *unused)
{
    reply_text(request, MHD_HTTP_OK, "application/json",
               "{\"ufm_release_version\":\"smd " SMD_VERSION "\"}");
}

static void show_all(struct request *request, const char *unused)
{
    bool with_guids = wants(request, "guids_data");

    run(request, "partition-list", json_pack("{sb}", "members", with_guids),
        with_guids ? describe_all : list_keys);
}

static void show_one(struct request *request, const char *pkey)
{
    json_t *arguments = json_object();

    if (take_pkey(request, arguments, pkey, strlen(pkey)))
        run(request, "partition-show", json_incref(arguments),
            wants(request, "guids_data") ? describe_with_guids : describe);
    json_decref(arguments);
}

/* A handler gets the path from its first star on. A route needs the role that its command does. */
static const struct ufm_route {
    const char *method, *pattern, *command;
    void (*handle)(struct request *request, const char *rest);
    enum edit change;
} routes[] = {
    {"GET", "app/ufm_version", "status", show_version},
    {"GET", "resources/pkeys", "partition-list", show_all},
    {"GET", "resources/pkeys/*", "partition-show", show_one},
    {"POST", "resources/pkeys", "partition-add", .change = ADD},
    {"PUT", "resources/pkeys", "partition-add", .change = REPLACE},
    {"POST", "resources/pkeys/add", "partition-create", .change = CREATE},
    {"POST", "actions/remove_guids_from_pkey", "partition-remove", .change = REMOVE},
    {"DELETE", "resources/pkeys/*", "partition-delete", delete_by_path},
    {"DELETE", "resources/pkeys/*/guids/*", "partition-remove", delete_by_path},
};

static void follow(struct request *request, const struct ufm_route *route, const char *path)
{
    if (route->change)
        change_by_body(request, route->command, route->change);
    else
        route->handle(request, path + strcspn(route->pattern, "*"));
}

void route_ufm(struct request *request, const char *path)
{
    const struct ufm_route *found = NULL;
    size_t length = strlen(path);

    char *bare = xasprintf("%.*s", (int)length - (length && path[length - 1] == '/'), path);
    for (size_t i = 0; i < COUNT_OF(routes); i++)
        if (strcmp(routes[i].method, request->method) == 0 &&
            fnmatch(routes[i].pattern, bare, FNM_PATHNAME) == 0)
            found = &routes[i];
    if (!found && request_admit(request))
        reply_error(request, MHD_HTTP_NOT_FOUND, "smd has no UFM route %.16s /ufmRest/%.100s",
                    request->method, path);
    else if (found && request_admit_to(request, command_find(found->command)))
        follow(request, found, bare);
    free(bare);
}
