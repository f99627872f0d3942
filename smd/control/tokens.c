/* Tokens: those that an administrator makes for a program, and those of sessions. */
#include <openssl/rand.h>

#include "base/framing.h"
#include "smd/control/users.h"

enum {
    MOST_TOKENS = 2048,
    SESSIONS_OF_A_USER = 16,
    SESSION_MS = 12 * 3600 * 1000,
    DAY_MS = 24 * 3600 * 1000,
    MOST_DAYS = 36500,
    SECRET_WORDS = 3,
};

/* One pass over the tokens. Those that have expired go as it meets them. */
struct token_search {
    const struct user_sources *sources;
    const char *user, *name; /* without a name, every token of the user is found */
    VECTOR(uint64_t) found, expired;
    bool found_session;
    size_t count, sessions;
    uint64_t oldest_session, oldest_ms;
};

static bool has_expired(const struct user_sources *sources, const Smd__TokenRecord *token)
{
    return token->expires_ms && token->expires_ms <= loop_wall_clock(sources->loop);
}

static void consider(void *context, const char *key, const void *message)
{
    struct token_search *search = context;
    const Smd__TokenRecord *token = message;

    if (has_expired(search->sources, token)) {
        PUSH(search->expired, record_key_guid(key));
        return;
    }
    search->count += !token->password_id;
    if (strcmp(token->user, search->user) != 0)
        return;
    if (!search->name || strcmp(token->name, search->name) == 0) {
        PUSH(search->found, record_key_guid(key));
        search->found_session = token->password_id;
    }
    if (token->password_id && (!search->sessions++ || token->created_ms < search->oldest_ms)) {
        search->oldest_session = record_key_guid(key);
        search->oldest_ms = token->created_ms;
    }
}

/* The caller frees `found.items`. */
static struct token_search search_tokens(const struct user_sources *sources, const char *user,
                                         const char *name)
{
    struct token_search search = {sources, user, name};

    record_each(sources->replica, RECORD_TOKEN, consider, &search);
    EACH(id, search.expired)
        users_put(sources, record_key(RECORD_TOKEN, *id), NULL);
    free(search.expired.items);
    return search;
}

/* It uses up the search. */
static size_t revoke_found(struct token_search search)
{
    EACH(id, search.found)
        users_put(search.sources, record_key(RECORD_TOKEN, *id), NULL);
    free(search.found.items);
    return search.found.count;
}

size_t tokens_revoke_all(const struct user_sources *sources, const char *user)
{
    return revoke_found(search_tokens(sources, user, NULL));
}

/* Ends the call with the only copy of the token. An underscore is no part of base 64, so a token
 * cannot be taken for a name and a password. */
static void issue(const struct user_sources *sources, struct call *call, Smd__TokenRecord token,
                  millis life)
{
    uint64_t words[SECRET_WORDS];
    uint8_t digest[TOKEN_DIGEST_SIZE];
    char text[64], session[32];

    if (RAND_bytes((unsigned char *)words, sizeof(words)) != 1)
        abort();
    snprintf(text, sizeof(text), "smd_%016" PRIx64 "%016" PRIx64 "%016" PRIx64, words[0], words[1],
             words[2]);
    uint64_t id = token_digest(text, digest);
    snprintf(session, sizeof(session), "session-%016" PRIx64, id);
    token.name = token.password_id ? session : token.name;
    token.digest = bytes_field(digest, sizeof(digest));
    token.created_ms = loop_wall_clock(sources->loop);
    token.expires_ms = life ? token.created_ms + life : 0;
    users_put(sources, record_key(RECORD_TOKEN, id), &token.base);
    call_succeed(call, json_pack("{ss ss ss so? sb}", "user", token.user, "name", token.name,
                                 "token", text, "expires_ms",
                                 life ? json_integer((json_int_t)token.expires_ms) : NULL,
                                 "changed", true));
}

