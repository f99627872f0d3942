/* What the operator wants of the fabric: partitions, QoS, engines and keys. A policy is immutable
 * and reference-counted: hold a reference to keep reading it across callbacks, or from a worker. */
#pragma once

#include "fabric/qos.h"
#include "fabric/tenants.h"
#include "fabric/vl_map.h"

/* A key is `next` on every member before it becomes `current` on any. While nothing is changing,
 * `next` equals `current`. */
struct key_ring {
    uint64_t previous, current, next;
};

/* Of the keys that were replaced before their change had ended, this many are remembered. */
enum { MOST_DROPPED_KEYS = 3 };

struct dropped_keys {
    uint64_t items[MOST_DROPPED_KEYS];
    size_t count;
};

enum enforcement { ENFORCE_NOTHING, ENFORCE_INBOUND, ENFORCE_OUTBOUND, ENFORCE_BOTH };

struct policy {
    atomic_size_t references;
    uint64_t serial; /* rises with each policy that this member installs */
    /* Left by a split cluster. Only memberships that it also has apply. Holds a reference. */
    const struct policy *other_side;
    /* The policy that was compiled, whose arrays this one shares; NULL in that one itself. */
    const struct policy *base;
    text_list warnings;

    char routing_engine[128];
    guid_list roots; /* from root_guid_file */
    uint64_t subnet_prefix;

    struct partitions partitions; /* the file's; the default partition comes first */
    preset_groups groups;         /* of those */
    grant_list grants;
    VECTOR(const struct partition *) by_name;
    bool default_is_open;          /* every host is a full member of it */
    const struct tenants *tenants; /* may be NULL */
    enum enforcement enforcement;
    uint8_t ipoib_mtu, ipoib_rate; /* for broadcast groups that name none */
    bool has_partition_file;       /* without one, other keys that are found in ports stay there */
    bool allow_both_pkeys;
    bool may_be_stale;  /* nobody has confirmed it, so ports in use keep their keys as they are */
    bool is_incomplete; /* damage has taken part of it, so other ports get no keys either */

    bool qos; /* whether SL2VL and VL arbitration are written */
    unsigned max_vls;
    struct qos_tables qos_tables[QOS_PORT_TYPES];
    struct qos_rules qos_rules;

    struct key_ring m_key, sm_key;
    struct dropped_keys dropped_sm_keys;
    uint64_t sa_key;
    guid_list allowed_sms; /* empty allows any */
    unsigned m_key_protection, m_key_lease_s;
    bool keys_settled; /* every member uses the current keys, so previous ones admit nobody */
};

/* The caller owns one reference, fills it in, and calls policy_finish before sharing it. It starts
 * with the default partition and no members, and with the usual prefix, engine and keys. */
struct policy *policy_new(void);
void policy_finish(struct policy *policy);
/* Both accept NULL. */
const struct policy *policy_ref(const struct policy *policy);
void policy_unref(const struct policy *policy);

/* The same policy, with these tenants in place of any that it had. It copies no partition. The
 * caller owns one reference. */
struct policy *policy_with_tenants(const struct policy *policy, const struct tenants *tenants);

/* Whether anyone has asked for partitions, or may have in a part of the policy that is lost. */
bool policy_partitions_fabric(const struct policy *policy);
/* Whether a key that a port holds is taken from it unless the policy grants it. */
bool policy_governs(const struct policy *policy, uint16_t pkey);

/* One for each partition that the end port is in, in the policy's order; `pkey` is without bit 15.
 * It replaces what `keys` held. The caller frees `items`. */
typedef grant_list port_keys;
void policy_port_keys(const struct policy *policy, const struct topology *topology,
                      const struct port *end, uint64_t master_guid, port_keys *keys);

/* Whether the file puts this member in that partition. `end` is its port, or NULL. */
bool policy_file_grants(const struct policy *policy, uint16_t pkey,
                        const struct partition_member *member, const struct topology *topology,
                        const struct port *end, uint64_t master_guid);

/* The file's partition with that key, or else the one that commands made, or NULL. */
const struct partition *policy_partition(const struct policy *policy, unsigned pkey);
/* Counts the partitions of that name, up to two, and gives the key of one. */
unsigned policy_count_named(const struct policy *policy, const char *name, uint16_t *pkey);
/* Appends to `merged` what the file and commands together make of that key, or of every key. */
void policy_merge_partition(const struct policy *policy, unsigned pkey, struct partitions *merged);
void policy_merge_partitions(const struct policy *policy, struct partitions *merged);
/* Appends the groups that commands gave that partition, or every group of every partition. The
 * caller frees `items`. */
void policy_added_groups(const struct policy *policy, unsigned pkey, preset_groups *groups);
void policy_groups(const struct policy *policy, preset_groups *groups);
bool policy_has_group(const struct policy *policy, const struct group_parameters *group);
/* A warning that the caller frees, if the default partition defeats this one; or NULL. */
char *policy_isolation_warning(const struct policy *policy, const struct partition *partition);

struct path_limits {
    unsigned sl;      /* unless the request names one */
    bool sl_is_fixed; /* a request that names another gets no path */
    unsigned mtu;     /* the highest code; 0 for no limit */
    unsigned mbps;    /* 0 for no limit */
    int life;         /* PacketLifeTime; -1 for the subnet's */
    bool allowed;     /* false if this P_Key may not carry the path: try another that both hold */
};

struct path_limits policy_path_limits(const struct policy *policy, const struct topology *topology,
                                      const struct path_question *question);

/* Whether QoS leaves an engine its bits of the SL, and its VLs. */
bool policy_fits_vls(const struct policy *policy, struct vl_use vl_use, struct error *error);

/* Whether an SM that shows this SM_Key takes part in the election. */
bool policy_accepts_sm(const struct policy *policy, uint64_t port_guid, uint64_t sm_key);
/* Whether an SMP that carries this M_Key is authentic. */
bool policy_accepts_m_key(const struct policy *policy, uint64_t m_key);
