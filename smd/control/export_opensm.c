/* "export-opensm" gives the files with which OpenSM keeps the fabric as it is. The forwarding
 * tables can be too large for one reply, so "export-tables" gives them in pieces. */
#include <inttypes.h>

#include "base/text.h"
#include "fabric/prefix_routes.h"
#include "smd/config/opensm_names.h"
#include "smd/config/policy_settings.h"
#include "smd/control/policy_internal.h"
#include "smd/state/lid_records.h"

enum { PIECE_BYTES = 2 << 20 };

/* It owns what it points to, since a worker fills it. */
struct bundle {
    Smd__PolicyVersion *head;
    const struct policy *policy;
    const struct subnet *subnet;
    const char *folder;
    bool with_keys;
    struct settings settings, in_force;
    lid_book lids;
    json_t *files, *warnings;
    FILE *out;
    char *text;
    size_t size;
};

static void begin_file(struct bundle *bundle)
{
    bundle->out = open_memstream(&bundle->text, &bundle->size);
}

/* As lines, since a comment in a file may hold bytes that JSON cannot. */
static void end_file(struct bundle *bundle, const char *name)
{
    fclose(bundle->out);
    json_object_set_new(bundle->files, name, json_lines(bundle->text));
    free(bundle->text);
}

static void warn(struct bundle *bundle, const char *text)
{
    json_array_append_new(bundle->warnings, json_string(text));
}

/* Routes on several VLs are safe only with the SLs that their engine gives out. */
static bool has_plain_routes(const struct bundle *bundle)
{
    return vls_in_use(&bundle->subnet->routing).vls == 1;
}

static void write_engine(struct bundle *bundle)
{
    const char *engine = bundle->subnet->routing.engine;

    if (!has_plain_routes(bundle)) {
        fprintf(bundle->out, "routing_engine %s\n", engine);
        warn(bundle,
             "the routes use several VLs, so OpenSM must work out its own; set up its engine "
             "before it takes over");
        return;
    }
    fprintf(bundle->out, "routing_engine file\nlfts_file %s/opensm-lfts.dump\n", bundle->folder);
    warn(bundle, "OpenSM's file engine routes around no fault; once it has taken over, give it an "
                 "engine such as updn or ftree");
}

/* Less than OpenSM's setting would make it take links down, and so would more. */
static unsigned vl_code(const struct bundle *bundle)
{
    unsigned code = 1;

    EACH_PORT(port, bundle->subnet->topology)
        if (port->peer != NONE && field(port->info, IB_PORT_OPER_VLS_F) > code)
            code = field(port->info, IB_PORT_OPER_VLS_F);
    return code;
}

static void write_setting(struct bundle *bundle, const char *theirs, const char *ours)
{
    const struct setting *setting = setting_named(ours);
    const struct settings *settings =
        setting_is_in_policy_files(setting) ? &bundle->settings : &bundle->in_force;
    text_list value = setting_texts(settings, setting);

    if (setting->type == SETTING_KEY && !setting_is_default(settings, setting) &&
        !bundle->with_keys)
        json_array_append_new(bundle->warnings,
                              json_sprintf("%s is left out; add it, or use --with-keys", theirs));
    else if (setting->type == SETTING_SWITCH)
        fprintf(bundle->out, "%s %s\n", theirs,
                *(bool *)setting_field(settings, setting) ? "TRUE" : "FALSE");
    else if (*value.items[0])
        fprintf(bundle->out, "%s %s\n", theirs, value.items[0]);
    text_list_clear(&value);
}

static void write_by_sl(struct bundle *bundle, const struct counterpart *pair)
{
    const char *pairs = *(char **)setting_field(&bundle->in_force, setting_named(pair->ours));

    for (struct span rest = span_of(pairs ? pairs : ""); rest.length;) {
        struct span value = span_take(&rest, ","), sl = span_take(&value, ":");

        fprintf(bundle->out, "%s %.*s %.*s\n", pair->theirs, SPAN(sl), SPAN(value));
    }
}

static void write_prefix_routes(struct bundle *bundle)
{
    if (!bundle->in_force.prefix_routes.content)
        return;
    begin_file(bundle);
    prefix_routes_write(bundle->out, bundle->in_force.prefix_routes.content);
    end_file(bundle, "prefix-routes.conf");
}

static void write_conf(struct bundle *bundle)
{
    write_prefix_routes(bundle);
    begin_file(bundle);
    fprintf(bundle->out, "# Exported from smd. Run OpenSM with OSM_CACHE_DIR=%s\n", bundle->folder);
    for (const struct counterpart *pair = opensm_counterparts; pair->theirs; pair++)
        if (pair->conversion == FILE_COPIED && json_object_get(bundle->files, pair->file))
            fprintf(bundle->out, "%s %s/%s\n", pair->theirs, bundle->folder, pair->file);
        else if (pair->conversion == BY_SL)
            write_by_sl(bundle, pair);
        else if ((pair->conversion == AS_IS || pair->conversion == LIFETIME) &&
                 strcmp(pair->theirs, "guid") != 0)
            write_setting(bundle, pair->theirs, pair->ours);
    EACH_SETTING(setting)
        if (bundle->policy->qos && opensm_is_qos_table(setting->name))
            write_setting(bundle, setting->name, setting->name);
    fprintf(bundle->out, "max_op_vls %u\nhonor_guid2lid_file TRUE\nkeep_pkey_indexes TRUE\n",
            vl_code(bundle));
    write_engine(bundle);
    end_file(bundle, "opensm.conf");
}

