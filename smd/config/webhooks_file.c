#include "smd/config/webhooks_file.h"

#include <curl/curl.h>
#include <openssl/evp.h>

#include "base/framing.h"
#include "base/text.h"
#include "proto/audit.pb-c.h"

enum { FILE_LIMIT = 64 << 10, SHORTEST_KEY = 16, LONGEST_SECRET = 256 };

/* Standard Webhooks writes a key in base64 after this. */
#define ENCODED_KEY "whsec_"

static bool is_web_address(const char *text)
{
    CURLU *url = curl_url();
    bool good = (strncasecmp(text, "http://", 7) == 0 || strncasecmp(text, "https://", 8) == 0) &&
                curl_url_set(url, CURLUPART_URL, text, 0) == CURLUE_OK;

    curl_url_cleanup(url);
    return good;
}

/* Returns the key's length, which is not positive if the secret is malformed. */
static int decode_key(const char *secret, uint8_t key[LONGEST_SECRET])
{
    if (strncmp(secret, ENCODED_KEY, strlen(ENCODED_KEY)) != 0)
        return (int)((uint8_t *)mempcpy(key, secret, strlen(secret)) - key);
    const char *code = secret + strlen(ENCODED_KEY);
    int padding = (int)(strlen(code) - strcspn(code, "="));
    return EVP_DecodeBlock(key, (const uint8_t *)code, (int)strlen(code)) - padding;
}

/* A message never quotes the line, since a URL may hold a secret too. */
static bool read_receiver(Smd__Webhooks *file, char *line, struct error *error)
{
    Smd__Webhooks__Receiver receiver = SMD__WEBHOOKS__RECEIVER__INIT;
    char *rest, *url = strtok_r(line, " \t", &rest);
    uint8_t key[LONGEST_SECRET];

    if (!url || *url == '#')
        return true;
    const char *secret = strtok_r(NULL, " \t", &rest), *extra = strtok_r(NULL, " \t", &rest);
    if (!is_web_address(url) || !secret || (extra && *extra != '#'))
        return fail(error, "expected an http:// or https:// URL, a space and a secret");
    int size = strlen(secret) <= LONGEST_SECRET ? decode_key(secret, key) : 0;
    if (size < SHORTEST_KEY)
        return fail(error,
                    "a secret is %d to %d characters, or " ENCODED_KEY " and a key in base64",
                    SHORTEST_KEY, LONGEST_SECRET);
    for (size_t i = 0; i < file->n_receivers; i++)
        if (strcmp(file->receivers[i]->url, url) == 0)
            return fail(error, "that URL is on an earlier line too");
    if (file->n_receivers == MOST_WEBHOOKS)
        return fail(error, "smd takes at most %d webhooks", MOST_WEBHOOKS);
    receiver.url = url;
    receiver.key = bytes_field(key, (size_t)size);
    file->receivers[file->n_receivers++] = message_copy(&receiver.base);
    return true;
}

struct blob *webhooks_parse(char *text, struct error *error)
{
    Smd__Webhooks__Receiver *receivers[MOST_WEBHOOKS];
    Smd__Webhooks file = SMD__WEBHOOKS__INIT;
    bool good = true;

    file.receivers = receivers;
    for (unsigned number = 1; good && text; number++)
        good = read_receiver(&file, strsep(&text, "\n"), error) ||
               fail_within(error, "line %u", number);
    struct blob *packed = good ? message_pack(&file.base) : NULL;
    for (size_t i = 0; i < file.n_receivers; i++)
        message_free(receivers[i]);
    return packed;
}

struct blob *webhooks_read(const char *path, struct error *error)
{
    char *text = text_read_file(path, FILE_LIMIT, error);
    struct blob *packed = text ? webhooks_parse(text, error) : NULL;

    if (text && !packed)
        fail_within(error, "%s", path);
    free(text);
    return packed;
}
