/* The leases of sync/, and what smd/cluster/roles.c makes of them. */

/* election_master_last_active, replica_was_current and roles_mirror_is_current */
#define was_current_when_last_seen \
    (M.vacant -> (M.vacant > LEASE -> M.current_for > 0 : M.current_when_vacated) : \
     (M.master != NOBODY && M.remote[M.master].missed > LOST -> M.remote[M.master].current_when_lost : M.current_for > 0))
#define was_current (was_current_when_last_seen && M.current_when_woken)
#define mirror_is_current \
    (M.master != NOBODY && M.mirror_of == M.master && (was_current || removed == THE_DISTRUST))

#define is_fed(who, by) \
    (member[who].leader == (by) && role_leads(member[by].role) && is_linked(who, by) && is_awake(who) && is_awake(by))
#define is_in_sync(sm) (is_linked(me, sm) && member[sm].mirror_of == me && M.remote[sm].promised)

/* passes_at */
#define holds_barrier(who, sm) (member[who].remote[sm].promised && !is_fed(sm, who))
#define barrier_passes(who) \
    (!any_remote(who, holds_barrier) && !(member[who].expects_stranger && member[who].inherited))

/* replica_follow */
inline follow_replica(new_leader)
{
    if
    :: M.leader != new_leader ->
        M.leader = new_leader;
        EACH_MEMBER(peer) { P.promised = 0 }
    :: else
    fi
}

/* replica_expect */
inline expect_standbys()
{
    EACH_MEMBER(peer) {
        if
        :: P.contact == CONTACT_ANSWERING && peer != M.master ->
            M.expects_stranger = M.expects_stranger || !P.met;
            when(P.met, P.promised = MIRROR_LEASE)
        :: else
        fi
    }
}

inline read_the_fabric_back()
{
    stale = stale & ~BIT(me);
    M.survey = SURVEY_OF_CABLING;
    M.must_survey = true
}

inline take_over()
{
    if
    :: mirror_is_current && from_role != ROLE_DISCOVERING ->
        M.survey = SURVEY_OF_SWITCHES;
        M.must_survey = true
    :: else -> read_the_fabric_back()
    fi;
    follow_replica(me);
    expect_standbys();
    latest_epoch = BIT(me);
    M.mirror_of = me;

    /* Nothing reads these again before they are set. Clearing them spares states. */
    M.master = NOBODY;
    M.vacant = 0;
    M.current_for = 0;
    M.current_when_woken = false;
    M.current_when_vacated = false
}

/* An Ack, the batches or the snapshot that the follower lacks, and the Echo. */
inline feed()
{
    member[M.leader].remote[me].promised = MIRROR_LEASE;
    M.mirror_of = M.leader;
    M.current_for = MIRROR_LEASE;
    M.current_when_woken = true;
    M.current_when_vacated = M.vacant != 0;
    EACH_MEMBER(peer) { P.current_when_lost = P.missed > LOST };
    stale = stale & ~BIT(me) | has(stale, M.leader) << me;
    latest_epoch = latest_epoch & ~BIT(me) | has(latest_epoch, M.leader) << me
}
