/* Steps that hold the cluster to its promises. The fabric is judged by reading it from outside. */
#include <inttypes.h>

#include "smctl/command.h"
#include "smctl/drill/play.h"

enum { PATIENCE_MS = 60000, PATIENCE_MS_EACH_NODE = 20, POLL_MS = 5 };

static uint64_t deadline(const struct play *play)
{
    return now_ms() + PATIENCE_MS + PATIENCE_MS_EACH_NODE * play->lab->cast.topology->nodes.count;
}

static struct label guid_text(const struct lab_member *member)
{
    struct label label;

    snprintf(label.text, sizeof(label.text), "0x%016" PRIx64, member->port->guid);
    return label;
}

static bool can_answer(struct lab_member *member)
{
    return process_is_running(&member->pid) && !member->frozen;
}

/* The caller owns the status, which is NULL unless that member says that it leads a converged
 * fabric. */
static json_t *claim_of(struct play *play, struct lab_member *member, struct error *why)
{
    json_t *status = member->is_opensm ? json_object() : lab_status(play->lab, member, why);

    if (member->is_opensm || !status ||
        (strcmp(text_at(status, "master"), member->name) == 0 && flag_at(status, "converged")))
        return status;
    fail(why, "%s says that the master is '%s', and that the fabric has%s converged", member->name,
         text_at(status, "master"), flag_at(status, "converged") ? "" : " not");
    json_decref(status);
    return NULL;
}

static json_t *probe_from(struct play *play, const struct lab_member *member, struct error *why)
{
    struct launch launch = lab_launch_on(play->lab, member->port, NULL);
    char *output;

    words_add(&launch.command, "%s", play->lab->smctl);
    words_add(&launch.command, "drill-probe");
    lab_run(play->lab, &launch, &output);
    /* The libraries' warnings come first. */
    const char *start = strstr(output, "{\n");
    json_t *seen = start ? json_loads(start, JSON_DISABLE_EOF_CHECK, NULL) : NULL;
    if (!seen)
        fail(why, "the fabric cannot be read: %s", output);
    free(output);
    return seen;
}

static bool is_sound(json_t *seen, const struct lab_member *master, struct error *why)
{
    json_t *masters = json_object_get(seen, "masters");
    json_t *fault = json_array_get(json_object_get(seen, "faults"), 0);

    if (json_array_size(masters) != 1 ||
        strcmp(json_string_value(json_array_get(masters, 0)), guid_text(master).text) != 0)
        return fail(why, "%zu SMs say that they are master, and %s alone should",
                    json_array_size(masters), master->name);
    return !fault || fail(why, "%s", json_string_value(fault));
}

static bool says_standby(struct play *play, const struct lab_member *asked,
                         const struct lab_member *other, bool in_sync, struct error *why)
{
    json_t *status = lab_status(play->lab, asked, why), *sm;
    bool good = fail(why, "%s is not a standby%s", other->name, in_sync ? " in sync" : "");
    size_t index;

    json_array_foreach(json_object_get(status, "members"), index, sm)
        good |= strcmp(text_at(sm, "guid"), guid_text(other).text) == 0 &&
                (!in_sync || flag_at(sm, "in_sync")) &&
                (strcmp(text_at(sm, "state"), "standby") == 0 ||
                 strcmp(text_at(sm, "state"), "not-active") == 0);
    json_decref(status);
    return good;
}

/* The master counts a standby as in sync a moment before that one knows it, so both are asked. */
static bool others_follow(struct play *play, const struct lab_member *master, json_t *seen,
                          struct error *why)
{
    for (struct lab_member *other = play->lab->members; other < play->lab->members + MEMBERS;
         other++) {
        if (other == master || !can_answer(other) || other->is_opensm ||
            !json_object_get(json_object_get(seen, "lids"), guid_text(other).text))
            continue;
        bool can_sync = !master->is_opensm && !master->isolated && !other->isolated;
        if (!says_standby(play, other, other, can_sync, why) ||
            (can_sync && !says_standby(play, master, other, true, why)))
            return false;
    }
    return true;
}

