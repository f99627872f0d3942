/* smd/cluster/: the polls and surveys that feed the election, and the passing of time. */

inline reset_member()
{
    c_code { memset(&now.member[me], 0, sizeof(now.member[me])); };
    M.role = ROLE_DISCOVERING;
    M.master = NOBODY;
    M.successor = NOBODY;
    M.handed_by = NOBODY;
    M.leader = NOBODY;
    M.mirror_of = NOBODY;
    M.lease_age = TAKEOVER;
    M.awake_age = LEASE;
    M.inherited = MIRROR_LEASE;
    M.heartbeat = true
}

/* on_peer: the stream has connected, or says something new. */
inline tell_peers()
{
    EACH_MEMBER(peer) {
        if
        :: peer != me && is_linked(me, peer) ->
            member[peer].remote[me].met = true;
            if
            :: member[peer].remote[me].contact == CONTACT_GONE && reaches(me, peer) ->
                member[peer].remote[me].sighting = SIGHTED
            :: member[peer].remote[me].contact == CONTACT_SILENT -> member[peer].remote[me].due = true
            :: else
            fi
        :: else
        fi
    }
}

#define answer_of(who) (REPLY_STATE + (member[who].claiming -> SM_MASTER : state_of(member[who].role)))

/* The other SM answers at once. The reply waits until this member takes it in. */
inline poll()
{
    R.due = false;
    R.reply =
        (!delivers(me, it) || !delivers(it, me) -> REPLY_MISS :
         (!runs(it) -> REPLY_GONE :
          (!is_awake(it) -> REPLY_MUTE :
           answer_of(it))));
    when(R.reply != REPLY_STATE + R.state && (R.reply >= REPLY_STATE || !R.missed), printf("    %d gets reply %d from %d\n", me, R.reply, it));
    when(R.reply < REPLY_STATE, raise(R.missed, 1); raise(R.missed_by_split, is_split(me, it)))
}

/* Polls that came during a stall are ahead of the own port's answer in the kernel's queue. */
inline answer_waiting_polls()
{
    EACH_MEMBER(peer) {
        if
        :: (member[peer].remote[me].mute || member[peer].remote[me].reply == REPLY_MUTE) &&
           member[peer].remote[me].contact >= CONTACT_UNKNOWN && is_awake(peer) && delivers(me, peer) ->
            member[peer].remote[me].reply = answer_of(me)
        :: else
        fi
    }
}

#define sighting_of(sm) \
    (!reaches(me, sm) -> UNSEEN : \
     (!runs(sm) || M.survey == SURVEY_OF_SWITCHES && M.remote[sm].gone_at -> 0 : \
      (M.survey == SURVEY_OF_CABLING -> SIGHTED_ANEW : SIGHTED)))

/* A standby sees the SMs in the topology that its master publishes. */
inline survey_fabric()
{
    EACH_MEMBER(it) {
        when(it != me, R.sighting = sighting_of(it));
        EACH_MEMBER(peer) {
            when(peer != me && it != me && peer != it && is_fed(peer, me) && reaches(me, peer),
                 member[peer].remote[it].sighting = (R.sighting == SIGHTED_ANEW -> SIGHTED : R.sighting))
        }
    };
    M.survey = 0;
    M.surveyed = true
}

#define has_news_of(who, sm) \
    (member[who].remote[sm].reply || member[who].remote[sm].handover || member[who].remote[sm].sighting)
#define is_due(who, sm) (member[who].remote[sm].due && !member[who].remote[sm].reply && !member[who].remote[sm].handover)

#define has_events(who) (is_awake(who) && (member[who].heartbeat || any_remote(who, has_news_of)))
#define has_polls(who) (is_awake(who) && any_remote(who, is_due))
#define can_survey(who) \
    (is_awake(who) && member[who].survey && member[who].port_good && !has(unplugged, who) && \
     (member[who].role == ROLE_MASTER || member[who].role == ROLE_DISCOVERING))
#define can_drain(who) (is_awake(who) && member[who].role == ROLE_DRAINING && barrier_passes(who))
#define is_busy(who) (has_events(who) || has_polls(who) || can_survey(who) || can_drain(who))

