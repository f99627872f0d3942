/* Finding versions of the policy, and choosing among them. */
#include <inttypes.h>

#include "base/text.h"
#include "smd/policy/internal.h"
#include "smd/policy/keys.h"

struct label policy_version_id(const Smd__PolicyVersion *version)
{
    struct label id;

    snprintf(id.text, sizeof(id.text), "%08" PRIx64, version->id >> 32);
    return id;
}

bool policy_is_in_force(const struct policy_manager *manager, const Smd__PolicyVersion *version)
{
    Smd__PolicyHeads heads = policy_heads(manager->stores.versions);

    for (size_t i = 0; i < heads.n_versions; i++)
        if (heads.versions[i]->id == version->id)
            return true;
    return !heads.n_versions;
}

static bool is_called(const Smd__PolicyVersion *version, const char *name)
{
    uint64_t number;

    return strcasecmp(name, policy_version_id(version).text) == 0 ||
           (text_to_number(name, &number) && number == version->number);
}

static const Smd__PolicyVersion *find_named(policy_history history, const char *name,
                                            struct policy_answer *answer)
{
    const Smd__PolicyVersion *found = NULL;
    size_t count = 0;

    EACH(version, history)
        if (is_called(*version, name)) {
            found = *version;
            count++;
        }
    if (count > 1)
        policy_refuse(answer, POLICY_INVALID, "%zu versions have that number; give an ID", count);
    else if (!count)
        policy_refuse(answer, POLICY_NOT_FOUND, "version '%.20s' is not in `smctl policy history`",
                      name);
    return count == 1 ? found : NULL;
}

/* Some versions differ from their parents only in the tenants that are inlined in them. */
static const Smd__PolicyVersion *
find_previous(policy_history history, const Smd__PolicyVersion *head, struct policy_answer *answer)
{
    const Smd__PolicyVersion *nearest = NULL;

    for (size_t i = 0; i < head->n_ancestors; i++)
        EACH(version, history) {
            if ((*version)->id != head->ancestors[i])
                continue;
            if (!policy_versions_agree(*version, head))
                return *version;
            nearest = nearest ? nearest : *version;
        }
    if (!nearest)
        policy_refuse(answer, POLICY_NOT_FOUND, "no earlier version is on record");
    return nearest;
}

const Smd__PolicyVersion *policy_history_find(policy_history history,
                                              const Smd__PolicyVersion *head, const char *name,
                                              bool previous, struct policy_answer *answer)
{
    if (name)
        return find_named(history, name, answer);
    return previous ? find_previous(history, head, answer) : head;
}

Smd__PolicyVersion *policy_find_version(const struct policy_manager *manager, const char *name,
                                        bool previous, struct policy_answer *answer)
{
    const Smd__PolicyVersion *head = policy_head(manager->stores.versions);

    if (!name && !previous)
        return message_copy(&head->base);
    policy_history history = policy_history_read(manager->stores.versions);
    const Smd__PolicyVersion *found = policy_history_find(history, head, name, previous, answer);
    Smd__PolicyVersion *copy = found ? message_copy(&found->base) : NULL;
    policy_history_clear(&history);
    return copy;
}

static bool prepare_rollback(struct policy_change *change)
{
    Smd__PolicyVersion *version =
        policy_find_version(change->manager, change->text, true, &change->answer);

    if (!version)
        return false;
    const Smd__PolicyVersion *head = policy_head(change->manager->stores.versions);
    Smd__SettingValues *settings = setting_values_roll_back(head->settings, version->settings);
    message_free(version->settings);
    version->settings = settings;
    keys_keep(version, head);
    change_propose(change, version, "roll back to version %" PRIu64, version->number);
    message_free(version);
    return true;
}

void policy_roll_back(struct policy_manager *manager, const char *name,
                      struct policy_request request)
{
    static const struct change_kind kind = {prepare_rollback, .by_operator = true};

    change_submit(manager, (struct policy_change){&kind, request, name});
}

static bool propose_choice(struct policy_change *change, Smd__PolicyVersion *version)
{
    if (!policy_is_in_force(change->manager, version))
        return policy_refuse(&change->answer, POLICY_INVALID,
                             "that version is not in force; roll back to it instead");
    if (!change->text && change->keys && keys_are_waiting(version)) {
        keys_use_next(version);
        return change_propose(change, version, "start using the new keys");
    }
    keys_keep_all_sides(version, policy_heads(change->manager->stores.versions));
    return change_propose(change, version, "choose version %" PRIu64, version->number);
}

static bool prepare_confirmation(struct policy_change *change)
{
    if (!change->text && policy_heads(change->manager->stores.versions).n_versions > 1)
        return policy_refuse(&change->answer, POLICY_INVALID,
                             "a split has left conflicting policies; give the ID of one, from "
                             "`smctl policy history`");
    Smd__PolicyVersion *version =
        policy_find_version(change->manager, change->text, false, &change->answer);
    bool good = version && propose_choice(change, version);
    message_free(version);
    return good;
}

static void accept_contested(const struct policy_change *change, const struct tenants *before,
                             struct tenants *after)
{
    EACH_TENANT_KEY(pkey, before)
        if (tenants_at(before, pkey)->contested) {
            struct tenant tenant = tenant_copy(tenants_at(before, pkey));

            tenant.contested = false;
            tenants_put(after, tenant);
        }
}

void policy_confirm(struct policy_manager *manager, const char *name, bool keys,
                    struct policy_request request)
{
    static const struct change_kind kind = {prepare_confirmation, .by_operator = true,
                                            .settles = true, .edit_tenants = accept_contested};

    change_submit(manager, (struct policy_change){&kind, request, name, .keys = keys});
}

static bool prepare_engine(struct policy_change *change)
{
    Smd__PolicyVersion draft = *policy_head(change->manager->stores.versions);

    if (strcmp(change->text, policy_current(change->manager->parts.policy)->routing_engine) != 0)
        draft.engine = (char *)change->text;
    return change_propose(change, &draft, "route by %s", change->text);
}

void policy_set_engine(struct policy_manager *manager, const char *chain,
                       struct policy_request request)
{
    static const struct change_kind kind = {prepare_engine};

    change_submit(manager, (struct policy_change){&kind, request, chain});
}
