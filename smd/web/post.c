#include "smd/web/post.h"

#include <pthread.h>
#include <stdatomic.h>

#include <curl/curl.h>

#include "base/version.h"

enum { PATIENCE_MS = 15000 };

struct post {
    pthread_t thread;
    CURLM *multi; /* only so that the loop can wake the thread */
    CURL *transfer;
    struct curl_slist *headers;
    CURLcode code;
    atomic_bool is_cancelled, has_ended;
};

static size_t discard(char *bytes, size_t size, size_t count, void *context)
{
    return size * count;
}

static void *carry_out(void *context)
{
    struct post *post = context;
    int running = 1;

    while (!post->is_cancelled && curl_multi_perform(post->multi, &running) == CURLM_OK && running)
        curl_multi_poll(post->multi, NULL, 0, PATIENCE_MS, NULL);
    const CURLMsg *end = curl_multi_info_read(post->multi, &(int){0});
    post->code = end ? end->data.result : CURLE_ABORTED_BY_CALLBACK;
    post->has_ended = true;
    return NULL;
}

struct post *post_start(const char *url, const text_list *headers, const char *body)
{
    struct post *post = NEW(struct post);
    CURL *transfer = post->transfer = curl_easy_init();

    post->headers = curl_slist_append(NULL, "Expect:");
    EACH(header, *headers)
        post->headers = curl_slist_append(post->headers, *header);
    curl_easy_setopt(transfer, CURLOPT_URL, url);
    curl_easy_setopt(transfer, CURLOPT_HTTPHEADER, post->headers);
    curl_easy_setopt(transfer, CURLOPT_COPYPOSTFIELDS, body);
    curl_easy_setopt(transfer, CURLOPT_USERAGENT, "smd/" SMD_VERSION);
    curl_easy_setopt(transfer, CURLOPT_TIMEOUT_MS, (long)PATIENCE_MS);
    curl_easy_setopt(transfer, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(transfer, CURLOPT_WRITEFUNCTION, discard);
    post->multi = curl_multi_init();
    curl_multi_add_handle(post->multi, transfer);
    if (pthread_create(&post->thread, NULL, carry_out, post) != 0) {
        post->thread = 0;
        post->code = CURLE_FAILED_INIT;
        post->has_ended = true;
    }
    return post;
}

bool post_has_ended(const struct post *post)
{
    return post->has_ended;
}

bool post_end(struct post *post, struct error *error)
{
    long status = 0;

    post->is_cancelled = true;
    curl_multi_wakeup(post->multi);
    if (post->thread)
        pthread_join(post->thread, NULL);
    curl_easy_getinfo(post->transfer, CURLINFO_RESPONSE_CODE, &status);
    bool good = status / 100 == 2 || (status ? fail(error, "it answered %ld", status)
                                             : fail(error, "%s", curl_easy_strerror(post->code)));
    curl_multi_remove_handle(post->multi, post->transfer);
    curl_easy_cleanup(post->transfer);
    curl_multi_cleanup(post->multi);
    curl_slist_free_all(post->headers);
    free(post);
    return good;
}
