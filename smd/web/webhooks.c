#include "smd/web/webhooks.h"

#include <sys/param.h>
#include <time.h>

#include <openssl/hmac.h>
#include <openssl/sha.h>

#include "base/digest.h"
#include "proto/audit.pb-c.h"
#include "smd/config/webhooks_file.h"
#include "smd/control/history.h"
#include "smd/state/records.h"
#include "smd/web/post.h"

enum {
    TURN_MS = 250,
    HEALTH_INTERVAL_MS = 3000,
    FIRST_RETRY_MS = 1000,
    LONGEST_RETRY_MS = 300000,
    GIVE_UP_MS = 24 * 3600 * 1000,
    MOST_WAITING = 32, /* for each receiver */
    PROBLEMS_LISTED = 10,
    FAILURES_UNTOLD = 2,
};

/* The sending to one receiver, which gets its messages one at a time and in order. */
struct line {
    uint64_t receiver;
    struct post *post;
    char id[64]; /* of the message in the post */
    unsigned failures;
    millis next_try;
};

struct webhooks {
    struct webhook_parts parts;
    struct timer turn;
    struct line lines[MOST_WEBHOOKS]; /* in the order of the file */
    millis next_health;
    bool is_asking_health;
    char health_seen[16];
};

/* What one turn works on. */
struct round {
    struct webhooks *webhooks;
    Smd__Webhooks *file;
    Smd__WebhookState *stored;
    Smd__WebhookState state; /* it borrows from `stored` */
    VECTOR(Smd__WebhookState__Message *) waiting;
};

static uint64_t digest_of(const Smd__Webhooks__Receiver *receiver)
{
    return digest_bytes(receiver->url, strlen(receiver->url));
}

static bool round_open(struct round *round, struct webhooks *webhooks)
{
    const struct webhook_parts *parts = &webhooks->parts;

    *round = (struct round){webhooks, .state = SMD__WEBHOOK_STATE__INIT};
    if (!cluster_is_serving(parts->cluster))
        return false;
    round->file = message_unpack(&smd__webhooks__descriptor, parts->settings->webhooks.content);
    if (!round->file || round->file->n_receivers > MOST_WEBHOOKS) {
        message_free(round->file);
        record_delete(parts->replica, record_only(RECORD_WEBHOOKS));
        return false;
    }
    round->stored = record_read(parts->replica, record_only(RECORD_WEBHOOKS));
    if (round->stored)
        round->state = *round->stored;
    for (size_t i = 0; i < round->state.n_waiting; i++)
        for (size_t place = 0; place < round->file->n_receivers; place++)
            if (round->state.waiting[i]->receiver == digest_of(round->file->receivers[place]))
                PUSH(round->waiting, message_copy(&round->state.waiting[i]->base));
    return true;
}

static void round_close(struct round *round)
{
    round->state.waiting = round->waiting.items;
    round->state.n_waiting = round->waiting.count;
    record_put(round->webhooks->parts.replica, record_only(RECORD_WEBHOOKS), &round->state.base);
    EACH(message, round->waiting)
        message_free(*message);
    free(round->waiting.items);
    message_free(round->stored);
    message_free(round->file);
}

/* NULL if none waits. */
static Smd__WebhookState__Message **oldest_for(struct round *round, uint64_t receiver)
{
    EACH(message, round->waiting)
        if ((*message)->receiver == receiver)
            return message;
    return NULL;
}

static void drop(struct round *round, Smd__WebhookState__Message **message)
{
    size_t after = round->waiting.items + --round->waiting.count - message;

    message_free(*message);
    memmove(message, message + 1, after * sizeof(Smd__WebhookState__Message *));
}

static void give_up_oldest(struct round *round, size_t place, const char *why)
{
    events_add(round->webhooks->parts.events, LEVEL_WARNING, "webhook",
               "webhook %zu loses a message, since %s", place + 1, why);
    drop(round, oldest_for(round, digest_of(round->file->receivers[place])));
}

