#include "smd/policy/in_force.h"

#include "smd/policy/internal.h"
#include "smd/state/records.h"

static void tell_parts(const struct policy_manager *manager)
{
    manager->parts.settings_changed(manager->parts.context);
}

void in_force_follow(struct policy_manager *manager)
{
    const Smd__PolicyVersion *head = policy_head(manager->stores.versions);
    struct settings_state *state = &manager->settings;

    if (!head->number || head->id == state->followed)
        return;
    state->followed = head->id;
    text_list_clear(&state->unusable);
    if (setting_values_apply(head->settings, manager->parts.in_force, &state->own,
                             &state->unusable))
        tell_parts(manager);
}

void in_force_note_own(struct policy_manager *manager, const struct settings *own)
{
    settings_clear(&manager->settings.own);
    settings_copy(&manager->settings.own, own);
    if (manager->settings.unusable.count) {
        manager->settings.followed = 0;
        in_force_follow(manager);
    }
}

static uint64_t digest_of(const struct settings *own)
{
    Smd__SettingValues *values = setting_values_of(own);
    uint64_t digest = 0;

    EACH_VALUE(value, values)
        digest += (*value)->is_default ? 0 : (*value)->digest + 1;
    message_free(values);
    return digest;
}

static void remember(struct policy_manager *manager, const struct settings *own)
{
    Smd__PolicyFilesSeen seen = SMD__POLICY_FILES_SEEN__INIT;

    seen.digest = digest_of(own);
    record_put(manager->parts.replica, record_only(RECORD_SETTINGS_SEEN), &seen.base);
    manager->settings.are_edited = false;
}

void in_force_reloaded(struct policy_manager *manager, const struct settings *own)
{
    bool changed = false;

    EACH_SETTING(setting)
        if (setting->owner == OF_MEMBER && setting->applies == LIVE &&
            !setting_is_same(manager->parts.in_force, own, setting)) {
            setting_copy(manager->parts.in_force, own, setting);
            changed = true;
        }
    remember(manager, own);
    manager->settings.tables_offered = own->lfts_file.digest;
    if (changed)
        tell_parts(manager);
}

/* A lone member has nobody whose settings could be newer, so an edit while it was down applies. */
void in_force_start(struct policy_manager *manager)
{
    const struct settings *own = manager->parts.settings;
    Smd__PolicyFilesSeen *seen =
        record_read(manager->parts.replica, record_only(RECORD_SETTINGS_SEEN));

    settings_copy(&manager->settings.own, own);
    manager->settings.tables_offered = own->lfts_file.digest;
    manager->settings.are_edited = !own->has_peers &&
                                   policy_head(manager->stores.versions)->number &&
                                   (!seen || seen->digest != digest_of(own));
    message_free(seen);
}

void in_force_stop(struct policy_manager *manager)
{
    settings_clear(&manager->settings.own);
    text_list_clear(&manager->settings.unusable);
}

/* A master of release 0.1 does not say what its settings are, but the mirror shows its LMC. */
static void keep_lmc(struct policy_manager *manager)
{
    const struct subnet *subnet = state_subnet(manager->parts.state);

    if (!subnet)
        return;
    EACH_PORT(port, subnet->topology)
        if (port_is_end(port) && port->number && port->lid) {
            manager->parts.in_force->lmc = port->lmc;
            return;
        }
}

void in_force_take_over(struct policy_manager *manager)
{
    const Smd__PolicyVersion *head = policy_head(manager->stores.versions);

    if (!state_has_mirror(manager->parts.state))
        return;
    manager->settings.are_edited = false;
    if (!head->number || !setting_value_named(head->settings, "lmc"))
        keep_lmc(manager);
}

/* Takes over `values`. */
static void commit(struct policy_manager *manager, Smd__SettingValues *values, const char *summary)
{
    Smd__PolicyVersion draft = *policy_head(manager->stores.versions);

    draft.settings = values;
    policy_manager_commit(manager, &draft, summary);
    message_free(values);
}

void in_force_commit_first(struct policy_manager *manager)
{
    remember(manager, manager->parts.settings);
    commit(manager, setting_values_unasked(manager->parts.in_force), "the first master's files");
}

static void apply_edited(struct policy_manager *manager)
{
    const Smd__SettingValues *now = policy_head(manager->stores.versions)->settings;
    Smd__SettingValues *own = setting_values_of(manager->parts.settings);

    if (!setting_values_agree(now, own))
        commit(manager, setting_values_merge(now, own), "the settings, edited before a restart");
    remember(manager, manager->parts.settings);
    message_free(own);
}

void in_force_complete(struct policy_manager *manager)
{
    if (manager->settings.are_edited)
        apply_edited(manager);
    const Smd__PolicyVersion *head = policy_head(manager->stores.versions);
    if (head->id == manager->settings.completed)
        return;
    manager->settings.completed = head->id;
    Smd__SettingValues *own = setting_values_unasked(manager->parts.in_force);
    if (!setting_values_cover(head->settings, own))
        commit(manager, setting_values_merge(own, head->settings),
               "make the master's settings the cluster's");
    message_free(own);
}
