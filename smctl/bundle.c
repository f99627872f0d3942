/* The command "support-bundle". A bundle is the text of ibnetdiscover with everything else in
 * comments after it, so whatever reads a topology reads a bundle. */
#include <errno.h>
#include <time.h>
#include <unistd.h>

#include "base/alloc.h"
#include "smctl/listings.h"

/* Only these go in, and none of them answers with a key. */
static const struct {
    const char *command, *arguments;
} sections[] = {
    {"status", "{}"},
    {"health", "{}"},
    {"links", "{\"problems\": true}"},
    {"partition-list", "{\"members\": true}"},
    {"groups", "{}"},
    {"sa-stats", "{}"},
    {"events", "{}"},
};

static void write_section(FILE *out, const char *socket, const char *command, const char *given)
{
    json_t *arguments = json_loads(given, 0, NULL);
    struct error error;
    json_t *result = (strcmp(command, "links") == 0 ? ask_for_all_pages : ask_daemon)(
        socket, command, arguments, &error);

    if (!result)
        result = json_pack("{ss}", "error", error.text);
    char *text = json_dumps(result, JSON_INDENT(1) | JSON_ENCODE_ANY), *rest = text;
    fprintf(out, "\n#### %s\n", command);
    while (rest)
        fprintf(out, "# %s\n", strsep(&rest, "\n"));
    free(text);
    json_decref(result);
    json_decref(arguments);
}

static void write_bundle(FILE *out, const char *socket)
{
    struct error error;
    json_t *topology = ask_daemon(socket, "topology", NULL, &error);

    fputs("# An smd support bundle: the fabric, and then what smd says of it.\n", out);
    if (topology)
        fputs(text_at(topology, "text"), out);
    else
        complain("the bundle has no topology: %s", error.text);
    json_decref(topology);
    for (size_t i = 0; i < COUNT_OF(sections); i++)
        write_section(out, socket, sections[i].command, sections[i].arguments);
}

int run_support_bundle(const struct invocation *invocation)
{
    struct error error;
    json_t *status = ask_daemon(invocation->socket, "status", NULL, &error);
    char usual[64];

    if (!status)
        return complain("%s", error.text);
    json_decref(status);
    strftime(usual, sizeof(usual), "smd-bundle-%Y%m%d-%H%M%S.txt", gmtime(&(time_t){time(NULL)}));
    const char *path = invocation->word_count ? invocation->words[0] : usual;
    if (strcmp(path, "-") == 0) {
        write_bundle(stdout, invocation->socket);
        return 0;
    }
    FILE *out = fopen(path, "wx");
    if (!out)
        return complain("cannot create %s: %s", path, strerror(errno));
    write_bundle(out, invocation->socket);
    bool failed = ferror(out);
    if (fclose(out) != 0 || failed) {
        complain("cannot write %s: %s", path, strerror(errno));
        unlink(path);
        return EXIT_FAILURE;
    }
    json_t *result = json_pack("{ss}", "file", path);
    if (invocation->json)
        print_json(result);
    else
        printf("Wrote %s. It names your nodes and partitions, and holds no key.\n", path);
    json_decref(result);
    return 0;
}
