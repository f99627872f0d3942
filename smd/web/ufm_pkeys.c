/* UFM's routes that change partitions. A field that is passed over could leave a port with more
 * access than was meant, so each is either used or refused. */
#include "base/text.h"
#include "fabric/pkeys.h"
#include "smd/web/ufm.h"

enum { GUID_DIGITS = 16 };

bool ufm_take_pkey(struct request *request, json_t *arguments, const char *text, size_t length)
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

enum edit { ADD = 1, CREATE = 2, REMOVE = 4, SET_QOS = 8, ANY_EDIT = 15 };

/* Some clients send one form of body to every route, and a removal has no use for the rest of it.
 */
static const struct ufm_field {
    const char *name;
    const char *argument; /* NULL if it is not copied as it is */
    unsigned edits;       /* those that take it */
} fields[] = {
    {"pkey", NULL, ANY_EDIT},
    {"guids", NULL, ADD | CREATE | REMOVE},
    {"membership", "membership", ADD | CREATE | REMOVE},
    {"memberships", "memberships", ADD | CREATE | REMOVE},
    {"default_membership", NULL, ADD | CREATE | REMOVE},
    {"index0", "index0", ADD | CREATE | REMOVE},
    {"ip_over_ib", "ipoib", ADD | CREATE | REMOVE},
    {"sharp_enabled", NULL, ADD | CREATE | REMOVE},
    {"mtu_limit", "mtu", ANY_EDIT},
    {"rate_limit", "rate_gbps", ANY_EDIT},
    {"service_level", "sl", ANY_EDIT},
};

static bool copy_fields(json_t *body, enum edit edit, json_t *arguments, struct error *error)
{
    const char *name;
    json_t *value;

    json_object_foreach(body, name, value) {
        const struct ufm_field *found = NULL;

        for (size_t i = 0; i < COUNT_OF(fields); i++)
            if (strcmp(fields[i].name, name) == 0 && fields[i].edits & edit)
                found = &fields[i];
        if (json_is_null(value))
            continue;
        if (!found || (strcmp(name, "sharp_enabled") == 0 && !json_is_false(value)))
            return fail(error, "smd cannot do what '%.64s' asks here, so nothing was done", name);
        if (found->argument && edit != REMOVE)
            json_object_set(arguments, found->argument, value);
    }
    return true;
}

/* smd keeps no default for the members that come later, and those would be full ones. */
static bool take_default_membership(json_t *body, json_t *arguments, struct error *error)
{
    json_t *usual = json_object_get(body, "default_membership");

    if (usual && !json_object_get(arguments, "membership") &&
        !json_object_get(arguments, "memberships"))
        json_object_set(arguments, "membership", usual);
    return json_is_array(json_object_get(body, "guids")) ||
           (strcasecmp(text_at(arguments, "membership"), "limited") != 0 &&
            strcasecmp(text_at(body, "default_membership"), "limited") != 0) ||
           fail(error, "a partition keeps no default membership; give it with the 'guids'");
}

static bool take_fields(struct request *request, json_t *body, enum edit edit, json_t *arguments)
{
    json_int_t mtu_kib = number_at(body, "mtu_limit");
    struct error error;

    if (!copy_fields(body, edit, arguments, &error) ||
        (edit & (ADD | CREATE) && !take_default_membership(body, arguments, &error))) {
        reply_error(request, MHD_HTTP_BAD_REQUEST, "%s", error.text);
        return false;
    }
    if (edit != REMOVE && mtu_kib > 0 && mtu_kib <= 4)
        json_object_set_new(arguments, "mtu", json_integer(mtu_kib * 1024));
    return true;
}

static void run(struct request *request, const char *command, json_t *arguments)
{
    request_run(request, (struct submission){command, .arguments = json_deep_copy(arguments)},
                reply_json);
}

/* It takes over `arguments`, which hold the defaults. */
static void change_by_body(struct request *request, const char *command, enum edit edit,
                           json_t *arguments)
{
    json_t *body = request_json(request), *pkey = json_object_get(body, "pkey");
    json_t *guids = json_object_get(body, "guids");
    bool has_guids = edit & (ADD | REMOVE) || (guids && !json_is_null(guids));

    if (body && take_fields(request, body, edit, arguments) &&
        ufm_take_pkey(request, arguments, json_string_value(pkey), json_string_length(pkey)) &&
        (!has_guids || take_guids(request, arguments, guids)))
        run(request, command, arguments);
    json_decref(arguments);
    json_decref(body);
}

void ufm_add_guids(struct request *request, const char *command, const char *rest)
{
    change_by_body(request, command, ADD, json_pack("{sb sb}", "create", true, "ipoib", true));
}

void ufm_replace_guids(struct request *request, const char *command, const char *rest)
{
    change_by_body(request, command, ADD,
                   json_pack("{sb sb sb}", "create", true, "ipoib", true, "replace", true));
}

void ufm_create_pkey(struct request *request, const char *command, const char *rest)
{
    change_by_body(request, command, CREATE, json_pack("{sb}", "ipoib", true));
}

void ufm_remove_guids(struct request *request, const char *command, const char *rest)
{
    change_by_body(request, command, REMOVE, json_pack("{sb}", "missing_ok", true));
}

void ufm_set_qos(struct request *request, const char *command, const char *rest)
{
    change_by_body(request, command, SET_QOS, json_object());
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

static bool has_no_fields(struct request *request)
{
    json_t *body = request_json(request);
    bool is_empty = body && !json_object_size(body);

    if (body && !is_empty)
        reply_error(request, MHD_HTTP_BAD_REQUEST, "that route takes no body, so nothing was done");
    json_decref(body);
    return is_empty;
}

/* `path` is "PKEY" or "PKEY/guids/G1,G2". */
void ufm_delete_by_path(struct request *request, const char *command, const char *path)
{
    json_t *arguments = json_pack("{sb}", "missing_ok", true);
    json_t *guids = strchr(path, '/') ? split_at_commas(strrchr(path, '/') + 1) : NULL;

    if (has_no_fields(request) && ufm_take_pkey(request, arguments, path, strcspn(path, "/")) &&
        (!guids || take_guids(request, arguments, guids)))
        run(request, command, arguments);
    json_decref(guids);
    json_decref(arguments);
}