static void write_lids(struct bundle *bundle)
{
    begin_file(bundle);
    EACH(claim, bundle->lids)
        fprintf(bundle->out, "0x%016" PRIx64 " 0x%04x 0x%04x\n\n", claim->port_guid, claim->lid,
                claim->lid + (1U << claim->lmc) - 1);
    end_file(bundle, "guid2lid");
}

static bool holds_foreign_keys(const struct bundle *bundle)
{
    EACH_PORT(port, bundle->subnet->topology)
        EACH_PKEY(held, bundle->subnet->topology, port)
            if (port_is_end(port) && !policy_partition(bundle->policy, held.pkey))
                return true;
    return false;
}

static void write_policy(struct bundle *bundle, const Smd__PolicyFiles *files)
{
    struct partitions merged = {0};

    policy_merge_partitions(bundle->policy, &merged);
    begin_file(bundle);
    partitions_write(bundle->out, &merged);
    partitions_clear(&merged);
    end_file(bundle, "partitions.conf");
    if (holds_foreign_keys(bundle))
        warn(bundle,
             "ports hold P_Keys that are in no partition here, and OpenSM will erase those");
    if (*files->qos_path)
        json_object_set_new(bundle->files, "qos-policy.conf", json_lines(files->qos));
    if (!bundle->policy->roots.count)
        return;
    begin_file(bundle);
    EACH(root, bundle->policy->roots)
        fprintf(bundle->out, "0x%016" PRIx64 "\n", *root);
    end_file(bundle, "root_guid.conf");
}

static json_t *build_files(void *inputs, json_t *arguments, struct failure *failure)
{
    struct bundle *bundle = inputs;

    policy_files_settings(bundle->head->files, &bundle->settings, &(struct error){0});
    bundle->settings.m_key = bundle->head->m_key;
    bundle->settings.sm_key = bundle->head->sm_key;
    bundle->settings.qos = bundle->policy->qos;
    bundle->files = json_object();
    bundle->warnings = json_array();
    write_policy(bundle, bundle->head->files);
    write_lids(bundle);
    write_conf(bundle);
    json_t *result = json_pack("{so so sb}", "files", bundle->files, "warnings", bundle->warnings,
                               "tables", has_plain_routes(bundle));
    settings_clear(&bundle->settings);
    settings_clear(&bundle->in_force);
    message_free(bundle->head);
    policy_unref(bundle->policy);
    subnet_unref(bundle->subnet);
    free(bundle->lids.items);
    free(bundle);
    return result;
}

void serve_export_opensm(void *context, struct call *call, json_t *arguments)
{
    const struct policy_manager *manager = context;
    const struct policy *policy = policy_current(manager->parts.policy);
    const struct subnet *subnet = state_subnet(manager->parts.state);
    const char *folder = text_at(arguments, "folder");

    if (strpbrk(folder, "#\r\n")) {
        call_fail(call, OUTCOME_INVALID,
                  "OpenSM cannot name a folder with '#' or a line break in it");
        return;
    }
    if (!subnet || policy->other_side) {
        call_fail(call, OUTCOME_UNAVAILABLE, "wait until the fabric is swept, under one policy");
        return;
    }
    struct bundle bundle = {message_copy(&policy_head(manager->stores.versions)->base),
                            policy_ref(policy),
                            subnet_ref(subnet),
                            folder,
                            flag_at(arguments, "with_keys"),
                            .lids = lid_records_read(manager->parts.replica)};
    settings_copy(&bundle.in_force, manager->parts.in_force);
    call_answer_on_worker(call, build_files, xmemdup(&bundle, sizeof(bundle)));
}

static void write_table(FILE *out, const struct subnet *subnet, const struct node *node)
{
    fprintf(out, "Unicast lids [0-%u] of switch Lid %u guid 0x%016" PRIx64 " ('switch'):\n",
            subnet->top_lid, node_port(subnet->topology, node, 0)->lid, node->guid);
    for (unsigned lid = 1; lid <= subnet->top_lid; lid++)
        if (subnet_port_by_lid(subnet, lid) && lft_lookup(node->lft, lid) != NO_ROUTE)
            fprintf(out, "0x%04x %03u\n", lid, lft_lookup(node->lft, lid));
}

static json_t *build_tables(void *inputs, json_t *arguments, struct failure *failure)
{
    const struct subnet *subnet = inputs;
    size_t next = (size_t)number_at(arguments, "from"), count = subnet->topology->nodes.count;
    struct bundle bundle = {0};

    begin_file(&bundle);
    for (; next < count && ftell(bundle.out) < PIECE_BYTES; next++)
        if (node_is_switch(&subnet->topology->nodes.items[next]))
            write_table(bundle.out, subnet, &subnet->topology->nodes.items[next]);
    fclose(bundle.out);
    json_t *result =
        json_pack("{ss sI}", "text", bundle.text, "next", (json_int_t)(next < count ? next : 0));
    free(bundle.text);
    subnet_unref(subnet);
    return result;
}

void serve_export_tables(void *context, struct call *call, json_t *arguments)
{
    const struct policy_manager *manager = context;
    const struct subnet *subnet = state_subnet(manager->parts.state);

    if (subnet)
        call_answer_on_worker(call, build_tables, (void *)subnet_ref(subnet));
    else
        call_fail(call, OUTCOME_UNAVAILABLE, "the fabric has not been swept");
}
