#include "smd/control/accounts.h"

#include <sys/param.h>

#include <openssl/crypto.h>
#include <uthash.h>

#include "base/framing.h"
#include "base/loop_uv.h"
#include "proto/settings.pb-c.h"

/* A user's record, or a line of a file. The same name may be in both, with different passwords. */
struct account {
    char name[USER_NAME_SIZE];
    enum user_role role;
    char *hash;           /* NULL unless libcrypt made it */
    uint64_t password_id; /* 0 without a password */
    bool is_from_file, has_digest;
    uint8_t digest[USER_DIGEST_SIZE]; /* of NAME:PASSWORD */
};

typedef VECTOR(struct account) account_list;

struct token {
    uint64_t id;
    Smd__TokenRecord *record;
    UT_hash_handle hh;
};

struct accounts {
    struct loop *loop;
    account_list list; /* of the files' users, those who may change come first */
    struct token *tokens;
    enum user_role socket_role;
};

/* A change on its way from the member's loop. */
struct update {
    struct accounts *accounts;
    char *key;
    void *record; /* NULL if it is deleted */
    account_list from_files;
    enum user_role socket_role;
};

static struct account make_account(const char *name, enum user_role role, const char *hash,
                                   ProtobufCBinaryData digest)
{
    struct account account = {.role = role, .hash = *hash ? xstrdup(hash) : NULL};

    text_copy(account.name, sizeof(account.name), name);
    if ((account.has_digest = digest.len == sizeof(account.digest)))
        memcpy(account.digest, digest.data, sizeof(account.digest));
    struct blob *secret =
        *hash ? blob_copy(hash, strlen(hash)) : blob_copy(account.digest, sizeof(account.digest));
    account.password_id = *hash || account.has_digest ? blob_digest(secret) | 1 : 0;
    blob_unref(secret);
    return account;
}

/* Without a name it drops the files' users, and with one that user's record. */
static void drop(struct accounts *accounts, const char *name)
{
    size_t kept = 0;

    EACH(account, accounts->list)
        if (name ? !account->is_from_file && strcmp(account->name, name) == 0
                 : account->is_from_file)
            free(account->hash);
        else
            accounts->list.items[kept++] = *account;
    accounts->list.count = kept;
}

static void set_token(struct accounts *accounts, uint64_t id, Smd__TokenRecord *record)
{
    struct token *token;

    HASH_FIND(hh, accounts->tokens, &id, sizeof(id), token);
    if (token) {
        HASH_DEL(accounts->tokens, token);
        message_free(token->record);
        free(token);
    }
    if (!record)
        return;
    token = xmemdup(&(struct token){id, record}, sizeof(*token));
    HASH_ADD(hh, accounts->tokens, id, sizeof(id), token);
}

static void set_user(struct accounts *accounts, const char *name, Smd__UserRecord *user)
{
    drop(accounts, name);
    if (user)
        PUSH(accounts->list, make_account(name, role_named(user->role), user->password_hash,
                                          (ProtobufCBinaryData){0}));
    message_free(user);
}

static void apply(void *context)
{
    struct update *update = context;
    struct accounts *accounts = update->accounts;

    if (!update->key) {
        drop(accounts, NULL);
        EACH(account, update->from_files)
            PUSH(accounts->list, *account);
        accounts->socket_role = update->socket_role;
    } else if (record_type_of(update->key) == RECORD_TOKEN) {
        set_token(accounts, record_key_guid(update->key), update->record);
    } else {
        set_user(accounts, strchr(update->key, '/') + 1, update->record);
    }
    free(update->from_files.items);
    free(update->key);
    free(update);
}

static void post(struct update update)
{
    loop_uv_post(update.accounts->loop, apply, xmemdup(&update, sizeof(update)));
}

static void on_record(void *accounts, const char *key, const struct blob *value)
{
    post((struct update){accounts, xstrdup(key), record_unpack(record_type_of(key), value)});
}

static void add_file(account_list *list, const struct setting_file *file, enum user_role role)
{
    Smd__HttpUsers *listed = message_unpack(&smd__http_users__descriptor, file->content);

    for (size_t i = 0; listed && i < listed->n_users; i++) {
        const Smd__HttpUsers__User *user = listed->users[i];
        struct account account = make_account(user->name, role, user->hash, user->digest);

        account.is_from_file = true;
        PUSH(*list, account);
    }
    message_free(listed);
}

void accounts_follow_settings(struct accounts *accounts, const struct settings *settings)
{
    struct update update = {accounts,
                            .socket_role = role_named(socket_role_names[settings->socket_role])};

    add_file(&update.from_files, &settings->http_users, ROLE_ADMINISTRATOR);
    add_file(&update.from_files, &settings->http_readers, ROLE_READER);
    post(update);
}

