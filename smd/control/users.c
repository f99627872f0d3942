/* "user-set", "user-delete" and "user-list". */
#include "smd/control/users.h"

#include <ctype.h>

#include "base/framing.h"
#include "smd/config/passwords.h"

enum { MOST_USERS = 1024 };

bool users_put(const struct user_sources *sources, struct record_key key,
               const ProtobufCMessage *message)
{
    bool changed = record_put(sources->replica, key, message);

    if (changed && sources->written)
        sources->written(sources->context, key.text, record_packed(sources->replica, key));
    return changed;
}

bool user_name_check(const char *name, struct error *error)
{
    size_t length = 0;

    while (isalnum((unsigned char)name[length]) || (name[length] && strchr("._-@", name[length])))
        length++;
    return (length && !name[length] && length < CALLER_NAME_SIZE - 1) ||
           fail(error, "a name is up to 62 letters, digits, dots, dashes, underscores and @");
}

static struct record_key key_of(enum record_type type, json_t *arguments)
{
    return record_named(type, "%s", text_at(arguments, "name"));
}

static bool name_is_good(struct call *call, json_t *arguments)
{
    const char *name = text_at(arguments, "name");
    struct error error;

    if (user_name_check(name + (*name == '%'), &error))
        return true;
    call_fail(call, OUTCOME_INVALID, "%s", error.text);
    return false;
}

/* A "user-set" under way. */
struct user_change {
    const struct user_sources *sources;
    struct call *call;
    json_t *arguments;
    const char *password; /* NULL unless one is to be hashed */
    char *hash;           /* the old one, and then the new */
    Smd__Ranges *keys, *hosts;
    struct error error;
};

static void check_against(void *context, const char *key, const void *message)
{
    struct user_change *change = context;
    const Smd__Ranges *ours = change->keys, *theirs = message;

    if (strcmp(key, key_of(RECORD_USER_KEYS, change->arguments).text) == 0)
        return;
    for (size_t i = 0, j = 0; i < ours->n_lasts && j < theirs->n_lasts;) {
        if (ours->firsts[i] <= theirs->lasts[j] && theirs->firsts[j] <= ours->lasts[i])
            fail(&change->error, "some of those keys belong to the tenant %s",
                 strchr(key, '/') + 1);
        if (ours->lasts[i] < theirs->lasts[j])
            i++;
        else
            j++;
    }
}

/* A partition is the tenant's whose key it has, so no two tenants share a key. */
static bool read_limits(struct user_change *change, enum user_role role)
{
    const struct replica *replica = change->sources->replica;
    json_t *keys = json_object_get(change->arguments, "keys");
    json_t *hosts = json_object_get(change->arguments, "hosts");

    if (role != ROLE_TENANT)
        return (!keys && !hosts) || fail(&change->error, "only a tenant has keys and hosts");
    change->keys = keys ? ranges_read_keys(keys, &change->error)
                        : record_read(replica, key_of(RECORD_USER_KEYS, change->arguments));
    change->hosts =
        hosts ? ranges_read_hosts(state_subnet(change->sources->state), hosts, &change->error)
              : record_read(replica, key_of(RECORD_USER_HOSTS, change->arguments));
    if (!change->error.text[0] && (!change->keys || !change->hosts))
        fail(&change->error, "a tenant needs keys and hosts; the hosts may be ALL");
    if (!change->error.text[0])
        record_each(replica, RECORD_USER_KEYS, check_against, change);
    return !change->error.text[0];
}

static void count_one(void *count, const char *key, const struct blob *value)
{
    ++*(size_t *)count;
}

static bool has_room(struct user_change *change)
{
    size_t count = 0;

    record_each_packed(change->sources->replica, RECORD_USER, count_one, &count);
    return count < MOST_USERS || fail(&change->error, "there can be %d users", MOST_USERS);
}

static void store(struct user_change *change, enum user_role role)
{
    const struct user_sources *sources = change->sources;
    Smd__UserRecord user = SMD__USER_RECORD__INIT;

    user.name = (char *)text_at(change->arguments, "name");
    user.role = (char *)role_names[role];
    user.password_hash = change->hash;
    bool changed = users_put(sources, key_of(RECORD_USER, change->arguments), &user.base);
    changed |= record_put(sources->replica, key_of(RECORD_USER_KEYS, change->arguments),
                          change->keys ? &change->keys->base : NULL);
    changed |= record_put(sources->replica, key_of(RECORD_USER_HOSTS, change->arguments),
                          change->hosts ? &change->hosts->base : NULL);
    if (changed)
        events_add(sources->events, LEVEL_INFO, "operator", "%s: set the user %s, with the role %s",
                   call_origin(change->call), user.name, user.role);
    call_succeed(change->call,
                 json_pack("{ss ss sb}", "name", user.name, "role", user.role, "changed", changed));
}

static void check_and_store(struct user_change *change)
{
    Smd__UserRecord *old =
        record_read(change->sources->replica, key_of(RECORD_USER, change->arguments));
    const char *named = string_at(change->arguments, "role");
    enum user_role role = role_named(named ? named : old ? old->role : "");

    if ((change->hash || fail(&change->error, "that password is too long")) &&
        (role || fail(&change->error, "a new user needs a role")) && (old || has_room(change)) &&
        read_limits(change, role))
        store(change, role);
    else
        call_fail(change->call, OUTCOME_INVALID, "%s", change->error.text);
    message_free(old);
}

