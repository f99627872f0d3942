/* Each fault ends at any later moment, or never. With `any_step` it begins and ends between any two
 * steps, and otherwise only when no member has anything left to do before the next tick. */

#define KILL 0
#define FREEZE 1
#define SPLIT 2
#define NETWORK 3
#define UNPLUG 4
#define MAINTENANCE 5
#define LOSS 6

#define is_time_for_faults (any_step || is_idle)
#define may_begin(kind) (faults_left && has(kinds, kind) && is_time_for_faults)

inline trap(survey_wanted)
{
    EACH_MEMBER(peer) {
        when(role_leads(member[peer].role) && runs(peer), raise(member[peer].survey, survey_wanted))
    }
}

/* Begins the fault, or ends it. */
inline toggle(kind)
{
    calm = 0;
    if
    :: kind == KILL ->
        killed = killed ^ BIT(me);
        frozen = frozen & ~BIT(me);
        stale = stale & ~BIT(me);
        printf("%d: killed = %d\n", me, has(killed, me));
        reset_member();
        when(runs(me), trap(SURVEY_OF_HOSTS); tell_peers();
             EACH_MEMBER(it) { R.met = it != me && is_linked(me, it) })
    :: kind == FREEZE ->
        frozen = frozen ^ BIT(me);
        printf("%d: frozen = %d\n", me, has(frozen, me));
        M.tick = true
    :: kind == SPLIT ->
        split_off = split_off ^ BIT(me);
        printf("%d: split off = %d\n", me, has(split_off, me));
        trap(SURVEY_OF_CABLING)
    :: kind == NETWORK ->
        off_network = off_network ^ BIT(me);
        printf("%d: off the network = %d\n", me, has(off_network, me));
        EACH_MEMBER(it) { R.met = R.met || it != me && is_linked(me, it) };
        tell_peers()
    :: kind == UNPLUG ->
        unplugged = unplugged ^ BIT(me);
        printf("%d: unplugged = %d\n", me, has(unplugged, me));
        trap(SURVEY_OF_CABLING)
    :: kind == MAINTENANCE ->
        in_maintenance = in_maintenance ^ BIT(me);
        printf("%d: in maintenance = %d\n", me, has(in_maintenance, me));
        M.tick = runs(me)
    :: kind == LOSS ->
        lossy = lossy | BIT(me);
        printf("SMPs from %d to %d are lost until the next tick\n", me / 2, me % 2 + (me % 2 >= me / 2))
    fi
}
