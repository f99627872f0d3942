#include "smd/state/kept_plan.h"

#include "smd/state/records.h"

struct blob *kept_plan_packed(const struct replica *replica)
{
    return (struct blob *)record_packed(replica, record_only(RECORD_CABLE_PLAN));
}

struct cable_plan *kept_plan_open(const struct blob *packed)
{
    Smd__CablePlanRecord *record = record_unpack(RECORD_CABLE_PLAN, packed);
    struct cable_plan *plan = record ? cable_plan_parse(record->csv, &(struct error){0}) : NULL;

    message_free(record);
    return plan;
}

bool kept_plan_is_enforced(const struct replica *replica)
{
    Smd__CablePlanTerms *terms = record_read(replica, record_only(RECORD_CABLE_TERMS));
    bool enforce = terms && terms->enforce;

    message_free(terms);
    return enforce;
}

bool kept_plan_put(struct replica *replica, const char *csv, const Smd__CablePlanTerms *terms)
{
    Smd__CablePlanRecord record = SMD__CABLE_PLAN_RECORD__INIT;

    record.csv = (char *)csv;
    bool changed = record_put(replica, record_only(RECORD_CABLE_PLAN), &record.base) ||
                   kept_plan_is_enforced(replica) != !!terms->enforce;
    if (changed)
        record_put(replica, record_only(RECORD_CABLE_TERMS), &terms->base);
    return changed;
}

bool kept_plan_drop(struct replica *replica)
{
    bool was_kept = kept_plan_packed(replica) != NULL;

    record_delete(replica, record_only(RECORD_CABLE_TERMS));
    record_delete(replica, record_only(RECORD_CABLE_PLAN));
    return was_kept;
}