/* Takes in one event, and leaves `flag` false if there is none. With `only_own`, what the fabric has
 * sent stays in the queue. */
inline take_event(only_own)
{
    it = (has_news_of(me, NEXT(me)) -> NEXT(me) : LAST(me));
    took = true;
    if
    :: M.tick -> M.tick = false; notice_own_stall()
    :: M.drained ->
        M.drained = false;
        other = M.successor;
        raised = (says(other, SM_STANDBY) || says(other, SM_DISCOVERING) -> SIGNAL_DRAINED : SIGNAL_SUCCESSOR_LOST)
    :: only_own -> took = false
    :: R.sighting -> on_sighting()
    :: R.reply -> on_reply()
    :: R.handover -> accept_handover()
    :: M.surveyed ->
        M.surveyed = false;
        M.must_survey = M.must_survey && M.survey;
        when(M.role == ROLE_DISCOVERING, M.discovered = true; ask_afresh())
    :: M.heartbeat ->
        M.heartbeat = false;
        answer_waiting_polls();
        when(!M.port_good && M.role == ROLE_DISCOVERING, M.survey = SURVEY_OF_CABLING);
        when(M.has_had_lease && (M.lease_age >= LEASE || !M.port_good), M.returning = SETTLING);
        M.has_had_lease = true;
        M.port_good = !has(unplugged, me);
        M.lease_age = 0
    :: else -> took = false
    fi
}

hidden byte took, presence;
#define presence_now (2 * state_of(M.role) + M.has_mirror)

/* cluster_step, for each event that waits. A sweep's timer may fire before any of them. */
inline serve(only_own)
{
    do
    :: true ->
        write_if_allowed();
        presence = presence_now;
        raised = 0;
        take_event(only_own);
        if
        :: !took -> break
        :: else
        fi;
        M.has_mirror = mirror_is_current;
        finish_step();
        best = best_that(says_master);
        when(!role_leads(M.role) && best != NOBODY, follow_replica(best));
        M.has_mirror = mirror_is_current;
        when(presence != presence_now, tell_peers());
        EACH_MEMBER(it) {
            when((is_split(me, it) || R.missed_by_split) && R.contact < CONTACT_UNKNOWN,
                 R.parted = true; R.missed_by_split = false)
        }
    od
}

inline grow_older()
{
    count_up(M.lease_age, TAKEOVER);
    count_up(M.awake_age, LEASE);
    count_up(M.gap, GAP + 1);
    count_down(M.current_for);
    count_down(M.inherited);
    count_down(M.returning);
    M.has_settled = M.role == ROLE_MASTER;
    M.expects_stranger = M.expects_stranger && M.inherited;
    when(M.vacant, count_up(M.vacant, WAIT_FOR_STANDBY * TAKEOVER + 1));
    when(M.role == ROLE_PAUSED || M.handed_by != NOBODY, count_up(M.role_age, TAKEOVER));
    when(M.role != ROLE_PAUSED && M.role_age == TAKEOVER, M.handed_by = NOBODY; M.role_age = 0);
    EACH_MEMBER(it) {
        count_down(R.promised);
        count_down(R.asking);
        R.just_given_up = false;
        when(R.missed == LOST, R.current_when_lost = M.current_for > 0);
        when(R.missed, count_up(R.missed, TAKEOVER + 2));
        when(R.missed == TAKEOVER + 2 && M.role != ROLE_PAUSED && R.contact != CONTACT_ANSWERING, R.found = false);
        /* A paused master needs answers to polls that it sent after it had settled. */
        when(M.role == ROLE_PAUSED && M.role_age == SETTLING,
             R.awaited = R.contact == CONTACT_ANSWERING; R.reply_is_old = R.reply != 0);
        /* A silent SM is polled seldom, and the light sweep is rare: here, only while all is calm. */
        R.due = R.due || R.contact >= CONTACT_UNKNOWN || R.checks_left || R.contact == CONTACT_SILENT && calm >= TAKEOVER
    };
    when(role_leads(M.role) && calm == TAKEOVER, raise(M.survey, SURVEY_OF_HOSTS));
    M.tick = true;
    M.heartbeat = true
}