/* Takes over `data`. */
static char *write_body(const struct round *round, const char *type, millis now, json_t *data)
{
    const struct settings *settings = round->webhooks->parts.settings;
    time_t seconds = (time_t)(now / 1000);
    char stamp[32];

    strftime(stamp, sizeof(stamp), "%FT%TZ", gmtime_r(&seconds, &(struct tm){0}));
    json_object_update_new(
        data, json_pack("{ss ss}", "cluster", settings->cluster, "master", settings->name));
    json_t *body = json_pack("{ss ss so}", "type", type, "timestamp", stamp, "data", data);
    char *text = json_dumps(body, JSON_COMPACT);
    json_decref(body);
    return text;
}

static void queue_for_all(struct round *round, const char *type, json_t *data)
{
    Smd__WebhookState__Message message = SMD__WEBHOOK_STATE__MESSAGE__INIT;

    message.made_ms = loop_wall_clock(round->webhooks->parts.loop);
    message.body = write_body(round, type, message.made_ms, data);
    message.id = xasprintf("msg_%" PRIu64 "_%" PRIu64, message.made_ms, ++round->state.last_number);
    for (size_t place = 0; place < round->file->n_receivers; place++) {
        size_t count = 0;

        message.receiver = digest_of(round->file->receivers[place]);
        EACH(other, round->waiting)
            count += (*other)->receiver == message.receiver;
        if (count >= MOST_WAITING)
            give_up_oldest(round, place, "too many are waiting");
        PUSH(round->waiting, message_copy(&message.base));
    }
    free(message.id);
    free(message.body);
}

static void notice_master(struct round *round)
{
    const struct webhook_parts *parts = &round->webhooks->parts;

    if (strcmp(round->state.master, parts->settings->name) == 0)
        return;
    struct cluster_report report = cluster_report(parts->cluster);
    queue_for_all(round, "master.changed",
                  json_pack("{so so}", "previous", json_text_or_null(round->state.master), "reason",
                            json_printable(report.election)));
    free(report.sms.items);
    round->state.master = parts->settings->name;
}

static json_t *describe_health(json_t *result, const char *previous)
{
    json_t *problems = json_array(), *problem;
    size_t index;

    json_array_foreach(json_object_get(result, "problems"), index, problem)
        if (index < PROBLEMS_LISTED)
            json_array_append_new(
                problems, json_pack("{ss ss ss}", "severity", text_at(problem, "severity"), "kind",
                                    text_at(problem, "kind"), "text", text_at(problem, "text")));
    return json_pack("{ss so sO so}", "health", text_at(result, "health"), "previous",
                     json_text_or_null(previous), "counts", json_object_get(result, "counts"),
                     "problems", problems);
}

/* It must be seen twice running, so that a handover or a sweep under way wakes nobody. */
static void on_health(void *context, enum outcome outcome, json_t *result, const char *error)
{
    struct webhooks *webhooks = context;
    const char *health = text_at(result, "health");
    bool is_steady = health[0] && strcmp(health, webhooks->health_seen) == 0;
    struct round round;

    webhooks->is_asking_health = false;
    webhooks->next_health = loop_now(webhooks->parts.loop) + HEALTH_INTERVAL_MS;
    text_copy(webhooks->health_seen, sizeof(webhooks->health_seen), health);
    if (!is_steady || !round_open(&round, webhooks))
        return;
    if (strcmp(round.state.health, health) != 0)
        queue_for_all(&round, "health.changed", describe_health(result, round.state.health));
    round.state.health = webhooks->health_seen;
    round_close(&round);
}

static struct post *send_signed(const Smd__Webhooks__Receiver *receiver,
                                const Smd__WebhookState__Message *message, uint64_t seconds)
{
    char *content = xasprintf("%s.%" PRIu64 ".%s", message->id, seconds, message->body);
    uint8_t mac[SHA256_DIGEST_LENGTH], signature[2 * SHA256_DIGEST_LENGTH];
    text_list headers = {0};

    HMAC(EVP_sha256(), receiver->key.data, (int)receiver->key.len, (const uint8_t *)content,
         strlen(content), mac, NULL);
    EVP_EncodeBlock(signature, mac, sizeof(mac));
    PUSH(headers, xstrdup("Content-Type: application/json"));
    PUSH(headers, xasprintf("webhook-id: %s", message->id));
    PUSH(headers, xasprintf("webhook-timestamp: %" PRIu64, seconds));
    PUSH(headers, xasprintf("webhook-signature: v1,%s", (const char *)signature));
    struct post *post = post_start(receiver->url, &headers, message->body);
    text_list_clear(&headers);
    free(content);
    return post;
}

