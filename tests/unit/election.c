/* The state machine alone, where the order of answers can be chosen. */
#include "tests/support/unit.h"

#include "election/election.h"

enum { OWN = 1, OLD_MASTER, OTHER };

static struct election election;
static millis now;

static void step(struct election_event event)
{
    election_actions actions = {0};

    event.now = event.sent_at = now;
    event.self = (struct election_self){.eligible = true, .has_mirror = true};
    event.good = true;
    election_step(&election, &event, &actions);
    free(actions.items);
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

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, reach_a_claim, clear)
    const struct CMUnitTest tests[] = {
        TEST(a_claim_holds_once_no_other_says_master),
        TEST(a_claim_gives_way_even_to_a_lower_ranked_master),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
