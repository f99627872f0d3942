/* election/election.c and election/transitions.c. A decision leaves `raised` and `other`. */

#define SIGNAL(name, meaning) mtype = { SIGNAL_##name };
#define TRANSITION(from, on, guard, to, effect)
#include "election/transitions.def"

#define is_eligible (!has(in_maintenance, me))
#define GUARD_ALWAYS true
#define GUARD_ELIGIBLE is_eligible
#define GUARD_INELIGIBLE (!is_eligible)

#define EFFECT_NONE 0
#define EFFECT_SEND_HANDOVER 1
#define EFFECT_SEND_ACKNOWLEDGE 0 /* its receiver does nothing */
#define EFFECT_RECONFIGURE 2
#define EFFECT_RECONFIGURE_AND_ACKNOWLEDGE EFFECT_RECONFIGURE

/* election_may_write */
#define fence_is_open(who) \
    (state_of(member[who].role) == SM_MASTER && (member[who].lease_age < LEASE || removed == THE_FENCE) && \
     !member[who].confirming && !member[who].contender && !any_remote(who, is_unknown))

#define says(sm, what) (M.remote[sm].contact == CONTACT_ANSWERING && M.remote[sm].state == (what))
#define says_master(sm) says(sm, SM_MASTER)
#define best_that(holds) (holds(0) -> 0 : (holds(1) -> 1 : (holds(2) -> 2 : NOBODY)))

#define is_unwilling(sm) (is_linked(me, sm) && has(in_maintenance, sm))
#define is_ready(sm) (says(sm, SM_STANDBY) && !M.remote[sm].missed && !is_unwilling(sm))
#define is_ready_and_in_sync(sm) (is_ready(sm) && is_in_sync(sm))
#define freshness(who) (member[who].has_mirror || role_leads(member[who].role) -> 2 : has(latest_epoch, who))
#define goes_before_us(sm) \
    (!is_unwilling(sm) && \
     (is_linked(me, sm) && freshness(sm) != freshness(me) -> freshness(sm) > freshness(me) : (sm) < me))

/* A discovery ends here before WAIT_FOR_DISCOVERY does. */
#define is_better_candidate(sm) \
    (M.remote[sm].contact == CONTACT_ANSWERING && \
     ((sm) == M.master && M.vacant <= (says(sm, SM_STANDBY) -> TAKEOVER : SETTLING) || \
      goes_before_us(sm) && \
      (says(sm, SM_DISCOVERING) || says(sm, SM_STANDBY) && M.vacant <= WAIT_FOR_STANDBY * TAKEOVER)))

inline follow(sm)
{
    M.master = sm;
    M.vacant = 0;
    M.current_when_vacated = false
}

inline send_handover(sm)
{
    count_down(M.remote[sm].handover_tries);
    when(delivers(me, sm) && runs(sm), member[sm].remote[me].handover = true);
    when(delivers(me, sm) && delivers(sm, me) && !has(frozen, sm), M.remote[sm].handover_tries = 0)
}

/* enter_role, and roles_change of smd/cluster/roles.c */
inline enter_role()
{
    M.role_age = 0;
    M.has_settled = false;
    M.discovered = false;
    M.claiming = false;
    M.handed_by = NOBODY;
    M.drained = false;
    when(M.role != ROLE_DRAINING, M.successor = NOBODY);
    if
    :: role_leads(M.role) && !role_leads(from_role) -> take_over()
    :: role_leads(M.role) && role_leads(from_role)
    :: else ->
        when(role_leads(from_role), M.contender = false; M.confirming = false; follow_replica(NOBODY));
        M.must_survey = false;
        M.surveyed = false;
        M.survey = (M.role == ROLE_DISCOVERING -> SURVEY_OF_CABLING : 0)
    fi
}

/* Each row of the product's table becomes one option here. */
#define SIGNAL(name, meaning)
#define TRANSITION(from, on, guard, to, effect) \
    :: raised == SIGNAL_##on && M.role == ROLE_##from && GUARD_##guard -> \
        M.role = ROLE_##to; effects = EFFECT_##effect; row = __LINE__
inline transition()
{
    from_role = M.role;
    if
#include "election/transitions.def"
    :: else -> row = 0; effects = EFFECT_NONE
    fi;
    when(row, c_code { note_row(row); }; printf("    %d applies transitions.def:%d\n", me, row));
    when(M.role != from_role, enter_role());
    when(effects & EFFECT_RECONFIGURE, M.contender = false; M.handed_by = NOBODY; read_the_fabric_back());
    if
    :: effects & EFFECT_SEND_HANDOVER ->
        M.master = other;
        M.remote[other].handover_tries = HANDOVER_TRIES;
        send_handover(other)
    :: else
    fi
}

