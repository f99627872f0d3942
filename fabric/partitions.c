#include "fabric/partitions.h"

#include <arpa/inet.h>
#include <inttypes.h>

#include "base/text.h"

const char *const port_set_names[] = {"",     "ALL",     "ALL_CAS", "ALL_SWITCHES", "ALL_ROUTERS",
                                      "SELF", "ALL_VCAS"};
const char *const membership_names[] = {"none", "limited", "full", "both"};

struct partition partition_copy(const struct partition *partition)
{
    struct partition copy = *partition;

    copy.members = (member_list){0};
    copy.groups = (preset_groups){0};
    EACH(member, partition->members)
        PUSH(copy.members, *member);
    EACH(group, partition->groups)
        PUSH(copy.groups, *group);
    return copy;
}

void partition_clear(struct partition *partition)
{
    free(partition->members.items);
    free(partition->groups.items);
    partition->members = (member_list){0};
    partition->groups = (preset_groups){0};
}

static bool same_group(const struct preset_group *a, const struct preset_group *b)
{
    return memcmp(a->mgid, b->mgid, GID_SIZE) == 0 && a->qkey == b->qkey && a->mtu == b->mtu &&
           a->rate == b->rate && a->sl == b->sl && a->traffic_class == b->traffic_class &&
           a->flow_label == b->flow_label;
}

bool partition_same_groups(const struct partition *a, const struct partition *b)
{
    bool same = a->groups.count == b->groups.count;

    for (size_t i = 0; same && i < a->groups.count; i++)
        same = same_group(&a->groups.items[i], &b->groups.items[i]);
    return same;
}

bool partition_equal(const struct partition *a, const struct partition *b)
{
    bool same = a->pkey == b->pkey && a->sl == b->sl && strcmp(a->name, b->name) == 0 &&
                a->members.count == b->members.count && partition_same_groups(a, b);

    for (size_t i = 0; same && i < a->members.count; i++) {
        const struct partition_member *one = &a->members.items[i], *other = &b->members.items[i];

        same = member_identity(one) == member_identity(other) &&
               one->membership == other->membership && one->index0 == other->index0;
    }
    return same;
}

void partitions_clear(struct partitions *partitions)
{
    EACH(partition, partitions->list)
        partition_clear(partition);
    free(partitions->list.items);
    guid_map_clear(&partitions->by_key);
    *partitions = (struct partitions){0};
}

struct partition *partitions_find(const struct partitions *partitions, unsigned pkey)
{
    uint32_t index = guid_map_get(&partitions->by_key, pkey | PKEY_FULL);

    return index == NONE ? NULL : &partitions->list.items[index];
}

struct partition *partitions_find_name(const struct partitions *partitions, const char *name)
{
    EACH(partition, partitions->list)
        if (strcmp(partition->name, name) == 0)
            return partition;
    return NULL;
}

struct partition *partitions_ensure(struct partitions *partitions, unsigned pkey, const char *name)
{
    struct partition fresh = {.pkey = (uint16_t)(pkey & ~PKEY_FULL)};

    if (!partitions_find(partitions, pkey)) {
        text_copy(fresh.name, sizeof(fresh.name), name);
        guid_map_put(&partitions->by_key, pkey | PKEY_FULL, (uint32_t)partitions->list.count);
        PUSH(partitions->list, fresh);
    }
    return partitions_find(partitions, pkey);
}

void partition_add_group(struct partition *partition, struct preset_group group)
{
    group.pkey = partition->pkey | PKEY_FULL;
    group.mgid[1] = (group.mgid[1] & 0xf0) | group.scope;
    EACH(other, partition->groups)
        if (memcmp(other->mgid, group.mgid, GID_SIZE) == 0)
            return;
    PUSH(partition->groups, group);
}

struct group_parameters preset_parameters(const struct preset_group *preset)
{
    return (struct group_parameters){.mgid = gid_read(preset->mgid),
                                     .qkey = preset->qkey,
                                     .flow_label = preset->flow_label,
                                     .pkey = preset->pkey,
                                     .mtu = preset->mtu,
                                     .rate = preset->rate,
                                     .sl = preset->sl,
                                     .traffic_class = preset->traffic_class};
}

