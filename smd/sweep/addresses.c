/* Assigning LIDs, and booking them. */
#include "smd/state/lid_records.h"
#include "smd/state/records.h"
#include "smd/sweep/vports.h"

enum { MOVES_NAMED = 32 };

static bool was_assigned(const struct pass *pass, const struct port *port)
{
    const struct port *old = pass->before ? subnet_find_end(pass->before, port->guid) : NULL;

    return old && old->lid == port->lid;
}

static void report_moves(struct pass *pass, const struct lid_outcome *outcome)
{
    const struct topology *topology = pass->topology;
    size_t count = 0;

    EACH(move, outcome->moves) {
        if (was_assigned(pass, move->port) || count++ >= MOVES_NAMED)
            continue;
        events_add(pass->parts->events, LEVEL_WARNING, "lid", "%s moves from LID %u to %u: %s%s",
                   port_label(topology, move->port).text, move->from, move->port->lid,
                   move->clashed_with ? "it clashes with "
                                      : "that LID is booked otherwise, or does not fit the LMC",
                   move->clashed_with ? port_label(topology, move->clashed_with).text : "");
    }
    if (count > MOVES_NAMED)
        events_add(pass->parts->events, LEVEL_WARNING, "lid", "%zu more ports move to other LIDs",
                   count - MOVES_NAMED);
}

/* A lost cable moves no LID, so its repair need not wait for the book to be read. */
static bool lids_stand(const struct pass *pass)
{
    return pass->is_urgent && pass->wishes_stand && !pass->has_new_address &&
           !pass_vports(pass)->list.count && !records_exist(pass->parts->replica, RECORD_GIVEN_LID);
}

void addresses_assign(struct pass *pass)
{
    if (lids_stand(pass))
        return;
    lid_book book = lid_records_read(pass->parts->replica);
    struct lid_outcome outcome =
        lids_assign_with_vports(pass->topology, pass_vports(pass), &book, pass->settings.lmc);

    pass->lid_changes = lid_book_changes(&book, pass->topology, pass_vports(pass));
    if (pass->vports) {
        pass->vports->unaddressed = outcome.unaddressed_vports;
        pass->vports->lid_limit = outcome.limit;
    }
    report_moves(pass, &outcome);
    if (outcome.unaddressed && !pass->failures++)
        fail(&pass->first_failure,
             "%zu ports get no LID: the switches forward only LIDs up to %u. Lower lmc",
             outcome.unaddressed, outcome.limit);
    free(outcome.moves.items);
    free(book.items);
}

static void record_change(struct pass *pass, size_t index)
{
    lid_records_put(pass->parts->replica, pass->lid_changes.items[index]);
}

void addresses_book(struct pass *pass)
{
    pass_each(pass, pass->lid_changes.count, record_change, NULL);
}
