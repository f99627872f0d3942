#include "sync/backup.h"

#include <endian.h>

#include <openssl/crypto.h>

#include "base/json.h"
#include "sync/checksums.h"

enum { BACKUP_VERSION = 1 };

static json_t *json_hex(const void *bytes, size_t size)
{
    char *digits = xcalloc(2 * size + 1, 1);

    OPENSSL_buf2hexstr_ex(digits, 2 * size + 1, NULL, bytes, size, '\0');
    json_t *text = json_string(digits);
    free(digits);
    return text;
}

json_t *backup_from_records(const struct batch *records)
{
    json_t *values = json_object(), *checksums = json_object();

    EACH(change, records->changes) {
        uint64_t checksum = htobe64(record_checksum(change->key, change->value));

        json_object_set_new(values, change->key,
                            json_hex(change->value->bytes, change->value->size));
        json_object_set_new(checksums, change->key, json_hex(&checksum, sizeof(checksum)));
    }
    return json_pack("{si so so}", "smd_backup", BACKUP_VERSION, "records", values, "checksums",
                     checksums);
}

static bool read_values(json_t *values, struct batch *into, struct error *error)
{
    const char *key;
    json_t *digits;

    json_object_foreach(values, key, digits) {
        struct blob *value = blob_filled(json_string_length(digits) / 2, 0);
        bool good =
            json_is_string(digits) &&
            OPENSSL_hexstr2buf_ex(value->bytes, value->size, NULL, json_string_value(digits), '\0');

        batch_add(into, key, value, true);
        blob_unref(value);
        if (!good)
            return fail(error, "record %.80s is damaged", key);
    }
    return true;
}

static bool check(struct batch *records, json_t *values, struct error *error)
{
    struct batch *checksums = batch_new();
    struct losses losses = {0};
    bool good = read_values(values, checksums, error);
    char lost[160];

    checksums_sift(records, checksums, &losses);
    if (good && losses.named.count) {
        losses_describe(&losses, lost, sizeof(lost));
        good = fail(error, "it is damaged, in %s", lost);
    }
    losses_clear(&losses);
    batch_unref(checksums);
    return good;
}

struct batch *backup_to_records(json_t *backup, struct error *error)
{
    json_int_t version = number_at(backup, "smd_backup");
    json_t *values = json_object_get(backup, "records");
    json_t *checksums = json_object_get(backup, "checksums");
    struct batch *records = batch_new();

    if (version > BACKUP_VERSION)
        fail(error, "it has format %lld, from a later smd", version);
    else if (version < 1 || !json_is_object(values))
        fail(error, "it is not a backup of smd");
    else if (read_values(values, records, error) &&
             (!checksums || check(records, checksums, error)))
        return records;
    batch_unref(records);
    return NULL;
}
