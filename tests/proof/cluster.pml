/* Three members on one fabric. docs/proof.md says what this shows, and prove.py runs it.
 *
 * Time passes in ticks. At each, every member that is awake hears its own port and polls the others.
 * Between ticks, the members' further polls, their surveys and the faults come in every order. */

/* Set by prove.py for each search, and constant during it. */
hidden byte faults, kinds, any_step, removed, only_promise;

/* What a search can remove, to show that a promise breaks without it. */
#define THE_FENCE 1
#define THE_DISTRUST 2
#define THE_CLAIM 3
#define THE_CONFIRMATION 4
#define THE_ASKING_OF_THE_SILENT 5
#define THE_FIRMNESS_OF_A_CLAIM 6

bit has_started; /* the cluster has settled once, and faults may begin */
byte faults_left;

c_decl {
    static int parameter(const char *name)
    {
        return getenv(name) ? atoi(getenv(name)) : 0;
    }

    static void note_row(int line)
    {
        static char seen[1024];

        if (!seen[line])
            printf("reached transitions.def:%d\n", line);
        seen[line] = 1;
    }
}

#include "state.pml"
#include "remote_sms.pml"
#include "mirror.pml"
#include "election.pml"
#include "promises.pml"
#include "member.pml"
#include "faults.pml"

#define TICK 7
#define TAKE_EVENTS 8
#define POLL 9
#define SURVEY 10
#define DRAIN 11
#define LOSE_IN_TICK 12

hidden byte step, actor, pass;

#define STEP(guard, kind, who) :: guard -> step = kind; actor = who
#define FAULT(guard, set, kind, who) \
    STEP(has(set, who) && is_time_for_faults, kind, who) \
    STEP(!has(set, who) && may_begin(kind) && guard, kind, who); faults_left--
#define STEPS_OF(who) \
    STEP(has_events(who), TAKE_EVENTS, who) \
    STEP(has_polls(who), POLL, who) \
    STEP(can_survey(who), SURVEY, who) \
    STEP(can_drain(who), DRAIN, who) \
    FAULT(true, killed, KILL, who) \
    FAULT(runs(who), frozen, FREEZE, who) \
    FAULT(!split_off, split_off, SPLIT, who) \
    FAULT(true, off_network, NETWORK, who) \
    FAULT(true, unplugged, UNPLUG, who) \
    FAULT(is_awake(who), in_maintenance, MAINTENANCE, who)
#define LOSSES_IN(direction) \
    STEP(may_begin(LOSS) && !has(lossy, direction) && !is_idle, LOSS, direction); faults_left-- \
    STEP(may_begin(LOSS) && is_idle, LOSE_IN_TICK, direction); faults_left--

#define is_idle (!is_busy(0) && !is_busy(1) && !is_busy(2))

inline pass_time()
{
    printf("tick\n");
    when(calm == CALM_TO_SETTLE, check_settled());
    count_up(calm, CALM_TO_SETTLE);
    when(calm == CALM_TO_SETTLE && !has_started, has_started = true; faults_left = faults);
    lossy = 0;
    when(step == LOSE_IN_TICK, me = actor; toggle(LOSS));
    EACH_MEMBER(me) { when(runs(me), grow_older()) }
}

#define acts (is_awake(me) && (is_tick || me == actor))
#define is_tick (step == TICK || step == LOSE_IN_TICK)

/* A member runs its timers before it answers a poll, so a tick takes two passes. */
inline run_members()
{
    for (pass : 0 .. 1) {
        EACH_MEMBER(me) {
            when(pass == 0 && is_awake(me) || acts && (is_tick || step == TAKE_EVENTS || step == SURVEY), serve(pass == 0))
        };
        EACH_MEMBER(me) {
            if
            :: pass == 0 && acts && (is_tick || step == POLL) ->
                EACH_MEMBER(it) {
                    when(is_due(me, it), poll());
                    when(is_tick && R.handover_tries, send_handover(it))
                }
            :: pass == 1 && M.leader != NOBODY && M.leader != me && is_fed(me, M.leader) ->
                feed();
                M.has_mirror = mirror_is_current
            :: else
            fi
        }
    }
}

active proctype world()
{
    d_step {
        c_code {
            faults = parameter("FAULTS");
            kinds = parameter("KINDS");
            any_step = parameter("ANY_STEP");
            removed = parameter("REMOVED");
            only_promise = parameter("ONLY_PROMISE");
        };
        EACH_MEMBER(me) {
            reset_member();
            EACH_MEMBER(it) { R.met = it != me }
        }
    };
    do
    :: atomic {
        if
        STEP(is_idle, TICK, NOBODY)
        STEPS_OF(0) STEPS_OF(1) STEPS_OF(2)
        LOSSES_IN(0) LOSSES_IN(1) LOSSES_IN(2) LOSSES_IN(3) LOSSES_IN(4) LOSSES_IN(5)
        fi;
        d_step {
            me = actor;
            if
            :: is_tick -> pass_time()
            :: step == TAKE_EVENTS -> printf("%d takes in its events\n", me)
            :: step == POLL -> printf("%d polls\n", me)
            :: step == SURVEY -> printf("%d surveys\n", me); survey_fabric()
            :: step == DRAIN -> printf("%d has drained\n", me); M.drained = true
            :: else -> toggle(step)
            fi;
            run_members();
            skip
        }
    }
    od
}