static void finish_change(void *context)
{
    struct user_change *change = context;

    if (call_control(change->call))
        check_and_store(change);
    else
        call_fail(change->call, OUTCOME_UNAVAILABLE, "smd is stopping");
    message_free(change->keys);
    message_free(change->hosts);
    free(change->hash);
    free(change);
}

/* The same password keeps its hash, so that asking twice changes nothing and ends no session. */
static void hash_password(void *context)
{
    struct user_change *change = context;

    if (password_matches(change->password, change->hash))
        return;
    free(change->hash);
    change->hash = password_hash(change->password);
}

static bool check_password(json_t *arguments, struct error *error)
{
    const char *password = string_at(arguments, "password");
    const char *hash = string_at(arguments, "password_hash");

    if (!!password + !!hash + flag_at(arguments, "no_password") > 1)
        return fail(error, "give only one of a password, its hash, and no_password");
    if ((password || hash) && text_at(arguments, "name")[0] == '%')
        return fail(error, "a Unix group has no password");
    if (password && !*password)
        return fail(error, "the password is empty");
    return !hash || password_is_hash(hash) ||
           fail(error, "that is not a whole yescrypt, bcrypt or SHA-crypt hash");
}

void serve_user_set(void *context, struct call *call, json_t *arguments)
{
    const struct user_sources *sources = context;
    struct user_change change = {sources, call, arguments, string_at(arguments, "password")};

    if (!name_is_good(call, arguments))
        return;
    if (!check_password(arguments, &change.error)) {
        call_fail(call, OUTCOME_INVALID, "%s", change.error.text);
        return;
    }
    Smd__UserRecord *old = record_read(sources->replica, key_of(RECORD_USER, arguments));
    bool keeps =
        old && !string_at(arguments, "password_hash") && !flag_at(arguments, "no_password");
    change.hash = xstrdup(keeps ? old->password_hash : text_at(arguments, "password_hash"));
    message_free(old);
    if (change.password)
        loop_offload(sources->loop, hash_password, finish_change, xmemdup(&change, sizeof(change)));
    else
        finish_change(xmemdup(&change, sizeof(change)));
}

void serve_user_delete(void *context, struct call *call, json_t *arguments)
{
    const struct user_sources *sources = context;
    const char *name = text_at(arguments, "name");

    if (!name_is_good(call, arguments))
        return;
    bool changed = users_put(sources, key_of(RECORD_USER, arguments), NULL);
    record_delete(sources->replica, key_of(RECORD_USER_KEYS, arguments));
    record_delete(sources->replica, key_of(RECORD_USER_HOSTS, arguments));
    changed |= tokens_revoke_all(sources, name) > 0;
    if (changed)
        events_add(sources->events, LEVEL_INFO, "operator", "%s: deleted the user %s",
                   call_origin(call), name);
    call_succeed(call, json_pack("{ss sb}", "name", name, "changed", changed));
}

struct listed_user {
    struct blob *user, *keys, *hosts;
};

struct user_listing {
    const struct replica *replica;
    VECTOR(struct listed_user) users;
};

static struct blob *hold(const struct replica *replica, enum record_type type, const char *name)
{
    const struct blob *packed = record_packed(replica, record_named(type, "%s", name));

    return packed ? blob_ref((struct blob *)packed) : NULL;
}

static void list_user(void *context, const char *key, const struct blob *value)
{
    struct user_listing *listing = context;
    const char *name = strchr(key, '/') + 1;

    PUSH(listing->users, (struct listed_user){hold(listing->replica, RECORD_USER, name),
                                              hold(listing->replica, RECORD_USER_KEYS, name),
                                              hold(listing->replica, RECORD_USER_HOSTS, name)});
}

/* It releases `packed`. */
static json_t *typed_texts(struct blob *packed)
{
    Smd__Ranges *ranges = message_unpack(&smd__ranges__descriptor, packed);
    json_t *texts =
        json_text_copies(ranges ? (text_list){ranges->texts, ranges->n_texts} : (text_list){0});

    message_free(ranges);
    blob_unref(packed);
    return texts;
}

static json_t *build_list(void *inputs, json_t *arguments, struct failure *failure)
{
    struct user_listing *listing = inputs;
    json_t *users = json_array();

    EACH(listed, listing->users) {
        Smd__UserRecord *user = record_unpack(RECORD_USER, listed->user);

        json_array_append_new(users, json_pack("{ss ss sb so so}", "name", user ? user->name : "",
                                               "role", user ? user->role : "", "has_password",
                                               user && user->password_hash[0], "keys",
                                               typed_texts(listed->keys), "hosts",
                                               typed_texts(listed->hosts)));
        message_free(user);
        blob_unref(listed->user);
    }
    free(listing->users.items);
    free(listing);
    return json_pack("{so}", "users", users);
}

void serve_user_list(void *context, struct call *call, json_t *arguments)
{
    struct user_listing listing = {((const struct user_sources *)context)->replica};

    record_each_packed(listing.replica, RECORD_USER, list_user, &listing);
    call_answer_on_worker(call, build_list, xmemdup(&listing, sizeof(listing)));
}
