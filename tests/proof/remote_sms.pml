/* election/remote_sms.c */

#define is_unknown(who, sm) (member[who].remote[sm].contact == CONTACT_UNKNOWN)
#define is_unheard(who, sm) (member[who].remote[sm].checks_left || member[who].remote[sm].awaited || is_unknown(who, sm))
#define is_lost(who, sm) (member[who].remote[sm].contact != CONTACT_ANSWERING && member[who].remote[sm].found)
#define all_heard (!any_remote(me, is_unheard))

inline ask_afresh()
{
    EACH_MEMBER(peer) {
        when(P.contact == CONTACT_GONE && P.gone_at, P.checks_left = true);
        P.awaited = P.contact == CONTACT_ANSWERING;
        P.due = P.due || P.awaited || P.checks_left;
        P.reply_is_old = P.reply != 0
    }
}

inline start_asking(ticks)
{
    R.contact = CONTACT_UNKNOWN;
    R.asking = ticks;
    R.checks_left = false;
    R.reply = 0;
    R.reply_is_old = false;
    R.due = true
}

inline mark_answering(new_state)
{
    R.contact = CONTACT_ANSWERING;
    R.state = new_state;
    R.awaited = R.reply_is_old;
    R.found = true;
    R.missed = 0;
    R.asking = 0;
    R.checks_left = false;
    R.gone_at = false;
    R.mute = false;
    R.missed_by_split = false;
    R.parted = false;
    R.cut_off = false;
    R.current_when_lost = false
}

inline give_up(new_contact)
{
    flag = R.contact >= CONTACT_UNKNOWN;
    R.contact = new_contact;
    R.state = 0;
    R.asking = 0;
    R.awaited = false;
    R.just_given_up = new_contact == CONTACT_SILENT;
    when(flag, ask_afresh());
    R.checks_left = false
}

inline ask_everyone()
{
    ask_afresh();
    EACH_MEMBER(it) {
        when(R.contact == CONTACT_SILENT && !R.just_given_up && removed != THE_ASKING_OF_THE_SILENT, start_asking(1))
    }
}

inline on_sighting()
{
    if
    :: R.sighting == UNSEEN ->
        R.gone_at = false;
        R.checks_left = false;
        R.cut_off = false;
        when(R.contact != CONTACT_ANSWERING, give_up(CONTACT_GONE))
    :: R.sighting != UNSEEN && R.contact == CONTACT_GONE -> start_asking(LEASE)
    :: R.sighting == SIGHTED_ANEW && R.contact == CONTACT_SILENT -> start_asking(1)
    :: else
    fi;
    R.sighting = 0
}

inline on_reply()
{
    if
    :: R.reply >= REPLY_STATE -> mark_answering(R.reply - REPLY_STATE)
    :: R.reply == REPLY_GONE ->
        R.gone_at = true;
        give_up(CONTACT_GONE);
        R.due = false
    :: R.reply == REPLY_MUTE && R.contact == CONTACT_GONE -> start_asking(LEASE)
    :: else ->
        R.mute = R.reply == REPLY_MUTE;
        R.checks_left = R.checks_left && R.reply_is_old
    fi;
    R.reply = 0;
    R.reply_is_old = false
}

inline give_up_if_silent()
{
    EACH_MEMBER(it) {
        if
        :: M.awake_age >= LEASE && R.missed && R.contact == CONTACT_UNKNOWN && !R.asking ->
            give_up(CONTACT_SILENT)
        :: M.awake_age >= LEASE && R.missed > TAKEOVER && R.contact == CONTACT_ANSWERING ->
            R.cut_off = R.state == SM_MASTER && !R.mute;
            give_up(CONTACT_SILENT)
        :: else
        fi
    }
}

inline notice_own_stall()
{
    if
    :: M.gap > GAP ->
        M.awake_age = 0;
        M.current_when_woken = M.current_for > 0;
        ask_afresh()
    :: else
    fi;
    M.gap = 0
}
