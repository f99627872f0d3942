#include "smd/telemetry/advice.h"

#include <inttypes.h>
#include <stdio.h>

#include "smd/telemetry/findings.h"

/* Below this share of its rate, a link that waits is held up by something beyond it. */
#define FULL_LOAD 0.7

#define END "%s[%u]"
#define END_OF(end) (end)->node.text, (end)->port

static const struct suspect_end *waiting_end(const struct suspect *suspect)
{
    return &suspect->ends[suspect->ends[1].most_waited > suspect->ends[0].most_waited];
}

static void describe_symptom(FILE *out, const struct suspect *suspect, enum symptom symptom)
{
    const struct suspect_end *ends = suspect->ends, *waiting = waiting_end(suspect);
    struct label length = duration_label(0, suspect->episodes[symptom].length);

    switch (symptom) {
    case SYMPTOM_DOWN:
        if (suspect->downs > 1)
            fprintf(out, "went down %u times", suspect->downs);
        else if (suspect->downs)
            fputs("went down", out);
        else
            fprintf(out, "was down for %s", length.text);
        break;
    case SYMPTOM_ERRORS:
        fprintf(out, "counted %" PRIu64 " physical error%s", ends[0].errors + ends[1].errors,
                ends[0].errors + ends[1].errors == 1 ? "" : "s");
        break;
    case SYMPTOM_SLOW:
        fprintf(out, "ran at only %s for %s", suspect->slow_rate.text, length.text);
        break;
    case SYMPTOM_DISCARDS:
        fprintf(out, "discarded %" PRIu64 " packet%s", ends[0].discards + ends[1].discards,
                ends[0].discards + ends[1].discards == 1 ? "" : "s");
        break;
    default:
        fprintf(out, "was congested for %s, with " END " sending at up to %.0f%% of its rate",
                length.text, END_OF(waiting), 100 * waiting->most_load);
    }
}

char *suspect_describe(const struct suspect *suspect)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    fprintf(out, END " - " END "%s ", END_OF(&suspect->ends[0]), END_OF(&suspect->ends[1]),
            suspect->was_on_routes ? "" : ", next to the routes,");
    describe_symptom(out, suspect, suspect->worst);
    for (enum symptom symptom = 0; symptom < SYMPTOMS; symptom++)
        if (symptom != suspect->worst && suspect->episodes[symptom].to) {
            fputs(", and ", out);
            describe_symptom(out, suspect, symptom);
        }
    fputc('.', out);
    fclose(out);
    return text;
}

/* A node names itself, so only a plain name goes into a command that someone may paste. */
static struct label as_argument(const struct suspect_end *end)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
    const char *name = end->node.text;
    struct label label;

    if (strspn(name, plain) == strlen(name) && name[0] != '-')
        snprintf(label.text, sizeof(label.text), "'" END "'", END_OF(end));
    else
        snprintf(label.text, sizeof(label.text), "'0x%016" PRIx64 "[%u]'", end->node_guid,
                 end->port);
    return label;
}

static char *advise_repair(const struct suspect *suspect, const char *repair)
{
    if (suspect->is_down_now)
        return xasprintf("It is down now; %s.", repair);
    if (suspect->leads_to_host)
        return xasprintf("Keep jobs off %s, and %s.", suspect->ends[1].node.text, repair);
    return xasprintf("Take it out of the routes with `smctl drain %s`, and %s.",
                     as_argument(&suspect->ends[0]).text, repair);
}

static char *advise_on_down(const struct suspect *suspect)
{
    if (suspect->leads_to_host)
        return xasprintf("See whether %s restarted or lost its adapter. If it did not, reseat or "
                         "replace the cable.",
                         suspect->ends[1].node.text);
    if (suspect->is_down_now || suspect->downs > 1)
        return advise_repair(suspect, "check both switches, then reseat or replace the cable");
    return xstrdup("It is up again. Unless someone was working on it, replace the cable if it goes "
                   "down once more.");
}

static char *advise_on_congestion(const struct suspect *suspect)
{
    const struct suspect_end *waiting = waiting_end(suspect);
    bool is_full = waiting->most_load >= FULL_LOAD;

    if (suspect->leads_to_host && waiting == &suspect->ends[0])
        return xasprintf(is_full ? "More was sent to %s than its link carries. Spread that traffic "
                                   "over more hosts or rails."
                                 : "%s took data more slowly than its link delivers it. Check its "
                                   "PCIe link and its load.",
                         suspect->ends[1].node.text);
    if (!is_full)
        return xstrdup("It waited without being full, so something further on held it up. Look "
                       "first at any link in this list that was full or faulty.");
    if (suspect->leads_to_host)
        return xstrdup("The host sent as fast as its link allows. Only more rails would help.");
    return xstrdup(suspect->sharers.count
                       ? "It was full, and other jobs used it too. Place jobs on fewer switches, "
                         "with `smctl topology --format slurm`."
                       : "It was full. Place the job on fewer switches, and see whether "
                         "`smctl routing` calls for `smctl reroute`.");
}

char *suspect_advise(const struct suspect *suspect)
{
    if (!suspect_is_likely(suspect) && suspect->worst != SYMPTOM_DOWN &&
        suspect->worst != SYMPTOM_CONGESTED)
        return xasprintf("That is too few to slow a job. Watch it with `smctl history %s`.",
                         as_argument(&suspect->ends[0]).text);
    switch (suspect->worst) {
    case SYMPTOM_DOWN:
        return advise_on_down(suspect);
    case SYMPTOM_ERRORS:
        return advise_repair(suspect, "clean, reseat or replace the cable");
    case SYMPTOM_SLOW:
        return advise_repair(suspect, "reseat or replace the cable, so that the link trains again");
    case SYMPTOM_DISCARDS:
        return xstrdup("Packets waited there until they expired, or did not fit the link. Check "
                       "that the node beyond it was not stalled, and that the MTUs agree.");
    default:
        return advise_on_congestion(suspect);
    }
}
