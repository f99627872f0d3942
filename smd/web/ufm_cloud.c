/* The routes that OpenStack's networking-mlnx calls, whose bodies are Neutron's objects. */
#include "base/text.h"
#include "smd/web/ufm.h"

/* The client expects a job to poll. A change is complete before it is answered, so all name the
 * same one, which any member can vouch for. */
#define FINISHED_JOB "1"

void ufm_show_job(struct request *request, const char *command, const char *id)
{
    if (strcmp(id, FINISHED_JOB) == 0)
        reply_text(request, MHD_HTTP_OK, "application/json",
                   "{\"ID\":\"" FINISHED_JOB "\",\"Status\":\"Completed\",\"Progress\":100}");
    else
        reply_error(request, MHD_HTTP_NOT_FOUND, "there is no such job");
}

static void reply_accepted(struct request *request, char *text, size_t size)
{
    reply_text(request, MHD_HTTP_ACCEPTED, "application/json", "\"app/jobs/" FINISHED_JOB "\"");
    free(text);
}

static void run(struct request *request, const char *command, json_t *arguments)
{
    request_run(request, (struct submission){command, .arguments = arguments}, reply_accepted);
}

void ufm_delete_object(struct request *request, const char *command, const char *id)
{
    run(request, command, json_pack("{so}", "id", json_printable(id)));
}

typedef bool object_reader(json_t *object, json_t *arguments, struct error *error);

static bool is_up(json_t *object)
{
    return !json_is_false(json_object_get(object, "admin_state_up"));
}

/* The ID of a VXLAN segment is no P_Key, and might be another network's. */
static bool read_network(json_t *network, json_t *arguments, struct error *error)
{
    const char *type = string_at(network, "provider:network_type");

    if (type && strcmp(type, "vlan") != 0)
        return fail(error, "only a network of the type vlan has a P_Key");
    if (!is_up(network))
        return fail(error, "smd cannot shut a network down; shut its ports down instead");
    return json_object_set(arguments, "pkey",
                           json_object_get(network, "provider:segmentation_id")) == 0 ||
           fail(error, "a network needs its 'provider:segmentation_id'");
}

bool ufm_read_client_id(const char *text, uint64_t *guid)
{
    const size_t tail = strlen("00:00:00:00:00:00:00:00"), length = strlen(text);

    if (length < tail || (length > tail && text[length - tail - 1] != ':'))
        return false;
    *guid = 0;
    for (const char *octet = text + length - tail; octet < text + length; octet += 3) {
        if (strspn(octet, "0123456789abcdefABCDEF") != 2 || (octet[2] && octet[2] != ':'))
            return false;
        *guid = *guid << 8 | strtoul(octet, NULL, 16);
    }
    return *guid;
}

/* One with no GUID, such as a router's, or one that is shut down, is no member. */
static bool read_port(json_t *port, json_t *arguments, struct error *error)
{
    uint64_t guid = 0, other;
    json_t *option;
    size_t index;

    json_array_foreach(json_object_get(port, "extra_dhcp_opts"), index, option) {
        const char *name = text_at(option, "opt_name");

        if (strcmp(name, "client-id") != 0 && strcmp(name, "61") != 0)
            continue;
        if (!ufm_read_client_id(text_at(option, "opt_value"), &other) || (guid && other != guid))
            return fail(error, "a port's client-id must end with the eight octets of its one GUID");
        guid = other;
    }
    if (guid && is_up(port))
        json_object_set_new(arguments, "guid", json_guid(guid));
    return json_object_set(arguments, "network", json_object_get(port, "network_id")) == 0 ||
           fail(error, "a port needs its 'network_id'");
}

/* Neutron's own API wraps an object in its kind. */
static void put(struct request *request, const char *command, const char *id, const char *kind,
                object_reader *read)
{
    json_t *body = request_json(request), *wrapped = json_object_get(body, kind);
    json_t *object = wrapped && !json_object_get(body, "id") ? wrapped : body;
    const char *own_id = string_at(object, "id");
    struct error error;

    if (!body)
        return;
    json_t *arguments = json_pack("{so}", "id", json_printable(own_id ? own_id : id));
    if ((!own_id || !*id || strcmp(own_id, id) == 0 ||
         fail(&error, "the path and the body have different IDs")) &&
        read(object, arguments, &error))
        run(request, command, json_deep_copy(arguments));
    else
        reply_error(request, MHD_HTTP_BAD_REQUEST, "%s", error.text);
    json_decref(arguments);
    json_decref(body);
}

void ufm_put_network(struct request *request, const char *command, const char *id)
{
    put(request, command, id, "network", read_network);
}

void ufm_put_port(struct request *request, const char *command, const char *id)
{
    put(request, command, id, "port", read_port);
}
