/* The settings that make up the cluster's policy. A member's own count only when it reloads them,
 * or while the cluster has no policy. */
#pragma once

#include "fabric/lids.h"
#include "fabric/policy.h"
#include "proto/policy.pb-c.h"

/* Each is NULL where it is not set. */
struct qos_settings {
    char *max_vls, *high_limit, *vlarb_high, *vlarb_low, *sl2vl;
};

/* Reads the settings and the files afresh, on any thread. `notes` gains what the operator should
 * know. NULL on failure; release the result with message_free. */
typedef Smd__PolicyFiles *policy_reader(void *context, text_list *notes, struct error *error);

struct policy_settings {
    char *routing_engine, *root_guid_file;
    uint64_t subnet_prefix;

    char *partitions;
    unsigned enforcement;
    bool allow_both_pkeys;
    unsigned ipoib_mtu, ipoib_rate;

    bool qos;
    char *qos_policy;
    unsigned max_vls;
    struct qos_settings qos_any, qos_by_type[QOS_PORT_TYPES];

    uint64_t m_key, sm_key, sa_key;
    unsigned m_key_protection, m_key_lease_s;
    text_list allowed_sms;

    /* These are no settings. The process fills them in, and they may be left zero. */
    bool has_peers, observe;
    lid_book first_lids; /* for a cluster that has booked none */
    policy_reader *read_again;
    void *reader_context;
};

extern const struct setting policy_setting_table[];

/* What the checked settings mean for one type of port. */
struct qos_tables policy_settings_tables(const struct policy_settings *settings,
                                         enum qos_port_type type);
