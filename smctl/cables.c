/* Drains, and plans of the cables. */
#include <strings.h>

#include "base/times.h"
#include "fabric/cable_check.h"
#include "fabric/ibnetdiscover.h"
#include "fabric/plan_names.h"
#include "smctl/table.h"
#include "smctl/times.h"

static void show_check(json_t *check)
{
    static const char *const verdicts[] = {"wrong", "missing", "extra"};
    size_t counts[COUNT_OF(verdicts)], index;
    json_t *fault;

    for (size_t i = 0; i < COUNT_OF(verdicts); i++) {
        counts[i] = json_array_size(json_object_get(check, verdicts[i]));
        json_array_foreach(json_object_get(check, verdicts[i]), index, fault)
            printf("%-9s%s\n%9s%s\n", verdicts[i], text_at(fault, "text"), "",
                   text_at(fault, "advice"));
    }
    print_lines(stdout, "", json_object_get(check, "notes"));
    printf("%lld of %lld cables are as planned: %zu wrong, %zu missing, %zu extra.\n",
           number_at(check, "correct"), number_at(check, "planned"), counts[0], counts[1],
           counts[2]);
}

/* Puts the files, as one plan, in the argument "csv". */
static bool take_plans(const struct invocation *invocation, struct error *error)
{
    struct cable_plan *plan =
        cable_plan_read(invocation->words, (size_t)invocation->word_count, error);

    if (!plan)
        return false;
    char *csv = cable_plan_format(plan);
    json_object_set_new(invocation->options, "csv", json_string(csv));
    free(csv);
    cable_plan_free(plan);
    return true;
}

static json_t *check_saved(const struct invocation *invocation, const char *path)
{
    struct error error;
    struct cable_plan *plan =
        cable_plan_read(invocation->words, (size_t)invocation->word_count, &error);
    struct topology *topology = plan ? ibnetdiscover_read(path, &error) : NULL;
    json_t *result = NULL;

    if (topology) {
        struct cable_check check = cable_check(plan, topology);

        result = cable_check_json(&check);
        (invocation->json ? print_json : show_check)(result);
        cable_check_clear(&check);
    } else {
        complain("%s", error.text);
    }
    topology_free(topology);
    cable_plan_free(plan);
    return result;
}

int run_cables_check(const struct invocation *invocation)
{
    const char *saved = string_at(invocation->options, "topology");
    struct error error;

    if (saved && !invocation->word_count)
        return misused(invocation, "name the plan to check that file against");
    if (!saved && invocation->word_count && !take_plans(invocation, &error))
        return complain("%s", error.text);
    json_t *result =
        saved ? check_saved(invocation, saved) : ask_for_verdict(invocation, show_check);
    bool same = flag_at(result, "same");

    json_decref(result);
    return same ? 0 : EXIT_FAILURE;
}

int run_cables_plan(const struct invocation *invocation)
{
    const char *saved = string_at(invocation->options, "topology");
    struct error error;

    if (!saved)
        return ask_and_show(invocation, show_text);
    if (flag_at(invocation->options, "kept"))
        return misused(invocation, "give --kept or --topology, not both");
    struct topology *topology = ibnetdiscover_read(saved, &error);
    if (!topology)
        return complain("%s", error.text);
    struct cable_plan *plan = cable_plan_from(topology);
    char *csv = cable_plan_format(plan);
    json_t *result = json_pack("{ss}", "text", csv);

    (invocation->json ? print_json : show_text)(result);
    json_decref(result);
    free(csv);
    cable_plan_free(plan);
    topology_free(topology);
    return 0;
}

static void show_kept(json_t *result)
{
    show_check(result);
    puts(flag_at(result, "changed") ? "The cluster keeps this plan."
                                    : "The cluster kept this plan already.");
}

int run_cables_keep(const struct invocation *invocation)
{
    struct error error;

    return take_plans(invocation, &error) ? ask_and_show(invocation, show_kept)
                                          : complain("%s", error.text);
}

void show_plan_dropped(json_t *result)
{
    puts(flag_at(result, "changed") ? "The plan is dropped." : "The cluster kept no plan.");
}

static void show_drained(json_t *result)
{
    printf("%s is drained, and safe to unplug.\n", text_at(result, "name"));
}

/* time_from_text looks back, so an age counts forwards here, and a time of day is the next such. */
static bool read_expiry(const char *text, time_t now, time_t *when)
{
    enum { DAY = 24 * 3600 };
    time_t later;

    if (!time_from_text(text, now, when) || !time_from_text(text, now + 1, &later))
        return false;
    if (later == *when + 1)
        *when = now + (now - *when);
    else if (*when <= now && !time_from_text(text, now + DAY, when))
        return false;
    return true;
}

int run_drain(const struct invocation *invocation)
{
    const char *expires = string_at(invocation->options, "expires");
    time_t when = 0;

    if (expires && strcasecmp(expires, "never") != 0 && !read_expiry(expires, time(NULL), &when))
        return misused(invocation, "--expires takes a length such as 2h or 1d, a time such as "
                                   "18:00 or '2030-01-31 14:00', or never");
    if (expires)
        json_object_set_new(invocation->options, "expires_ms",
                            json_integer((json_int_t)when * 1000));
    return ask_and_show(invocation, show_drained);
}

static void add_time(struct libscols_table *table, json_int_t ms, const char *otherwise)
{
    table_add(table, "%s", ms ? time_label(ms).text : otherwise);
}

void show_drains(json_t *result)
{
    json_t *drains = json_object_get(result, "drains"), *drain;
    size_t index;

    if (!json_array_size(drains)) {
        puts("Nothing is drained.");
        return;
    }
    struct libscols_table *table =
        table_new((const char *[]){"DRAINED", "STATE", "SINCE", "EXPIRES", "BY", "REASON", NULL});
    json_array_foreach(drains, index, drain) {
        table_add(table, "%s%s%s", text_at(drain, "name"), text_at(drain, "peer")[0] ? " - " : "",
                  text_at(drain, "peer"));
        table_add(table, "%s%s", text_at(drain, "state"),
                  flag_at(drain, "overdue") ? ", overdue" : "");
        add_time(table, number_at(drain, "since_ms"), "");
        add_time(table, number_at(drain, "expires_ms"), "never");
        table_add(table, "%s", text_at(drain, "author"));
        table_add(table, "%s", text_at(drain, "reason"));
    }
    table_print(table);
    json_array_foreach(drains, index, drain)
        if (json_object_get(drain, "cables")) {
            printf("\n%s has taken the place of %s.\n", text_at(drain, "name"),
                   text_at(drain, "replaces"));
            show_check(json_object_get(drain, "cables"));
        }
}