static void broadcast_mgid(const struct partition *partition, unsigned scope, uint8_t *mgid)
{
    static const uint8_t pattern[GID_SIZE] = {
        0xff, 0x10, 0x40, 0x1b, [12] = 0xff, 0xff, 0xff, 0xff};

    memcpy(mgid, pattern, GID_SIZE);
    mgid[1] |= scope;
    pkey_put_in_block(mgid, 2, partition->pkey | PKEY_FULL);
}

void partition_add_broadcast(struct partition *partition, struct preset_group like)
{
    like.scope = like.scope ? like.scope : LINK_LOCAL_SCOPE;
    like.qkey = like.qkey ? like.qkey : IPOIB_QKEY;
    broadcast_mgid(partition, like.scope, like.mgid);
    partition_add_group(partition, like);
}

static bool is_broadcast(const struct partition *partition, const struct preset_group *group)
{
    uint8_t mgid[GID_SIZE];

    broadcast_mgid(partition, group->scope, mgid);
    return memcmp(mgid, group->mgid, GID_SIZE) == 0;
}

const struct preset_group *partition_broadcast(const struct partition *partition)
{
    EACH(group, partition->groups)
        if (is_broadcast(partition, group))
            return group;
    return NULL;
}

bool port_set_holds(enum port_set set, const struct topology *topology, const struct port *end,
                    uint64_t master_guid)
{
    unsigned type = port_node(topology, end)->type;

    if (end->vport)
        return set == ALL_PORTS || set == ALL_VPORTS;
    return set == ALL_PORTS || (set == ALL_ADAPTERS && type == NODE_ADAPTER) ||
           (set == ALL_SWITCHES && type == NODE_SWITCH) ||
           (set == ALL_ROUTERS && type == NODE_ROUTER) ||
           (set == MASTER_PORT && end->guid == master_guid);
}

static void write_group_flags(FILE *out, const struct preset_group *group)
{
    fprintf(out, ",mtu=%u,rate=%u,sl=%u", group->mtu, group->rate, group->sl);
    if (group->scope != LINK_LOCAL_SCOPE)
        fprintf(out, ",scope=%u", group->scope);
    if (group->qkey && group->qkey != IPOIB_QKEY)
        fprintf(out, ",Q_Key=0x%" PRIx32, group->qkey);
    if (group->traffic_class)
        fprintf(out, ",TClass=%u", group->traffic_class);
    if (group->flow_label)
        fprintf(out, ",FlowLabel=%" PRIu32, group->flow_label);
}

static void write_groups(FILE *out, const struct partition *partition)
{
    EACH(group, partition->groups) {
        char mgid[INET6_ADDRSTRLEN];

        fprintf(out, "%s=0x%04x", partition->name, partition->pkey);
        if (is_broadcast(partition, group))
            fputs(",ipoib", out);
        else
            fprintf(out, ":\n    mgid=%s", inet_ntop(AF_INET6, group->mgid, mgid, sizeof(mgid)));
        write_group_flags(out, group);
        fputs(is_broadcast(partition, group) ? ": ;\n" : ";\n", out);
    }
}

static void write_heading(FILE *out, const struct partition *partition, bool index0)
{
    fprintf(out, "%s=0x%04x%s", partition->name, partition->pkey, index0 ? ",indx0" : "");
    if (partition->sl)
        fprintf(out, ",sl=%u", partition->sl);
    fputc(':', out);
}

static void write_members(FILE *out, const struct partition *partition)
{
    const struct partition_member *first = partition->members.items;

    write_heading(out, partition, partition->members.count && first->index0);
    EACH(member, partition->members) {
        if (member > first && member[-1].index0 != member->index0) {
            fputs(";\n", out);
            write_heading(out, partition, member->index0);
        } else if (member > first) {
            fputc(',', out);
        }
        if (member->set == ONE_PORT)
            fprintf(out, "\n    0x%016" PRIx64, member->guid);
        else
            fprintf(out, "\n    %s", port_set_names[member->set]);
        fprintf(out, "=%s", membership_names[member->membership]);
    }
    fputs(partition->members.count ? ";\n" : " ;\n", out);
}

void partition_write(FILE *out, const struct partition *partition)
{
    write_groups(out, partition);
    write_members(out, partition);
}

void partitions_write(FILE *out, const struct partitions *partitions)
{
    EACH(partition, partitions->list)
        partition_write(out, partition);
}
