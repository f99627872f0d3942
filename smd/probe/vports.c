/* Whether the attributes of virtual ports take their modifiers as fabric/vports.h has it. */
#include "fabric/vports.h"

#include "fabric/pkeys.h"
#include "smd/probe/trial.h"

struct notes {
    uint16_t attribute; /* the one on trial */
    unsigned top, index;
    uint8_t own_keys[BLOCK_SIZE];
};

static struct notes read_notes(const struct trial *trial)
{
    struct notes notes;

    memcpy(&notes, trial->notes, sizeof(notes));
    return notes;
}

static void keep_notes(struct trial *trial, struct notes notes)
{
    memcpy(trial->notes, &notes, sizeof(notes));
}

/* 0 unless the reply describes a function, and not the physical port. */
static uint64_t function_guid(const struct trial *trial, const struct smp_reply *reply)
{
    bool is_port = reply->query->attribute == ATTR_VPORT_INFO;
    uint64_t guid = reply->outcome == SMP_OK
                        ? vport_field64(reply->data, is_port ? VPORT_GUID_AT : VNODE_GUID_AT)
                        : 0;

    return guid == (is_port ? trial->port->guid : trial->node->guid) ? 0 : guid;
}

static void on_lower_half(struct trial *trial, const struct smp_reply *reply)
{
    if (function_guid(trial, reply))
        trial_end(trial, VERDICT_FAILS,
                  "expected %s to take the index in the upper half, but it takes it in the lower",
                  reply->query->attribute == ATTR_VPORT_INFO ? "VPortInfo" : "VNodeInfo");
    else
        trial_end(trial, VERDICT_UNKNOWN, "vport %u shows no GUID of its own in either half",
                  read_notes(trial).index);
}

static void on_upper_half(struct trial *trial, const struct smp_reply *reply)
{
    unsigned index = read_notes(trial).index;

    if (function_guid(trial, reply))
        trial_end(trial, VERDICT_HOLDS, "vport %u has GUID 0x%016jx", index,
                  (uintmax_t)function_guid(trial, reply));
    else
        trial_get(trial, reply->query->attribute, index, on_lower_half);
}

static void on_own_keys(struct trial *trial, const struct smp_reply *reply);

static void on_keys_of_function(struct trial *trial, const struct smp_reply *reply)
{
    if (reply->outcome == SMP_OK)
        trial_end(trial, VERDICT_HOLDS,
                  "index 0 has the port's table, and vport %u starts with 0x%04x",
                  read_notes(trial).index, pkey_in_block(reply->data, 0));
    else
        trial_end(trial, VERDICT_FAILS,
                  "expected modifier 0x%08x to give a table, but it gave none",
                  reply->query->modifier);
}

static void on_keys_of_index0(struct trial *trial, const struct smp_reply *reply)
{
    struct notes notes = read_notes(trial);
    unsigned block = reply->query->modifier;

    if (reply->outcome != SMP_OK || memcmp(reply->data, notes.own_keys, BLOCK_SIZE) != 0)
        trial_end(
            trial, VERDICT_FAILS,
            "expected modifier 0x%08x to give that block of the port's own table, but it gave %s",
            block, reply->outcome == SMP_OK ? "other keys" : "none");
    else if (!block && pkey_capacity(trial->topology, trial->port) > PKEYS_PER_BLOCK)
        trial_get(trial, UMAD_SM_ATTR_PKEY_TABLE, 1, on_own_keys);
    else
        trial_get(trial, ATTR_VPORT_PKEY_TABLE, notes.index << VPORT_INDEX_SHIFT,
                  on_keys_of_function);
}

static void on_own_keys(struct trial *trial, const struct smp_reply *reply)
{
    struct notes notes = read_notes(trial);

    if (trial_ends_without(trial, reply, VERDICT_UNKNOWN))
        return;
    memcpy(notes.own_keys, reply->data, BLOCK_SIZE);
    keep_notes(trial, notes);
    trial_get(trial, ATTR_VPORT_PKEY_TABLE, reply->query->modifier, on_keys_of_index0);
}

static void on_states(struct trial *trial, const struct smp_reply *reply)
{
    struct notes notes = read_notes(trial);
    unsigned block = reply->query->modifier, end = (block + 1) * VPORT_STATES_PER_BLOCK;

    if (trial_ends_without(trial, reply, VERDICT_FAILS))
        return;
    while (notes.index < end && vport_state_in(reply->data, notes.index) <= PORT_DOWN)
        notes.index++;
    keep_notes(trial, notes);
    if (notes.index > notes.top)
        trial_end(trial, VERDICT_UNKNOWN, "none of its functions is up");
    else if (notes.index == end)
        trial_get(trial, ATTR_VPORT_STATE, block + 1, on_states);
    else if (notes.attribute == ATTR_VPORT_PKEY_TABLE)
        trial_get(trial, UMAD_SM_ATTR_PKEY_TABLE, 0, on_own_keys);
    else
        trial_get(trial, notes.attribute, notes.index << VPORT_INDEX_SHIFT, on_upper_half);
}

static void on_summary(struct trial *trial, const struct smp_reply *reply)
{
    struct notes notes = read_notes(trial);

    if (trial_ends_without(trial, reply, VERDICT_FAILS))
        return;
    notes.top = vport_field16(reply->data, VIRTUALIZATION_TOP_AT);
    keep_notes(trial, notes);
    if (notes.top || reply->data[VIRTUALIZATION_FLAGS_AT] & VIRTUALIZATION_ENABLE)
        trial_get(trial, ATTR_VPORT_STATE, 0, on_states);
    else
        trial_end(trial, VERDICT_UNKNOWN,
                  "virtualization is not enabled, and it shows no function");
}

static void try_attribute(struct trial *trial, uint16_t attribute)
{
    keep_notes(trial, (struct notes){attribute, .index = 1});
    trial_get(trial, ATTR_VIRTUALIZATION_INFO, 0, on_summary);
}

void try_vport_info(struct trial *trial)
{
    try_attribute(trial, ATTR_VPORT_INFO);
}

void try_vnode_info(struct trial *trial)
{
    try_attribute(trial, ATTR_VNODE_INFO);
}

void try_vport_pkeys(struct trial *trial)
{
    try_attribute(trial, ATTR_VPORT_PKEY_TABLE);
}