static void hang_up(struct line *line)
{
    if (line->post)
        post_end(line->post, &(struct error){0});
    *line = (struct line){0};
}

static void take_answer(struct round *round, size_t place)
{
    const struct webhook_parts *parts = &round->webhooks->parts;
    struct line *line = &round->webhooks->lines[place];
    Smd__WebhookState__Message **oldest = oldest_for(round, line->receiver);
    struct error error;
    bool was_taken = post_end(line->post, &error);

    line->post = NULL;
    if (was_taken) {
        if (line->failures > FAILURES_UNTOLD)
            events_add(parts->events, LEVEL_INFO, "webhook", "webhook %zu works again", place + 1);
        if (oldest && strcmp((*oldest)->id, line->id) == 0)
            drop(round, oldest);
        line->failures = 0;
        return;
    }
    if (line->failures == FAILURES_UNTOLD)
        events_add(parts->events, LEVEL_WARNING, "webhook",
                   "webhook %zu fails, and smd keeps trying: %s", place + 1, error.text);
    line->next_try = loop_now(parts->loop) +
                     MIN((millis)FIRST_RETRY_MS << MIN(line->failures, 16U), LONGEST_RETRY_MS);
    line->failures++;
}

static void tend_line(struct round *round, size_t place)
{
    const Smd__Webhooks__Receiver *receiver = round->file->receivers[place];
    struct line *line = &round->webhooks->lines[place];
    struct loop *loop = round->webhooks->parts.loop;

    if (line->receiver != digest_of(receiver))
        hang_up(line);
    line->receiver = digest_of(receiver);
    if (line->post && post_has_ended(line->post))
        take_answer(round, place);
    Smd__WebhookState__Message **oldest = oldest_for(round, line->receiver);
    if (!oldest || line->post || loop_now(loop) < line->next_try)
        return;
    if (line->failures && (*oldest)->made_ms + GIVE_UP_MS < loop_wall_clock(loop)) {
        give_up_oldest(round, place, "it has not taken it for a day");
        return;
    }
    text_copy(line->id, sizeof(line->id), (*oldest)->id);
    line->post = send_signed(receiver, *oldest, loop_wall_clock(loop) / 1000);
}

static void hang_up_from(struct webhooks *webhooks, size_t place)
{
    while (place < MOST_WEBHOOKS)
        hang_up(&webhooks->lines[place++]);
}

static void take_turn(void *context)
{
    struct webhooks *webhooks = context;
    struct round round;

    timer_start_on_beat(&webhooks->turn, TURN_MS);
    if (!round_open(&round, webhooks)) {
        hang_up_from(webhooks, 0);
        webhooks->health_seen[0] = '\0';
        return;
    }
    notice_master(&round);
    for (size_t place = 0; place < round.file->n_receivers; place++)
        tend_line(&round, place);
    hang_up_from(webhooks, round.file->n_receivers);
    round_close(&round);
    if (webhooks->is_asking_health || loop_now(webhooks->parts.loop) < webhooks->next_health)
        return;
    webhooks->is_asking_health = true;
    control_run(webhooks->parts.control, "health", NULL, "the webhooks", on_health, webhooks);
}

struct webhooks *webhooks_new(const struct webhook_parts *parts)
{
    struct webhooks *webhooks = NEW(struct webhooks);

    webhooks->parts = *parts;
    timer_init(&webhooks->turn, parts->loop, take_turn, webhooks);
    timer_start(&webhooks->turn, TURN_MS);
    return webhooks;
}

void webhooks_free(struct webhooks *webhooks)
{
    if (!webhooks)
        return;
    timer_stop(&webhooks->turn);
    hang_up_from(webhooks, 0);
    free(webhooks);
}