static bool accept_check(struct play *play, const struct lab_member *master, json_t *seen,
                         uint64_t served_at, struct error *error)
{
    json_t *lids = json_object_get(seen, "lids"), *lid;
    const char *guid;
    size_t moved = 0;

    if (!play->lids)
        play->lids = json_object();
    json_object_foreach(lids, guid, lid)
        moved += json_object_get(play->lids, guid) &&
                 !json_equal(json_object_get(play->lids, guid), lid);
    json_object_update(play->lids, lids);
    json_decref(play->seen_earlier);
    play->seen_earlier = play->seen;
    play->seen = json_incref(seen);
    play->unchecked = false;
    play_say(play, "%s is master after %.3f s; %zu ports checked, %zu LIDs moved", master->name,
             (double)(served_at - play->acted_at) / 1000, json_object_size(lids), moved);
    return !moved || play->lids_may_move || fail(error, "%zu LIDs moved", moved);
}

/* Returns what the probe saw, if all is well under this master. `served_at` is when that began. */
static json_t *check_under(struct play *play, struct lab_member *master, uint64_t *served_at,
                           struct error *why)
{
    json_t *claim = claim_of(play, master, why);

    *served_at = !claim ? 0 : *served_at ? *served_at : now_ms();
    json_t *seen = claim ? probe_from(play, master, why) : NULL;
    if (seen && !is_sound(seen, master, why))
        *served_at = 0;
    if (seen && *served_at && others_follow(play, master, seen, why)) {
        json_object_set(seen, "election", json_object_get(claim, "election"));
    } else {
        json_decref(seen);
        seen = NULL;
    }
    json_decref(claim);
    return seen;
}

bool step_settle(struct play *play, char **words, struct error *error)
{
    struct lab_member *members = play->lab->members;
    struct lab_member *wanted = words[0] ? play_member(play, words[0], error) : NULL;
    uint64_t served_at[MEMBERS] = {0};

    if (words[0] && !wanted)
        return false;
    for (uint64_t end = deadline(play); now_ms() < end && pause_ms(POLL_MS);) {
        for (int i = 0; i < MEMBERS; i++)
            if (members[i].pid && !process_is_running(&members[i].pid))
                return fail(error, "%s has ended by itself", members[i].name);
        bool any = false;
        for (int i = 0; i < MEMBERS; i++) {
            if (!can_answer(&members[i]) || (wanted && wanted != &members[i]))
                continue;
            any = true;
            json_t *seen = check_under(play, &members[i], &served_at[i], error);
            if (seen) {
                bool good = accept_check(play, &members[i], seen, served_at[i], error);

                json_decref(seen);
                return good;
            }
        }
        if (!any)
            return fail(error, "%s",
                        wanted ? "that member is not running" : "no member is running");
    }
    return fail_within(error, "the fabric did not settle");
}

static bool is_unchanged(struct play *play, const char *key, const char *otherwise,
                         struct error *error)
{
    if (!play->seen_earlier || play->unchecked)
        return fail(error, "this compares two settles, and must follow the second");
    return json_equal(json_object_get(play->seen, key), json_object_get(play->seen_earlier, key)) ||
           fail(error, "%s", otherwise);
}

bool step_same_tables(struct play *play, char **words, struct error *error)
{
    return is_unchanged(play, "tables", "the forwarding tables have changed", error);
}

bool step_no_election(struct play *play, char **words, struct error *error)
{
    return is_unchanged(play, "election", "there has been an election", error);
}

typedef char *text_source(struct play *play, const struct lab_member *member);

static char *status_text(struct play *play, const struct lab_member *member)
{
    json_t *status = lab_status(play->lab, member, &(struct error){""});
    char *text = status ? json_dumps(status, 0) : xstrdup("");

    json_decref(status);
    return text;
}

static char *log_text(struct play *play, const struct lab_member *member)
{
    char name[16];

    snprintf(name, sizeof(name), "%s.log", member->name);
    return lab_read(play->lab, name);
}

static bool await_text(struct play *play, text_source *source, char **words, struct error *error)
{
    const struct lab_member *member = play_member(play, words[0], error);
    char *wanted = words_join(words + 1);
    bool found = false;

    for (uint64_t end = deadline(play); member && !found && now_ms() < end && pause_ms(POLL_MS);) {
        char *text = source(play, member);

        found = strstr(text, wanted) || fail(error, "%s does not say '%s'", member->name, wanted);
        free(text);
    }
    free(wanted);
    return found;
}

bool step_status_has(struct play *play, char **words, struct error *error)
{
    return await_text(play, status_text, words, error);
}

bool step_log_has(struct play *play, char **words, struct error *error)
{
    return await_text(play, log_text, words, error);
}

bool step_output_has(struct play *play, char **words, struct error *error)
{
    char *wanted = words_join(words);
    bool found = (play->output && strstr(play->output, wanted)) ||
                 fail(error, "the last command did not print '%s'", wanted);

    free(wanted);
    return found;
}
