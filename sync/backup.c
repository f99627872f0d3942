#include "sync/backup.h"

#include <openssl/crypto.h>

#include "base/json.h"

enum { BACKUP_VERSION = 1 };

json_t *backup_from_records(const struct batch *records)
{
    json_t *values = json_object();

    EACH(change, records->changes) {
        size_t room = 2 * change->value->size + 1;
        char *digits = xcalloc(room, 1);

        OPENSSL_buf2hexstr_ex(digits, room, NULL, change->value->bytes, change->value->size, '\0');
        json_object_set_new(values, change->key, json_string(digits));
        free(digits);
    }
    return json_pack("{si so}", "smd_backup", BACKUP_VERSION, "records", values);
}

static bool add_record(struct batch *records, const char *key, json_t *digits)
{
    struct blob *value = blob_filled(json_string_length(digits) / 2, 0);
    bool good = json_is_string(digits) && OPENSSL_hexstr2buf_ex(value->bytes, value->size, NULL,
                                                                json_string_value(digits), '\0');

    batch_add(records, key, value, true);
    blob_unref(value);
    return good;
}

struct batch *backup_to_records(json_t *backup, struct error *error)
{
    json_int_t version = number_at(backup, "smd_backup");
    json_t *values = json_object_get(backup, "records"), *digits;
    struct batch *records = batch_new();
    bool good = true;
    const char *key;

    if (version > BACKUP_VERSION)
        good = fail(error, "it has format %lld, from a later smd", version);
    else if (version < 1 || !json_is_object(values))
        good = fail(error, "it is not a backup of smd");
    json_object_foreach(values, key, digits)
        good = good &&
               (add_record(records, key, digits) || fail(error, "record %.80s is damaged", key));
    if (good)
        return records;
    batch_unref(records);
    return NULL;
}