inline decide_at_vacancy()
{
    if
    :: !M.vacant ->
        M.current_when_vacated = was_current;
        M.vacant = 1;
        ask_afresh()
    :: else
    fi;
    if
    :: !is_eligible || M.role == ROLE_NOT_ACTIVE -> M.claiming = false; raised = SIGNAL_ELIGIBILITY
    :: else ->
        if
        :: !all_heard
        :: all_heard && (!M.claiming || removed == THE_FIRMNESS_OF_A_CLAIM) && (is_better_candidate(NEXT(me)) || is_better_candidate(LAST(me))) ->
            M.claiming = false;
            raised = SIGNAL_HIGHER_SM_DETECTED
        :: else ->
            if
            :: M.role == ROLE_STANDBY && !M.has_mirror -> M.claiming = false; raised = SIGNAL_POLLING_TIMEOUT
            :: (M.role != ROLE_STANDBY || M.has_mirror) && M.lease_age < LEASE && !M.returning ->
                when(!M.claiming && removed != THE_CLAIM, ask_everyone());
                M.claiming = !all_heard;
                when(all_heard, raised = (M.role == ROLE_STANDBY -> SIGNAL_TAKEOVER : SIGNAL_DISCOVERY_COMPLETED))
            :: else -> M.claiming = false
            fi
        fi
    fi
}

inline decide_as_candidate()
{
    if
    :: other != NOBODY ->
        M.claiming = false;
        follow(other);
        if
        :: M.role != ROLE_DISCOVERING -> raised = SIGNAL_ELIGIBILITY
        :: M.role == ROLE_DISCOVERING && M.discovered -> raised = SIGNAL_MASTER_DETECTED
        :: else
        fi
    :: other == NOBODY && M.role == ROLE_DISCOVERING && !M.discovered -> M.claiming = false
    :: else -> decide_at_vacancy()
    fi
}

inline decide_on_handover()
{
    best = best_that(is_ready_and_in_sync);
    when(best == NOBODY && !is_eligible, best = best_that(is_ready));
    if
    :: best != NOBODY && (best < me || !is_eligible) ->
        when(M.has_settled,
             M.successor = best; raised = (is_eligible -> SIGNAL_HIGHER_SM_DETECTED : SIGNAL_RESIGN))
    :: else -> raised = SIGNAL_ELIGIBILITY
    fi
}

/* Within a d_step, the first option that can run is the one that does. */
inline decide_as_master()
{
    M.confirming = M.confirming && !all_heard;
    if
    :: M.lease_age >= LEASE -> raised = SIGNAL_LEASE_EXPIRED
    :: other < me -> raised = SIGNAL_HIGHER_MASTER
    :: other != NOBODY -> M.contender = true; raise(member[other].survey, SURVEY_OF_HOSTS * role_leads(member[other].role))
    :: M.contender -> raised = SIGNAL_LOWER_MASTER_LEFT
    :: M.role == ROLE_MASTER -> decide_on_handover()
    :: else
    fi
}

inline decide_as_paused()
{
    if
    :: other != NOBODY -> raised = SIGNAL_MASTER_DETECTED; follow(other)
    :: M.role_age >= SETTLING && M.lease_age < LEASE && all_heard -> raised = SIGNAL_LEASE_RENEWED
    :: else
    fi
}

inline decide()
{
    other = best_that(says_master);
    if
    :: !M.port_good -> M.discovered = false; M.claiming = false; raised = SIGNAL_PORT_DOWN
    :: role_leads(M.role) && M.lease_age >= TAKEOVER -> raised = SIGNAL_LONG_STALL
    :: M.role == ROLE_PAUSED -> decide_as_paused()
    :: role_leads(M.role) -> decide_as_master()
    :: else -> decide_as_candidate()
    fi
}

/* The table has a row for each HANDOVER that this lets through, unless the member is PAUSED. */
inline accept_handover()
{
    R.handover = false;
    if
    :: M.port_good ->
        raised = (M.handed_by == it && !M.confirming -> SIGNAL_HANDOVER_REPEATED : SIGNAL_HANDOVER);
        other = it;
        when(is_eligible && !role_leads(M.role), follow(it); M.current_when_vacated = M.current_for > 0; M.vacant = 1)
    :: else
    fi
}

inline confirm()
{
    when(removed != THE_CONFIRMATION, M.confirming = true; ask_everyone())
}

inline after_handover()
{
    it = other;
    R.reply = 0;
    R.reply_is_old = false;
    mark_answering(SM_STANDBY);
    when(!role_leads(from_role), M.handed_by = it; confirm())
}

#define was_unseen_master(who, sm) (member[who].remote[sm].cut_off && member[who].remote[sm].contact == CONTACT_GONE)

/* The rest of election_step, after the event has been taken in. */
#define AFTER_EVENT 0
#define AFTER_OBSERVING 1
#define AFTER_DISTRUSTING 2
#define AFTER_DECIDING 3
inline finish_step()
{
    for (told : AFTER_EVENT .. AFTER_DECIDING) {
        if
        :: told == AFTER_OBSERVING ->
            give_up_if_silent();
            when(role_leads(M.role) && any_remote(me, was_unseen_master), raised = SIGNAL_OVERWRITTEN);
            when(raised, EACH_MEMBER(it) { R.cut_off = R.cut_off && R.contact != CONTACT_GONE })
        :: told == AFTER_DISTRUSTING -> raised = 0; decide()
        :: told == AFTER_DECIDING ->
            if
            :: raised == SIGNAL_LEASE_RENEWED ->
                raised = (any_remote(me, is_lost) -> SIGNAL_OVERWRITTEN : 0);
                confirm()
            :: else -> raised = 0
            fi
        :: else
        fi;
        if
        :: raised ->
            transition();
            when(row && (raised == SIGNAL_HANDOVER || raised == SIGNAL_HANDOVER_REPEATED), after_handover());
            when(told != AFTER_DISTRUSTING, raised = 0)
        :: else
        fi
    }
}
