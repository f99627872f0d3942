#include "smd/control/peer.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <sys/socket.h>
#include <unistd.h>

/* A group's entry holds the names of all its members. */
enum { ENTRY_SIZE = 1 << 20 };

struct lookup {
    const struct accounts *accounts;
    struct ucred peer;
    VECTOR(gid_t) gids;
    text_list groups; /* those that have a role, and then those of them that the peer is in */
    struct caller caller;
    bool has_failed;
    peer_identified *done;
    void *context;
};

/* Some libraries give ENOENT, and not 0, for a name that nobody has. */
static void note_status(struct lookup *lookup, int status)
{
    lookup->has_failed |= status && status != ENOENT;
}

static bool is_in_group(struct lookup *lookup, const char *name, char *room)
{
    struct group entry, *found;

    note_status(lookup, getgrnam_r(name, &entry, room, ENTRY_SIZE, &found));
    EACH(gid, lookup->gids)
        if (found && found->gr_gid == *gid)
            return true;
    return false;
}

static void look_up(void *context)
{
    struct lookup *lookup = context;
    char *room = xcalloc(1, ENTRY_SIZE);
    struct passwd entry, *found;
    size_t kept = 0;

    note_status(lookup, getpwuid_r(lookup->peer.uid, &entry, room, ENTRY_SIZE, &found));
    if (found)
        text_copy(lookup->caller.person, sizeof(lookup->caller.person), found->pw_name);
    else
        snprintf(lookup->caller.person, sizeof(lookup->caller.person), "uid %u", lookup->peer.uid);
    EACH(group, lookup->groups)
        if (is_in_group(lookup, *group + strlen("%"), room))
            lookup->groups.items[kept++] = *group;
        else
            free(*group);
    lookup->groups.count = kept;
    free(room);
}

/* smd's own user could edit the store. After a failed lookup nobody else has a role, since the one
 * for unknown logins may be higher than theirs. */
static void on_looked_up(void *context, bool is_abandoned)
{
    struct lookup *lookup = context;

    if (lookup->peer.uid == geteuid())
        lookup->caller.role = ROLE_ADMINISTRATOR;
    else if (!is_abandoned && !lookup->has_failed)
        accounts_check_login(lookup->accounts, lookup->caller.person, lookup->groups,
                             &lookup->caller);
    lookup->done(lookup->context, is_abandoned ? NULL : &lookup->caller);
    text_list_clear(&lookup->groups);
    free(lookup->gids.items);
    free(lookup);
}

/* Asked with no room, the kernel says how much it needs. */
static void read_groups(struct lookup *lookup, int descriptor)
{
    socklen_t size = 0;

    getsockopt(descriptor, SOL_SOCKET, SO_PEERGROUPS, NULL, &size);
    gid_t *gids = xcalloc(1, size + sizeof(gid_t));
    lookup->has_failed = getsockopt(descriptor, SOL_SOCKET, SO_PEERGROUPS, gids, &size) < 0;
    for (size_t i = 0; !lookup->has_failed && i < size / sizeof(gid_t); i++)
        PUSH(lookup->gids, gids[i]);
    PUSH(lookup->gids, lookup->peer.gid);
    free(gids);
}

void peer_identify(int descriptor, const char *login, const struct accounts *accounts,
                   struct errands *errands, peer_identified *done, void *context)
{
    struct lookup lookup = {accounts, .caller.front = FRONT_SOCKET, .done = done,
                            .context = context};
    socklen_t size = sizeof(lookup.peer);

    if (getsockopt(descriptor, SOL_SOCKET, SO_PEERCRED, &lookup.peer, &size) < 0) {
        done(context, &lookup.caller);
    } else if (lookup.peer.uid == 0) {
        text_copy(lookup.caller.person, CALLER_NAME_SIZE, *login ? login : "root");
        lookup.caller.role = ROLE_ADMINISTRATOR;
        done(context, &lookup.caller);
    } else {
        read_groups(&lookup, descriptor);
        lookup.groups = accounts_unix_groups(accounts);
        errands_add(errands, look_up, on_looked_up, xmemdup(&lookup, sizeof(lookup)));
    }
}
