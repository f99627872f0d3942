/* The state machine alone, where the order of answers can be chosen. */
#include "tests/support/unit.h"

#include "election/election.h"

enum { OWN = 1, OLD_MASTER, OTHER };

static struct election election;
static millis now;

static bool step(struct election_event event)
{
    election_actions actions = {0};

    event.now = event.sent_at = now;
    event.self = (struct election_self){.eligible = true, .has_mirror = true};
    event.good = true;
    election_step(&election, &event, &actions);
    bool accepted = true;
    EACH(action, actions)
        accepted &= action->kind != ACTION_REFUSE;
    free(actions.items);
    return accepted;
}

static void hear(uint64_t guid, enum sm_state state)
{
    step((struct election_event){EVENT_ANSWER, .guid = guid, .state = state});
}

/* The clock stands still from the master's death on, as it can on a fast fabric. */
static int reach_a_claim(void **state)
{
    election_init(&election, OWN, (struct election_timing){100, 600, 1000}, now = 5000);
    step((struct election_event){.kind = EVENT_OWN_PORT});
    hear(OLD_MASTER, SM_MASTER);
    hear(OTHER, SM_STANDBY);
    step((struct election_event){.kind = EVENT_DISCOVERED});
    now += 50;
    step((struct election_event){EVENT_SM_GONE, .guid = OLD_MASTER});
    assert_int_equal(election_answer(&election), SM_STANDBY);
    hear(OTHER, SM_STANDBY);
    assert_int_equal(election_answer(&election), SM_MASTER);
    assert_false(election_may_write(&election, now));
    return 0;
}

static int clear(void **state)
{
    election_clear(&election);
    return 0;
}

static void a_claim_holds_once_no_other_says_master(void **state)
{
    hear(OTHER, SM_STANDBY);
    assert_true(election_may_write(&election, now));
}

static void a_claim_gives_way_even_to_a_lower_ranked_master(void **state)
{
    hear(OTHER, SM_MASTER);
    assert_int_equal(election.role, ROLE_STANDBY);
    assert_int_equal(election_answer(&election), SM_STANDBY);
}

static const struct row {
    const char *from, *signal, *guard, *to, *effect;
} rows[] = {
#define SIGNAL(name, meaning)
#define TRANSITION(from, signal, guard, to, effect) {#from, #signal, #guard, #to, #effect},
#include "election/transitions.def"
};

static bool same(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

static void no_two_rows_match_at_once(void **state)
{
    for (const struct row *a = rows; a < rows + COUNT_OF(rows); a++)
        for (const struct row *b = rows; b < a; b++)
            if (same(a->from, b->from) && same(a->signal, b->signal) &&
                (same(a->guard, b->guard) || same(a->guard, "ALWAYS") || same(b->guard, "ALWAYS")))
                fail_msg("%s has two rows for %s", a->from, a->signal);
}

static void whoever_sends_handover_has_stepped_down(void **state)
{
    for (const struct row *row = rows; row < rows + COUNT_OF(rows); row++)
        if (same(row->effect, "SEND_HANDOVER"))
            assert_true(same(row->to, "STANDBY") || same(row->to, "NOT_ACTIVE"));
}

/* Returns whether the SMInfo Set is accepted. */
static bool order(enum sm_control control)
{
    return step((struct election_event){EVENT_CONTROL, .guid = OTHER, .state = SM_MASTER,
                                        .control = control});
}

static void a_master_can_disable_a_standby_and_bring_it_back(void **state)
{
    hear(OTHER, SM_MASTER);
    assert_false(order(SM_GO_STANDBY));
    assert_true(order(SM_DISABLE));
    assert_false(order(SM_HANDOVER) || order(SM_DISCOVER) || order(SM_DISABLE));
    assert_int_equal(election.role, ROLE_NOT_ACTIVE);
    assert_true(order(SM_GO_STANDBY));
    assert_int_equal(election.role, ROLE_STANDBY);
    assert_true(order(SM_DISCOVER));
    assert_int_equal(election.role, ROLE_DISCOVERING);
    assert_true(order(SM_HANDOVER) && order(SM_HANDOVER));
    assert_false(order(SM_DISABLE) || order(SM_DISCOVER));
    assert_int_equal(election.role, ROLE_MASTER);
    assert_int_equal(election.cause, CAUSE_HANDED_TO_US);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, reach_a_claim, clear)
    const struct CMUnitTest tests[] = {
        TEST(a_claim_holds_once_no_other_says_master),
        TEST(a_claim_gives_way_even_to_a_lower_ranked_master),
        TEST(a_master_can_disable_a_standby_and_bring_it_back),
        cmocka_unit_test(no_two_rows_match_at_once),
        cmocka_unit_test(whoever_sends_handover_has_stepped_down),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
