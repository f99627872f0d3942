/* Records that pass their checksums and are still wrong, as a faulty release might write them. The
 * input picks a type of record, and changes bytes in the master's. The standby mirrors those,
 * answers from them, and takes over. */
#include "tests/fuzz/cluster.h"

#include "smd/state/records.h"

struct edit {
    uint8_t place[2], value;
};

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void note_first_key(void *context, const char *key, const struct blob *value)
{
    struct record_key *first = context;

    if (value->size && (!first->text[0] || strcmp(key, first->text) < 0))
        snprintf(first->text, sizeof(first->text), "%s", key);
}

static void spoil(struct replica *replica, struct record_key key, const struct edit *edits,
                  size_t count)
{
    const struct blob *sound = record_packed(replica, key);
    struct blob *spoilt = blob_copy(sound->bytes, sound->size);

    for (const struct edit *edit = edits; edit < edits + count; edit++)
        spoilt->bytes[(edit->place[0] | edit->place[1] << 8) % spoilt->size] = edit->value;
    replica_restore(replica, key.text, spoilt);
    blob_unref(spoilt);
}

static void make_more_records(void)
{
    json_t *plan = site_command(devices.master, "cables-plan", "{}", &(struct error){0});

    site_ask(devices.master, "cables-keep", json_pack("{sO}", "csv", json_object_get(plan, "text")),
             ignore_answer, NULL);
    json_decref(plan);
    devices_run("drain", "{\"target\": \"spine1\", \"reason\": \"a fan\"}");
    devices_run("job-start", "{\"name\": \"two\", \"hosts\": [\"h0\", \"h2\"]}");
    devices_run("job-end", "{\"name\": \"two\"}");
    devices_run("user-set", "{\"name\": \"ann\", \"role\": \"tenant\", \"keys\": [\"8-9\"], "
                            "\"hosts\": [\"h1\"]}");
    devices_run("token-create", "{\"user\": \"ann\", \"name\": \"first\"}");
    world_run(devices.world, 2500);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    if (!size || bytes[0] >= RECORD_TYPES)
        return -1;
    struct record_key key = {bytes[0]};

    cluster_start();
    make_more_records();
    struct replica *replica = devices.master->member->replica;
    record_each_packed(replica, key.type, note_first_key, &key);
    if (key.text[0]) {
        spoil(replica, key, (const struct edit *)(bytes + 1), (size - 1) / sizeof(struct edit));
        world_run(devices.world, 20);
        cluster_read_all(devices.standby);
        site_kill(devices.master);
        world_run(devices.world, 2000);
        cluster_read_all(devices.standby);
    }
    cluster_end();
    return 0;
}
