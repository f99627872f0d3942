/* What the parts of SA share. Private to sa/. */
#pragma once

#include "smd/sa/query.h"
#include "smd/sa/queue.h"

/* statistics.c */
struct sa_refusals {
    struct guid_map told; /* by a hash of the message */
    millis burst_began;
    unsigned in_burst;
    VECTOR(struct sa_refusal) latest;
};

/* reports.c */
struct sa_reports {
    struct sa_notice *notices; /* not yet matched with subscribers, oldest first */
    size_t notice_count;
    struct sa_report *unsent, *sent; /* `sent` by deadline */
    size_t unsent_count, in_flight;
    uint64_t last_number; /* of a notice or a Report */
    struct timer timer;
};

/* upkeep.c */
struct sa_upkeep {
    struct timer tick, replan;
    bool review_due, mlids_overflow;
    struct guid_map absences; /* since when, in seconds, by port GUID */
    millis empty_groups_end;  /* when groups that nobody has rejoined go */
};

struct sa {
    struct sa_parts parts;
    bool serving;
    struct sa_view *view; /* NULL until it is next needed */
    struct sa_queue requests, wide_requests;
    struct timer work;
    struct sa_job *job;      /* the wide request that a worker has */
    struct held_reply *held; /* waiting for the standbys, oldest first */
    millis last_progress;
    uint64_t counts[SA_COUNTERS];
    uint64_t last_assigned_mgid;
    struct sa_refusals refusals;
    struct sa_reports reports;
    struct sa_upkeep upkeep;
};

/* sa.c */
/* NULL without a subnet. Borrowed until the subnet or the policy changes. */
struct sa_view *sa_view(struct sa *sa);

/* requester.c */
/* The end port, physical or virtual, that sent from this address; NULL if it is not known. */
const struct port *sa_find_requester(struct sa *sa, const struct subnet *subnet,
                                     const ib_mad_addr_t *address);
/* Which line of a queue it waits in. */
uint16_t sa_line_of(const struct subnet *subnet, const struct port *requester,
                    const ib_mad_addr_t *address);

/* look_ahead.c */
enum { SA_LOOK_AHEAD = 16 };
/* Starts to load what that many of the next requests will read. */
void sa_look_ahead(const struct sa_view *view, const struct sa_queue *queue);

/* answer.c */
/* Sets up everything but the reply. False if the requester is no longer known. */
bool sa_query_start(struct sa_query *query, struct sa *sa, const struct sa_request *request);
bool sa_query_is_wide(const struct sa_query *query);
/* Leaves the whole MAD in `query->reply`, and returns its size. */
size_t sa_query_answer(struct sa_query *query);

/* The attributes, each in the file for its subject. */
extern const struct sa_attribute sa_path_record, sa_multipath_record, sa_member_record,
    sa_service_record, sa_guid_record, sa_inform_info, sa_inform_record, sa_node_record,
    sa_port_record, sa_switch_record, sa_link_record, sa_manager_record, sa_lft_record;

/* tables.c. The attribute of a row of device_tables.def, or NULL. Call it on the loop. */
const struct sa_attribute *sa_table_record(unsigned id);

/* nodes.c */
typedef void sa_end_visitor(struct sa_query *query, const struct sa_filter *filter,
                            const struct port *end);
/* For records whose first component is a LID: visits the end port with that LID, or else every
 * one, as far as the requester may see them. */
unsigned sa_each_end(struct sa_query *query, uint64_t ignored, sa_end_visitor *visit);
bool sa_names_no_lid(const struct sa_query *query);

/* statistics.c */
/* Says "refused PORT's " and the rest, unless that has been said before. Returns `status`. */
unsigned sa_refuse(const struct sa_query *query, unsigned status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* subscriptions.c */
enum { NOTICE_SIZE = 80 };

/* Something that happened, and the port or group that it happened to. */
struct sa_notice {
    struct sa_notice *prev, *next;
    uint64_t number;
    uint8_t bytes[NOTICE_SIZE];
    struct gid subject;
    uint16_t subject_lid;
    pkey_list pkeys; /* the subject's, which decide who may hear */
};

bool sa_subscription_wants(const struct subscription *subscription, const struct sa_notice *notice);

/* reports.c */
void sa_reports_init(struct sa *sa);
/* Takes up what the last master left in the records. Dropping leaves it there, for the next. */
void sa_reports_resume(struct sa *sa);
void sa_reports_drop(struct sa *sa);
void sa_reports_on_response(struct sa *sa, const struct mad *mad);
void sa_announce_group(struct sa *sa, const struct group *group, bool created);
/* `guid` is the port's own, or an alias. */
void sa_announce_port(struct sa *sa, const struct subnet *subnet, const struct port *port,
                      uint64_t guid, bool in_service);
void sa_announce_changes(struct sa *sa, const struct subnet *before, const struct subnet *after);

/* upkeep.c */
void sa_upkeep_init(struct sa *sa);
void sa_upkeep_start(struct sa *sa);
void sa_upkeep_stop(struct sa *sa);
/* Makes the preconfigured groups those of the policy. */
void sa_upkeep_presets(struct sa *sa, const struct policy *before, const struct policy *after);
