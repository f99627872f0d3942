/* The state machine alone, where the order of answers can be chosen. */
#include "tests/support/unit.h"

#include "election/election.h"

enum { OWN = 1, OLD_MASTER, OTHER };

static struct election election;
static millis now;
static bool has_link;

static bool step(struct election_event event)
{
    election_actions actions = {0};

    event.now = event.sent_at = now;
    event.self = (struct election_self){.eligible = true, .has_mirror = true};
    event.good = event.kind != EVENT_OWN_PORT || has_link;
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
    has_link = true;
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

static void hear_standing(uint64_t guid, struct standing standing)
{
    step((struct election_event){EVENT_STANDING, .guid = guid, .standing = standing});
}

static void a_claim_is_not_withdrawn_for_a_candidate_that_may_have_seen_it(void **state)
{
    hear_standing(OTHER, (struct standing){.member = true, .freshness = 1});
    hear(OTHER, SM_DISCOVERING);
    assert_true(election_may_write(&election, now));
}

static void wait_a_poll(void)
{
    now += 100;
    step((struct election_event){.kind = EVENT_OWN_PORT});
}

static void hear_of_a_better_standby(void)
{
    step((struct election_event){EVENT_ANSWER, .guid = OTHER, .state = SM_STANDBY, .priority = 1});
}

static void a_master_hands_over_only_once_the_others_can_have_seen_it_lead(void **state)
{
    hear_of_a_better_standby();
    wait_a_poll();
    assert_int_equal(election.role, ROLE_MASTER);
    wait_a_poll();
    assert_int_equal(election.role, ROLE_DRAINING);
}

/* OTHER would take over without asking a member that it has given up. */
static void a_member_that_comes_back_lets_the_others_take_over_first(void **state)
{
    step((struct election_event){EVENT_SM_UNSEEN, .guid = OLD_MASTER});
    has_link = false;
    wait_a_poll();
    has_link = true;
    wait_a_poll();
    step((struct election_event){.kind = EVENT_DISCOVERED});
    for (int polls = 0; polls < 2; polls++) {
        hear(OTHER, SM_STANDBY);
        assert_int_equal(election_answer(&election), SM_DISCOVERING);
        wait_a_poll();
    }
    hear(OTHER, SM_STANDBY);
    assert_true(election_may_write(&election, now));
}

static void an_sm_that_was_given_up_long_ago_is_asked_before_a_takeover(void **state)
{
    hear(OLD_MASTER, SM_MASTER);
    for (int polls = 0; polls < 20; polls++) {
        wait_a_poll();
        hear(OLD_MASTER, SM_MASTER);
        step((struct election_event){EVENT_MISS, .guid = OTHER});
    }
    assert_int_equal(election_remote_sm(&election, OTHER)->contact, CONTACT_SILENT);
    step((struct election_event){EVENT_SM_GONE, .guid = OLD_MASTER});
    for (int polls = 0; polls < 2; polls++) {
        assert_false(election_may_write(&election, now));
        step((struct election_event){EVENT_MISS, .guid = OTHER});
    }
    assert_true(election_may_write(&election, now));
}

static void of_two_masters_the_better_one_waits_and_then_reads_the_fabric_back(void **state)
{
    hear(OTHER, SM_STANDBY);
    hear(OTHER, SM_MASTER);
    assert_int_equal(election_answer(&election), SM_MASTER);
    assert_false(election_may_write(&election, now));
    hear(OTHER, SM_STANDBY);
    assert_int_equal(election.cause, CAUSE_OTHER_MASTER_LEFT);
    assert_true(election_may_write(&election, now));
}

static void a_better_member_is_handed_the_fabric_only_once_it_is_in_sync(void **state)
{
    hear_standing(OTHER, (struct standing){.member = true});
    hear_of_a_better_standby();
    for (int polls = 0; polls < 5; polls++)
        wait_a_poll();
    assert_int_equal(election.role, ROLE_MASTER);
    hear_standing(OTHER, (struct standing){.member = true, .in_sync = true});
    assert_int_equal(election.role, ROLE_DRAINING);
}

static void newer_state_goes_before_a_better_rank(void **state)
{
    hear(OLD_MASTER, SM_MASTER);
    hear_standing(OTHER, (struct standing){.member = true, .freshness = 1});
    step((struct election_event){EVENT_SM_GONE, .guid = OLD_MASTER});
    hear(OTHER, SM_STANDBY);
    assert_int_equal(election_answer(&election), SM_STANDBY);
    hear_standing(OTHER, (struct standing){.member = true});
    assert_int_equal(election_answer(&election), SM_MASTER);
}

static void a_master_writes_nothing_while_a_new_sm_has_yet_to_answer(void **state)
{
    hear(OTHER, SM_STANDBY);
    step((struct election_event){EVENT_SM_SEEN, .guid = OLD_MASTER});
    assert_false(election_may_write(&election, now));
    hear(OLD_MASTER, SM_DISCOVERING);
    assert_true(election_may_write(&election, now));
}

static void a_master_whose_lease_ran_out_resumes_only_on_fresh_answers(void **state)
{
    hear(OTHER, SM_STANDBY);
    now += election.timing.lease;
    wait_a_poll();
    step((struct election_event){EVENT_SM_UNSEEN, .guid = OLD_MASTER});
    wait_a_poll();
    wait_a_poll();
    assert_int_equal(election_answer(&election), SM_STANDBY);
    hear(OTHER, SM_STANDBY);
    assert_int_equal(election_answer(&election), SM_MASTER);
    assert_false(election_may_write(&election, now));
    hear(OTHER, SM_STANDBY);
    assert_true(election_may_write(&election, now));
}

static void a_paused_master_asks_an_sm_that_it_had_given_up(void **state)
{
    step((struct election_event){EVENT_SM_UNSEEN, .guid = OLD_MASTER});
    for (int polls = 0; polls < 20; polls++) {
        wait_a_poll();
        step((struct election_event){EVENT_MISS, .guid = OTHER});
    }
    assert_true(election_may_write(&election, now));
    now += election.timing.lease;
    for (int polls = 0; polls < 3; polls++)
        wait_a_poll();
    assert_int_equal(election.role, ROLE_MASTER);
    assert_false(election_may_write(&election, now));
    hear(OTHER, SM_STANDBY);
    assert_true(election_may_write(&election, now));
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
    assert_true(order(SM_HANDOVER));
    hear(OTHER, SM_STANDBY);
    step((struct election_event){EVENT_SM_UNSEEN, .guid = OLD_MASTER});
    assert_true(order(SM_HANDOVER));
    assert_false(order(SM_DISABLE) || order(SM_DISCOVER));
    assert_int_equal(election.role, ROLE_MASTER);
    assert_int_equal(election.cause, CAUSE_HANDED_TO_US);
}

static void be_handed_the_fabric(void)
{
    hear(OTHER, SM_MASTER);
    hear(OLD_MASTER, SM_STANDBY);
    now++;
    assert_true(order(SM_HANDOVER));
    assert_int_equal(election_answer(&election), SM_MASTER);
}

static void a_member_that_is_handed_the_fabric_asks_everyone_before_it_writes(void **state)
{
    be_handed_the_fabric();
    hear(OLD_MASTER, SM_STANDBY);
    assert_false(election_may_write(&election, now));
    hear(OTHER, SM_STANDBY);
    assert_true(election_may_write(&election, now));
}

static void an_answer_that_a_handover_overtook_is_ignored(void **state)
{
    be_handed_the_fabric();
    hear(OTHER, SM_MASTER);
    assert_null(election_master(&election));
}

static void a_second_handover_is_no_repeat_until_its_sender_has_answered(void **state)
{
    be_handed_the_fabric();
    assert_true(order(SM_HANDOVER));
    assert_int_equal(election.cause, CAUSE_OTHER_MASTER_LEFT);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, reach_a_claim, clear)
    const struct CMUnitTest tests[] = {
        TEST(a_claim_holds_once_no_other_says_master),
        TEST(a_claim_gives_way_even_to_a_lower_ranked_master),
        TEST(a_claim_is_not_withdrawn_for_a_candidate_that_may_have_seen_it),
        TEST(a_master_hands_over_only_once_the_others_can_have_seen_it_lead),
        TEST(a_member_that_comes_back_lets_the_others_take_over_first),
        TEST(an_sm_that_was_given_up_long_ago_is_asked_before_a_takeover),
        TEST(of_two_masters_the_better_one_waits_and_then_reads_the_fabric_back),
        TEST(a_better_member_is_handed_the_fabric_only_once_it_is_in_sync),
        TEST(newer_state_goes_before_a_better_rank),
        TEST(a_master_writes_nothing_while_a_new_sm_has_yet_to_answer),
        TEST(a_master_whose_lease_ran_out_resumes_only_on_fresh_answers),
        TEST(a_paused_master_asks_an_sm_that_it_had_given_up),
        TEST(a_master_can_disable_a_standby_and_bring_it_back),
        TEST(a_member_that_is_handed_the_fabric_asks_everyone_before_it_writes),
        TEST(an_answer_that_a_handover_overtook_is_ignored),
        TEST(a_second_handover_is_no_repeat_until_its_sender_has_answered),
        cmocka_unit_test(no_two_rows_match_at_once),
        cmocka_unit_test(whoever_sends_handover_has_stepped_down),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
