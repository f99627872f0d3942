#include "smd/control/sites.h"

#include "base/framing.h"
#include "proto/telemetry.pb-c.h"
#include "smd/state/records.h"
#include "sync/peers.h"

enum { TELL_MS = 1000 };

struct sites {
    struct replica *replica;
    uint64_t own_guid;
    json_t *urls; /* by port GUID */
    struct timer tell;
    char *own_url; /* NULL without HTTP */
};

static void remember(struct sites *sites, uint64_t guid, const char *url)
{
    json_t *key = json_guid(guid);

    json_object_set_new(sites->urls, json_string_value(key), json_printable(url));
    json_decref(key);
}

static void on_note(void *context, uint64_t from, const ProtobufCMessage *body)
{
    struct sites *sites = context;

    remember(sites, from, ((const Smd__SiteNote *)body)->url);
    record_put(sites->replica, record_key(RECORD_SITE, from), body);
}

/* A page may outlive the member that served it, which then cannot say its site again. */
static void recall(void *context, const char *key, const void *member)
{
    struct sites *sites = context;
    uint64_t guid = record_key_guid(key);
    Smd__SiteNote *note = record_read(sites->replica, record_key(RECORD_SITE, guid));

    if (note)
        remember(sites, guid, note->url);
    message_free(note);
}

/* Notes are not retried, and a peer may have restarted, so it is told again and again. */
static void tell(void *context)
{
    struct sites *sites = context;
    Smd__SiteNote note = SMD__SITE_NOTE__INIT;

    note.url = sites->own_url;
    for (size_t i = 0; i < replica_peer_count(sites->replica); i++)
        replica_send_note(sites->replica, replica_peer_at(sites->replica, i).id, "site",
                          &note.base);
    timer_start_on_beat(&sites->tell, TELL_MS);
}

void sites_set_own_url(struct sites *sites, const char *url)
{
    sites->own_url = xstrdup(url);
    remember(sites, sites->own_guid, url);
    timer_start(&sites->tell, 0);
}

void serve_http_url(void *context, struct call *call, json_t *arguments)
{
    const struct sites *sites = context;

    if (sites->own_url)
        call_succeed(call, json_pack("{so}", "url", json_printable(sites->own_url)));
    else
        call_fail(call, OUTCOME_NOT_FOUND, "this member does not serve HTTP");
}

void serve_sites(void *context, struct call *call, json_t *arguments)
{
    call_succeed(call, json_deep_copy(((struct sites *)context)->urls));
}

struct sites *sites_new(struct loop *loop, struct replica *replica, uint64_t own_guid)
{
    struct sites *sites = NEW(struct sites);

    *sites = (struct sites){replica, own_guid, json_object()};
    timer_init(&sites->tell, loop, tell, sites);
    replica_on_note(replica, "site", &smd__site_note__descriptor, on_note, sites);
    record_each(replica, RECORD_MEMBER, recall, sites);
    return sites;
}

void sites_free(struct sites *sites)
{
    timer_stop(&sites->tell);
    json_decref(sites->urls);
    free(sites->own_url);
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
