#include "smd/web/brake.h"

#include <sys/param.h>

#include <openssl/crypto.h>
#include <uthash.h>
#include <utlist.h>

#include "smd/config/passwords.h"
#include "smd/control/errands.h"

enum { FREE_GUESSES = 5, GUESS_MS = 1000, MOST_GUESSES_WAITING = 64 };

struct asker {
    struct caller *caller;
    verdict_ready *done;
    void *context;
};

/* All who send the same password while it waits share its turn. */
struct guess {
    struct line *line;
    char *name, *password;
    uint8_t digest[USER_DIGEST_SIZE];
    VECTOR(struct asker) askers;
    text_list hashes; /* for the worker, which leaves those that match */
    bool is_hashed;
    struct guess *prev, *next;
};

struct line {
    struct brake *brake;
    char key[2 * CALLER_NAME_SIZE];
    struct guess *guesses;
    unsigned count;
    bool is_hashing; /* the errand owns the first guess */
    millis paid_at;  /* each wrong guess puts this off */
    struct timer timer;
    UT_hash_handle hh;
};

struct brake {
    struct loop *loop;
    struct accounts *accounts;
    struct errands *hashing;
    struct line *lines;
};

static void free_guess(struct guess *guess)
{
    text_list_clear(&guess->hashes);
    OPENSSL_cleanse(guess->password, strlen(guess->password));
    free(guess->password);
    free(guess->name);
    free(guess->askers.items);
    free(guess);
}

static void free_line(struct line *line)
{
    timer_stop(&line->timer);
    HASH_DEL(line->brake->lines, line);
    free(line);
}

static void hash_guess(void *context)
{
    struct guess *guess = context;
    size_t kept = 0;

    EACH(hash, guess->hashes)
        if (password_matches(guess->password, *hash))
            guess->hashes.items[kept++] = *hash;
        else
            free(*hash);
    guess->hashes.count = kept;
}

static void advance(void *context);

static void on_hashed(void *context, bool is_abandoned)
{
    struct guess *guess = context;

    if (is_abandoned) {
        free_guess(guess);
        return;
    }
    EACH(hash, guess->hashes)
        accounts_learn(guess->line->brake->accounts, guess->name, *hash, guess->password);
    guess->is_hashed = true;
    guess->line->is_hashing = false;
    advance(guess->line);
}

static void judge_first(struct line *line)
{
    struct brake *brake = line->brake;
    struct guess *guess = line->guesses;
    bool is_right =
        accounts_check_password(brake->accounts, guess->name, guess->password, &(struct caller){0});

    if (!is_right && !guess->is_hashed) {
        guess->hashes = accounts_unknown_hashes(brake->accounts, guess->name);
        if ((line->is_hashing = guess->hashes.count)) {
            errands_add(brake->hashing, hash_guess, on_hashed, guess);
            return;
        }
    }
    if (!is_right)
        line->paid_at = MAX(line->paid_at, loop_now(brake->loop)) + GUESS_MS;
    DL_DELETE(line->guesses, guess);
    line->count--;
    EACH(asker, guess->askers) {
        accounts_check_password(brake->accounts, guess->name, guess->password, asker->caller);
        asker->done(asker->context, is_right ? VERDICT_RIGHT : VERDICT_WRONG);
    }
    free_guess(guess);
}

static void advance(void *context)
{
    const millis allowance = (millis)(FREE_GUESSES - 1) * GUESS_MS;
    struct line *line = context;
    millis now = loop_now(line->brake->loop);

    while (line->guesses && !line->is_hashing && line->paid_at <= now + allowance) {
        judge_first(line);
        now = loop_now(line->brake->loop);
    }
    if (line->is_hashing)
        return;
    if (line->paid_at > now)
        timer_start(&line->timer, line->paid_at - now - (line->guesses ? allowance : 0));
    else
        free_line(line);
}

static struct line *line_for(struct brake *brake, const char *address, const char *name)
{
    struct line *line, fresh = {brake};

    snprintf(fresh.key, sizeof(fresh.key), "%s %s", address, name);
    HASH_FIND_STR(brake->lines, fresh.key, line);
    if (line)
        return line;
    line = xmemdup(&fresh, sizeof(fresh));
    timer_init(&line->timer, brake->loop, advance, line);
    HASH_ADD_STR(brake->lines, key, line);
    return line;
}

/* NULL if the line is full. */
static struct guess *guess_for(struct line *line, const char *name, const char *password)
{
    struct guess *guess, fresh = {line};

    user_digest(name, password, fresh.digest);
    DL_FOREACH(line->guesses, guess)
        if (CRYPTO_memcmp(guess->digest, fresh.digest, sizeof(fresh.digest)) == 0)
            return guess;
    if (line->count >= MOST_GUESSES_WAITING)
        return NULL;
    fresh.name = xstrdup(name);
    fresh.password = xstrdup(password);
    guess = xmemdup(&fresh, sizeof(fresh));
    DL_APPEND(line->guesses, guess);
    line->count++;
    return guess;
}

void brake_check(struct brake *brake, const char *name, const char *password, struct caller *caller,
                 verdict_ready *done, void *context)
{
    struct line *line = line_for(brake, caller->address, name);
    struct guess *guess = guess_for(line, name, password);

    if (!guess) {
        done(context, VERDICT_CROWDED);
        return;
    }
    PUSH(guess->askers, (struct asker){caller, done, context});
    advance(line);
}

struct brake *brake_new(struct loop *loop, struct accounts *accounts)
{
    return xmemdup(&(struct brake){loop, accounts, errands_new(loop)}, sizeof(struct brake));
}

void brake_free(struct brake *brake)
{
    struct guess *guess, *next;
    struct line *line, *next_line;

    if (!brake)
        return;
    HASH_ITER(hh, brake->lines, line, next_line) {
        DL_FOREACH_SAFE(line->guesses, guess, next) {
            EACH(asker, guess->askers)
                asker->done(asker->context, VERDICT_STOPPING);
            if (guess != line->guesses || !line->is_hashing)
                free_guess(guess);
        }
        free_line(line);
    }
    errands_free(brake->hashing);
    free(brake);
}