void serve_token_create(void *context, struct call *call, json_t *arguments)
{
    const struct user_sources *sources = context;
    Smd__TokenRecord token = SMD__TOKEN_RECORD__INIT;
    json_int_t days = number_at(arguments, "days");
    struct error error;

    token.user = (char *)text_at(arguments, "user");
    token.name = (char *)text_at(arguments, "name");
    struct token_search search = search_tokens(sources, token.user, token.name);
    free(search.found.items);
    if (!user_name_check(token.user, &error) || !user_name_check(token.name, &error)) {
        call_fail(call, OUTCOME_INVALID, "%s", error.text);
    } else if (json_object_get(arguments, "days") && (!days || days > MOST_DAYS)) {
        call_fail(call, OUTCOME_INVALID, "'days' must be from 1 to %d", MOST_DAYS);
    } else if (!record_packed(sources->replica, record_named(RECORD_USER, "%s", token.user))) {
        call_fail(call, OUTCOME_NOT_FOUND, "there is no user %s; make it with `smctl user set`",
                  token.user);
    } else if (search.found.count) {
        call_succeed(call, json_pack("{ss ss sn sb}", "user", token.user, "name", token.name,
                                     "token", "changed", false));
    } else if (search.count >= MOST_TOKENS) {
        call_fail(call, OUTCOME_FAILED, "there can be %d tokens", MOST_TOKENS);
    } else {
        events_add(sources->events, LEVEL_INFO, "operator", "%s: made the token %s of %s",
                   call_origin(call), token.name, token.user);
        issue(sources, call, token, (millis)days * DAY_MS);
    }
}

void serve_token_revoke(void *context, struct call *call, json_t *arguments)
{
    const struct user_sources *sources = context;
    const char *user = text_at(arguments, "user"), *name = text_at(arguments, "name");
    bool changed = revoke_found(search_tokens(sources, user, name));

    if (changed)
        events_add(sources->events, LEVEL_INFO, "operator", "%s: revoked the token %s of %s",
                   call_origin(call), name, user);
    call_succeed(call, json_pack("{ss ss sb}", "user", user, "name", name, "changed", changed));
}

struct token_listing {
    const struct user_sources *sources;
    json_t *tokens;
};

static void list_token(void *context, const char *key, const void *message)
{
    struct token_listing *listing = context;
    const Smd__TokenRecord *token = message;

    if (!has_expired(listing->sources, token))
        json_array_append_new(
            listing->tokens,
            json_pack("{ss ss sI so?}", "user", token->user, "name", token->name, "created_ms",
                      (json_int_t)token->created_ms, "expires_ms",
                      token->expires_ms ? json_integer((json_int_t)token->expires_ms) : NULL));
}

void serve_token_list(void *context, struct call *call, json_t *arguments)
{
    struct token_listing listing = {context, json_array()};

    record_each(listing.sources->replica, RECORD_TOKEN, list_token, &listing);
    call_succeed(call, json_pack("{so}", "tokens", listing.tokens));
}

/* A token cannot sign in, or a session would never have to end. */
void serve_sign_in(void *context, struct call *call, json_t *arguments)
{
    const struct user_sources *sources = context;
    const struct caller *caller = call_caller(call);
    Smd__TokenRecord token = SMD__TOKEN_RECORD__INIT;

    if (!caller->password_id) {
        call_fail(call, caller->person[0] ? OUTCOME_INVALID : OUTCOME_FORBIDDEN,
                  "to sign in, send a name and a password over HTTP");
        return;
    }
    struct token_search search = search_tokens(sources, caller->person, NULL);
    free(search.found.items);
    if (search.sessions >= SESSIONS_OF_A_USER)
        users_put(sources, record_key(RECORD_TOKEN, search.oldest_session), NULL);
    token.user = (char *)caller->person;
    token.password_id = caller->password_id;
    issue(sources, call, token, SESSION_MS);
}

void serve_sign_out(void *sources, struct call *call, json_t *arguments)
{
    const struct caller *caller = call_caller(call);
    struct token_search search = search_tokens(sources, caller->person, caller->token);

    if (!search.found_session)
        search.found.count = 0;
    call_succeed(call, json_pack("{sb}", "changed", revoke_found(search) > 0));
}