struct accounts *accounts_new(struct loop *loop, struct user_sources *sources,
                              const struct settings *settings)
{
    static const enum record_type types[] = {RECORD_USER, RECORD_TOKEN};
    struct accounts *accounts = NEW(struct accounts);

    accounts->loop = loop;
    sources->written = on_record;
    sources->context = accounts;
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        record_each_packed(sources->replica, types[i], on_record, accounts);
        record_watch(sources->replica, types[i], on_record, accounts);
    }
    accounts_follow_settings(accounts, settings);
    loop_uv_run_posted(loop);
    return accounts;
}

void accounts_free(struct accounts *accounts)
{
    if (!accounts)
        return;
    while (accounts->tokens)
        set_token(accounts, accounts->tokens->id, NULL);
    EACH(account, accounts->list)
        free(account->hash);
    free(accounts->list.items);
    free(accounts);
}

enum user_role accounts_highest_role(const struct accounts *accounts)
{
    enum user_role role = ROLE_NONE;

    EACH(account, accounts->list)
        role = MAX(role, account->role);
    return role;
}

static void take_role(struct caller *caller, const struct account *account)
{
    caller->role = account->role;
    text_copy(caller->account, sizeof(caller->account), account->is_from_file ? "" : account->name);
}

/* That of a record, or else the one whose password that is. */
static const struct account *find(const struct accounts *accounts, const char *name,
                                  uint64_t password_id)
{
    EACH(account, accounts->list)
        if (strcmp(account->name, name) == 0 &&
            (password_id ? account->password_id == password_id : !account->is_from_file))
            return account;
    return NULL;
}

bool accounts_check_token(const struct accounts *accounts, const char *name, const char *text,
                          struct caller *caller)
{
    uint8_t digest[TOKEN_DIGEST_SIZE];
    uint64_t id = token_digest(text, digest);
    const struct token *found;

    HASH_FIND(hh, accounts->tokens, &id, sizeof(id), found);
    const Smd__TokenRecord *token = found ? found->record : NULL;
    if (!token || token->digest.len != sizeof(digest) ||
        CRYPTO_memcmp(token->digest.data, digest, sizeof(digest)) != 0 ||
        (name && strcmp(name, token->user) != 0) ||
        (token->expires_ms && token->expires_ms <= loop_wall_clock(accounts->loop)))
        return false;
    const struct account *account = find(accounts, token->user, token->password_id);
    if (!account)
        return false;
    take_role(caller, account);
    text_copy(caller->person, sizeof(caller->person), token->user);
    text_copy(caller->token, sizeof(caller->token), token->name);
    return true;
}

bool accounts_check_password(const struct accounts *accounts, const char *name,
                             const char *password, struct caller *caller)
{
    uint8_t given[USER_DIGEST_SIZE];

    user_digest(name, password, given);
    EACH(account, accounts->list) {
        if (!account->has_digest || CRYPTO_memcmp(account->digest, given, sizeof(given)) != 0)
            continue;
        take_role(caller, account);
        text_copy(caller->person, sizeof(caller->person), account->name);
        caller->password_id = account->password_id;
        return true;
    }
    return false;
}

text_list accounts_unknown_hashes(const struct accounts *accounts, const char *name)
{
    text_list hashes = {0};

    EACH(account, accounts->list)
        if (account->hash && !account->has_digest && strcmp(account->name, name) == 0)
            PUSH(hashes, xstrdup(account->hash));
    return hashes;
}

void accounts_learn(struct accounts *accounts, const char *name, const char *hash,
                    const char *password)
{
    EACH(account, accounts->list) {
        if (!account->hash || strcmp(account->hash, hash) != 0 || strcmp(account->name, name) != 0)
            continue;
        user_digest(name, password, account->digest);
        account->has_digest = true;
    }
}

text_list accounts_unix_groups(const struct accounts *accounts)
{
    text_list groups = {0};

    EACH(account, accounts->list)
        if (!account->is_from_file && account->name[0] == '%')
            PUSH(groups, xstrdup(account->name));
    return groups;
}

void accounts_check_login(const struct accounts *accounts, const char *login, text_list groups,
                          struct caller *caller)
{
    const struct account *own = find(accounts, login, 0), *best = NULL;

    EACH(name, groups) {
        const struct account *group = find(accounts, *name, 0);

        if (group && (!best || group->role > best->role))
            best = group;
    }
    if (own || best)
        take_role(caller, own ? own : best);
    else
        caller->role = accounts->socket_role;
}
