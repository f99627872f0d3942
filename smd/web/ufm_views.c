/* UFM's routes that only read. */
#include <inttypes.h>

#include "base/text.h"
#include "base/version.h"
#include "smd/web/ufm.h"

/* A partition without IPoIB has no limits, which UFM's highest values stand for. */
enum { HIGHEST_MTU_KIB = 4, HIGHEST_RATE_GBPS = 300 };

enum detail { WITH_GUIDS = 1, WITH_QOS = 2 };

static void run(struct request *request, const char *command, json_t *arguments,
                answer_reshaper *reshape)
{
    request_run(request, (struct submission){command, .arguments = arguments, .reshape = reshape},
                reply_json);
}

void ufm_show_version(struct request *request, const char *command, const char *rest)
{
    reply_text(request, MHD_HTTP_OK, "application/json",
               "{\"ufm_release_version\":\"smd " SMD_VERSION "\"}");
}

/* Clients publish these, and ask only whether they are still the defaults. */
static json_t *key_or_mask(json_t *result, const char *flag, uint64_t usual)
{
    return json_guid(flag_at(result, flag) ? UINT64_MAX : usual);
}

static json_t *describe_smconf(json_t *result)
{
    return json_pack("{ss so so so sb}", "subnet_prefix", text_at(result, "subnet_prefix"), "m_key",
                     key_or_mask(result, "has_m_key", 0), "sm_key",
                     key_or_mask(result, "has_sm_key", 1), "sa_key",
                     key_or_mask(result, "has_sa_key", 1), "m_key_per_port", false);
}

void ufm_show_smconf(struct request *request, const char *command, const char *rest)
{
    run(request, command, NULL, describe_smconf);
}

static const char *bare_guid(json_t *object, const char *key)
{
    return text_at(object, key) + strlen("0x");
}

static json_t *describe_ports(json_t *result)
{
    json_t *ports = json_array(), *port;
    size_t index;

    json_array_foreach(json_object_get(result, "ports"), index, port) {
        const char *state = text_at(port, "state");

        json_array_append_new(
            ports,
            json_pack("{ss so ss sI ss ss ss ss}", "guid", bare_guid(port, "guid"), "name",
                      json_sprintf("%s_%lld", bare_guid(port, "guid"), number_at(port, "port")),
                      "systemID", bare_guid(port, "node_guid"), "lid", number_at(port, "lid"),
                      "dname", text_at(port, "name"), "system_name", text_at(port, "host"),
                      "physical_state", strcmp(state, "down") == 0 ? "Polling" : "Link Up",
                      "logical_state", strcmp(state, "init") == 0 ? "initialize" : state));
    }
    return ports;
}

void ufm_show_ports(struct request *request, const char *command, const char *rest)
{
    const char *type = request_parameter(request, "sys_type");

    if (type && strcasecmp(type, "Computer") == 0)
        run(request, command, NULL, describe_ports);
    else
        reply_error(request, MHD_HTTP_BAD_REQUEST, "smd lists only sys_type=Computer here");
}

/* UFM's clients know no "both". */
static const char *membership_of(json_t *member)
{
    return strcmp(text_at(member, "membership"), "limited") == 0 ? "limited" : "full";
}

static void add_guids(json_t *described, json_t *partition)
{
    json_t *guids = json_array(), *member;
    size_t index;

    json_array_foreach(json_object_get(partition, "members"), index, member) {
        const char *set = text_at(member, "set");

        if (string_at(member, "guid"))
            json_array_append_new(guids, json_pack("{ss ss sb}", "guid", bare_guid(member, "guid"),
                                                   "membership", membership_of(member), "index0",
                                                   flag_at(member, "index0")));
        else if (strcmp(set, "ALL") == 0 || strcmp(set, "ALL_CAS") == 0)
            json_object_set_new(described, "membership", json_string(membership_of(member)));
    }
    json_object_set_new(described, "guids", guids);
}

static json_t *describe_qos(json_t *partition)
{
    bool ipoib = flag_at(partition, "ipoib");

    return json_pack("{si sI sf}", "mtu_limit",
                     ipoib && number_at(partition, "mtu") <= 2048 ? 2 : HIGHEST_MTU_KIB,
                     "service_level", number_at(partition, "sl"), "rate_limit",
                     ipoib ? real_at(partition, "rate_gbps") : HIGHEST_RATE_GBPS);
}

static json_t *describe_one(json_t *partition, unsigned details)
{
    json_t *described = json_pack("{ss sb}", "partition", text_at(partition, "name"), "ip_over_ib",
                                  flag_at(partition, "ipoib"));

    if (details & WITH_GUIDS)
        add_guids(described, partition);
    if (details & WITH_QOS)
        json_object_set_new(described, "qos_conf", describe_qos(partition));
    return described;
}

/* One partition, or a list of them. Without details, UFM lists the keys alone. */
static json_t *describe(json_t *result, unsigned details)
{
    json_t *partitions = json_object_get(result, "partitions"), *partition;
    size_t index;

    if (!partitions)
        return describe_one(result, details);
    json_t *all = details ? json_object() : json_array();
    json_array_foreach(partitions, index, partition) {
        uint64_t pkey = 0;
        char key[32];

        text_to_number(text_at(partition, "pkey"), &pkey);
        snprintf(key, sizeof(key), "0x%" PRIx64, pkey);
        if (details)
            json_object_set_new(all, key, describe_one(partition, details));
        else
            json_array_append_new(all, json_string(key));
    }
    return all;
}

static json_t *describe_briefly(json_t *result)
{
    return describe(result, 0);
}

static json_t *describe_with_guids(json_t *result)
{
    return describe(result, WITH_GUIDS);
}

static json_t *describe_with_qos(json_t *result)
{
    return describe(result, WITH_QOS);
}

static json_t *describe_with_both(json_t *result)
{
    return describe(result, WITH_GUIDS | WITH_QOS);
}

static answer_reshaper *const describers[] = {describe_briefly, describe_with_guids,
                                              describe_with_qos, describe_with_both};

static bool wants(const struct request *request, const char *parameter)
{
    const char *value = request_parameter(request, parameter);

    return value && strcasecmp(value, "true") == 0;
}

static unsigned details_wanted(const struct request *request)
{
    return (wants(request, "guids_data") ? WITH_GUIDS : 0) |
           (wants(request, "qos_conf") ? WITH_QOS : 0);
}

void ufm_show_pkeys(struct request *request, const char *command, const char *rest)
{
    unsigned details = details_wanted(request);

    run(request, command, json_pack("{sb}", "members", details & WITH_GUIDS), describers[details]);
}

/* infra-controller takes a 404 for a failure, and {} for a key that does not exist. Clients that
 * were written against smd expect the 404. */
void ufm_show_pkey(struct request *request, const char *command, const char *pkey)
{
    unsigned details = details_wanted(request);
    json_t *arguments = json_object();

    request->missing_is_empty = details & WITH_QOS || strncmp(request->path, UFM_TOKEN_PREFIX,
                                                              strlen(UFM_TOKEN_PREFIX)) == 0;
    if (ufm_take_pkey(request, arguments, pkey, strlen(pkey)))
        run(request, command, json_deep_copy(arguments), describers[details]);
    json_decref(arguments);
}
