#include "smd/policy/tenant_records.h"

#include "base/framing.h"
#include "base/text.h"

typedef VECTOR(Smd__TenantSide *) side_list;

static Smd__TenantRecord *record_of_sides(unsigned pkey, side_list sides)
{
    Smd__TenantRecord record = SMD__TENANT_RECORD__INIT;

    record.pkey = pkey;
    record.sides = sides.items;
    record.n_sides = sides.count;
    return message_copy(&record.base);
}

Smd__TenantRecord *tenant_record_new(const struct tenant *tenant, uint64_t writer, uint64_t number)
{
    const struct partition *partition = &tenant->partition;
    const struct preset_group *broadcast = partition_broadcast(partition);
    Smd__TenantMember *members = NEW_ARRAY(Smd__TenantMember, partition->members.count);
    Smd__TenantSide side = SMD__TENANT_SIDE__INIT, *only = &side;

    side.writer = writer;
    side.number = number;
    side.made = tenant->made;
    side.deleted = tenant->deleted;
    side.name = (char *)partition->name;
    side.sl = partition->sl;
    side.ipoib_mtu = broadcast ? broadcast->mtu : 0;
    side.ipoib_rate = broadcast ? broadcast->rate : 0;
    side.ipoib_sl = broadcast ? broadcast->sl : 0;
    side.members = NEW_ARRAY(Smd__TenantMember *, partition->members.count);
    EACH(member, partition->members) {
        members[side.n_members] =
            (Smd__TenantMember){PROTOBUF_C_MESSAGE_INIT(&smd__tenant_member__descriptor),
                                member->guid, member->set, member->membership, member->index0};
        side.members[side.n_members] = &members[side.n_members];
        side.n_members++;
    }
    Smd__TenantRecord *record = record_of_sides(partition->pkey, (side_list){&only, 1});
    free(side.members);
    free(members);
    return record;
}

static bool is_valid_side(const Smd__TenantSide *side)
{
    for (size_t i = 0; i < side->n_members; i++) {
        const Smd__TenantMember *member = side->members[i];

        if (member->set > MASTER_PORT || !member->set == !member->guid || !member->membership ||
            member->membership > BOTH_MEMBER)
            return false;
    }
    return side->sl < 16 && side->ipoib_sl < 16 && side->ipoib_mtu <= 5;
}

bool tenant_record_is_valid(const Smd__TenantRecord *record)
{
    bool valid = record && record->pkey && record->pkey <= PKEY_DEFAULT && record->n_sides;

    for (size_t i = 0; valid && i < record->n_sides; i++)
        valid = is_valid_side(record->sides[i]);
    return valid;
}

struct tenant tenant_of_side(const Smd__TenantRecord *record, size_t side)
{
    const Smd__TenantSide *from = record->sides[side];
    struct tenant tenant = {
        {.pkey = (uint16_t)record->pkey, .sl = (uint8_t)from->sl}, from->made, from->deleted};

    text_copy(tenant.partition.name, sizeof(tenant.partition.name), from->name);
    if (from->ipoib_mtu)
        partition_add_broadcast(&tenant.partition,
                                (struct preset_group){.mtu = (uint8_t)from->ipoib_mtu,
                                                      .rate = (uint8_t)from->ipoib_rate,
                                                      .sl = (uint8_t)from->ipoib_sl});
    for (size_t i = 0; i < from->n_members; i++) {
        const Smd__TenantMember *member = from->members[i];

        PUSH(tenant.partition.members,
             (struct partition_member){member->guid, (uint8_t)member->set,
                                       (uint8_t)member->membership, member->index0});
    }
    return tenant;
}

/* A line that makes a port a limited member overrides an earlier one about all ports. So if the
 * sides differ, a set that stays is limited wherever either side has such a line. */
static bool limits_anyone(const struct partition *partition)
{
    EACH(member, partition->members)
        if (!(member->membership & FULL_MEMBER))
            return true;
    return false;
}

static void keep_shared_members(struct partition *partition, const struct partition *other)
{
    bool has_limits = limits_anyone(partition) || limits_anyone(other);
    struct guid_map memberships = {0};
    size_t kept = 0;

    EACH(member, other->members)
        guid_map_put(&memberships, member_identity(member), member->membership);
    EACH(member, partition->members) {
        uint32_t theirs = guid_map_get(&memberships, member_identity(member));

        if (theirs == NONE)
            continue;
        member->membership &= theirs;
        if (!member->membership || (member->set && has_limits))
            member->membership = LIMITED_MEMBER;
        partition->members.items[kept++] = *member;
    }
    partition->members.count = kept;
    guid_map_clear(&memberships);
}

struct tenant tenant_of_record(const Smd__TenantRecord *record)
{
    struct tenant tenant = tenant_of_side(record, 0);

    for (size_t i = 1; i < record->n_sides; i++) {
        struct tenant other = tenant_of_side(record, i);

        if (!tenant_same(&tenant, &other)) {
            tenant.contested = true;
            tenant.deleted |= other.deleted;
            keep_shared_members(&tenant.partition, &other.partition);
        }
        partition_clear(&other.partition);
    }
    if (tenant.deleted)
        partition_clear(&tenant.partition);
    return tenant;
}

static bool was_seen(const Smd__TenantSide *side, const Smd__TenantsSeen *seen)
{
    return seen_has(seen, side->writer, side->number);
}

bool tenant_record_is_news(const Smd__TenantRecord *record, const Smd__TenantsSeen *seen)
{
    for (size_t i = 0; i < record->n_sides; i++)
        if (!was_seen(record->sides[i], seen))
            return true;
    return false;
}

static bool has_side(const Smd__TenantRecord *record, const Smd__TenantSide *side)
{
    for (size_t i = 0; i < record->n_sides; i++)
        if (record->sides[i]->writer == side->writer && record->sides[i]->number == side->number)
            return true;
    return false;
}

static int latest_first(const void *left, const void *right)
{
    const Smd__TenantSide *a = *(Smd__TenantSide *const *)left;
    const Smd__TenantSide *b = *(Smd__TenantSide *const *)right;

    return a->number != b->number ? COMPARE(b->number, a->number) : COMPARE(a->writer, b->writer);
}

Smd__TenantRecord *tenant_record_merge(const Smd__TenantRecord *ours,
                                       const Smd__TenantsSeen *we_saw,
                                       const Smd__TenantRecord *theirs,
                                       const Smd__TenantsSeen *they_saw)
{
    side_list sides = {0};

    if (!ours || !tenant_record_is_news(theirs, we_saw))
        return message_copy(ours ? &ours->base : &theirs->base);
    for (size_t i = 0; i < ours->n_sides; i++)
        if (has_side(theirs, ours->sides[i]) || !was_seen(ours->sides[i], they_saw))
            PUSH(sides, ours->sides[i]);
    for (size_t i = 0; i < theirs->n_sides; i++)
        if (!has_side(ours, theirs->sides[i]) && !was_seen(theirs->sides[i], we_saw))
            PUSH(sides, theirs->sides[i]);
    SORT(sides, latest_first);
    Smd__TenantRecord *merged = record_of_sides(ours->pkey, sides);
    free(sides.items);
    return merged;
}
