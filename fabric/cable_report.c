/* The result of a check of the cables, in words and as JSON. */
#include <inttypes.h>

#include "fabric/cable_check.h"

size_t cable_check_count(const struct cable_check *check, enum cable_verdict verdict)
{
    size_t count = 0;

    EACH(fault, check->faults)
        count += fault->verdict == verdict;
    return count;
}

static struct label end_label(const struct planned_end *end)
{
    struct label label = end->device;

    if (end->port)
        snprintf(label.text, sizeof(label.text), "%.80s[%u]", end->device.text, end->port);
    text_make_printable(label.text);
    return label;
}

struct error cable_fault_text(const struct cable_fault *fault)
{
    struct label at = end_label(&fault->at), found = end_label(&fault->found),
                 expected = end_label(&fault->expected);
    struct error text;

    if (fault->verdict == CABLE_WRONG)
        fail(&text, "%s leads to %s, and should lead to %s", at.text, found.text, expected.text);
    else if (fault->verdict == CABLE_MISSING)
        fail(&text, "no link joins %s and %s", at.text, expected.text);
    else
        fail(&text, "%s - %s is not in the plan", at.text, found.text);
    return text;
}

struct error cable_fault_remedy(const struct cable_fault *fault)
{
    struct error text;

    if (fault->verdict == CABLE_EXTRA)
        fail(&text, "Remove the cable, or add it to the plan.");
    else if (!fault->expected.guid)
        fail(&text, "Look for %s: no one node on the fabric has that name.",
             fault->expected.device.text);
    else if (fault->verdict == CABLE_WRONG)
        fail(&text, "Move the plug from %s to %s.", end_label(&fault->found).text,
             end_label(&fault->expected).text);
    else
        fail(&text, "Plug the cable in, or reseat it.");
    return text;
}

static json_t *json_end(const struct planned_end *end)
{
    struct label name = end->device;

    text_make_printable(name.text);
    return json_pack("{ss si so}", "name", name.text, "port", end->port, "node_guid",
                     end->guid ? json_sprintf("0x%016" PRIx64, end->guid) : json_null());
}

static json_t *json_faults(const struct cable_check *check, enum cable_verdict verdict)
{
    json_t *list = json_array();

    EACH(fault, check->faults)
        if (fault->verdict == verdict)
            json_array_append_new(
                list,
                json_pack("{ss ss so so* so*}", "text", cable_fault_text(fault).text, "advice",
                          cable_fault_remedy(fault).text, "at", json_end(&fault->at), "found",
                          verdict == CABLE_MISSING ? NULL : json_end(&fault->found), "expected",
                          verdict == CABLE_EXTRA ? NULL : json_end(&fault->expected)));
    return list;
}

json_t *cable_check_json(const struct cable_check *check)
{
    json_t *notes = json_array();

    EACH(note, check->notes)
        json_array_append_new(notes, json_string(*note));
    return json_pack("{sb sI sI so so so so}", "same",
                     check->correct && !check->faults.count && !check->conflicts, "planned",
                     (json_int_t)check->planned, "correct", (json_int_t)check->correct, "notes",
                     notes, "wrong", json_faults(check, CABLE_WRONG), "missing",
                     json_faults(check, CABLE_MISSING), "extra", json_faults(check, CABLE_EXTRA));
}
