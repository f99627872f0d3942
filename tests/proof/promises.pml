/* What is checked. Each assertion's name is how a counterexample is reported. */

#define CALM_TO_SETTLE (6 * TAKEOVER)

hidden byte promise_1_one_master, promise_2_one_writer, promise_4_true_mirror;

#define check(number, holds) when(!only_promise || only_promise == number, assert(holds))

#define can_write(who) (runs(who) && fence_is_open(who) && !member[who].must_survey && !has(unplugged, who))
#define writes_too(who, sm) (can_write(sm) && !is_parted(who, sm))

/* A master always has something to write, and writes it as soon as its fence and its barrier let it.
 * A standby that is being fed has the doubt by then. Any other is left with stale records. */
inline write_if_allowed()
{
    if
    :: can_write(me) && barrier_passes(me) ->
        promise_2_one_writer = !writes_too(me, NEXT(me)) && !writes_too(me, LAST(me));
        check(2, promise_2_one_writer);
        promise_4_true_mirror = !has(stale, me);
        check(4, promise_4_true_mirror);
        EACH_MEMBER(peer) {
            if
            :: peer != me && !has(stale | killed, peer) && !is_fed(peer, me) && !is_parted(me, peer) ->
                printf("    %d writes, and %d is not told\n", me, peer);
                stale = stale | BIT(peer)
            :: else
            fi
        }
    :: else
    fi
}

#define is_candidate(who) (is_awake(who) && !has(unplugged | in_maintenance, who))
#define is_master_here(sm) (is_candidate(sm) && reaches(me, sm) && member[sm].role == ROLE_MASTER)

/* Faults may still be in force. A master hands over only to a member that it has a stream to. */
inline check_settled()
{
    EACH_MEMBER(me) {
        if
        :: is_candidate(me) ->
            best = best_that(is_master_here);
            promise_1_one_master =
                (best == me -> can_write(me) && barrier_passes(me)
                             : best != NOBODY && M.role == ROLE_STANDBY && M.master == best &&
                               (best < me || !is_linked(me, best)));
            check(1, promise_1_one_master)
        :: else
        fi
    }
}
