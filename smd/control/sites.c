#include "smd/control/sites.h"

#include "proto/telemetry.pb-c.h"
#include "sync/peers.h"

enum { TELL_MS = 1000 };

struct sites {
    struct control *control;
    struct replica *replica;
    uint64_t own_guid;
    json_t *urls; /* by port GUID */
    struct timer tell;
};

static void remember(struct sites *sites, uint64_t guid, const char *url)
{
    json_t *key = json_guid(guid);

    json_object_set_new(sites->urls, json_string_value(key), json_printable(url));
    json_decref(key);
}

static void on_note(void *context, uint64_t from, const ProtobufCMessage *body)
{
    remember(context, from, ((const Smd__SiteNote *)body)->url);
}

/* Notes are not retried, and a peer may have restarted, so it is told again and again. */
static void on_own_url(void *context, enum outcome outcome, json_t *result, const char *error)
{
    struct sites *sites = context;
    Smd__SiteNote note = SMD__SITE_NOTE__INIT;

    if (!(note.url = (char *)string_at(result, "url")))
        return;
    remember(sites, sites->own_guid, note.url);
    for (size_t i = 0; i < replica_peer_count(sites->replica); i++)
        replica_send_note(sites->replica, replica_peer_at(sites->replica, i).id, "site",
                          &note.base);
    timer_start(&sites->tell, TELL_MS);
}

static void tell(void *context)
{
    struct sites *sites = context;

    control_run(sites->control, "http-url", NULL, "this member", on_own_url, sites);
}

static void run_sites(void *context, struct call *call, json_t *arguments)
{
    call_succeed(call, json_deep_copy(((struct sites *)context)->urls));
}

struct sites *sites_new(struct loop *loop, struct control *control, struct replica *replica,
                        uint64_t own_guid)
{
    static const struct command commands[] = {{"sites", 0, run_sites}, {0}};
    struct sites *sites = NEW(struct sites);

    *sites = (struct sites){control, replica, own_guid, json_object()};
    timer_init(&sites->tell, loop, tell, sites);
    timer_start(&sites->tell, 0);
    replica_on_note(replica, "site", &smd__site_note__descriptor, on_note, sites);
    control_add(control, commands, sites);
    return sites;
}

void sites_free(struct sites *sites)
{
    timer_stop(&sites->tell);
    json_decref(sites->urls);
    free(sites);
}

void sites_add_to_status(void *context, json_t *status)
{
    const struct sites *sites = context;
    size_t index;
    json_t *sm;

    json_array_foreach(json_object_get(status, "members"), index, sm) {
        json_t *url = json_object_get(sites->urls, string_at(sm, "guid"));

        json_object_set_new(sm, "url", url ? json_copy(url) : json_null());
    }
}
