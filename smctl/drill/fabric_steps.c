/* Steps that act on cables and nodes, through ibsim's console. */
#include <fnmatch.h>
#include <sys/param.h>

#include "base/text.h"
#include "fabric/ibnetdiscover.h"
#include "smctl/drill/play.h"

static bool tell(struct play *play, const char *verb, const struct port *port, const char *more,
                 struct error *error)
{
    char *line = xasprintf("%s \"%s\"[%u] %s", verb,
                           ibnetdiscover_id(port_node(play->lab->cast.topology, port)).text,
                           port->number, more);
    bool good = lab_console(play->lab, line, error);

    free(line);
    return good;
}

static bool is_plugged(const struct play *play, const struct port *port)
{
    EACH(out, play->unplugged)
        if (*out == port || *out == port_peer(play->lab->cast.topology, port))
            return false;
    return port->peer != NONE;
}

/* Unplugs up to `most` of a node's cables, or only of those that lead to switches. */
static bool unplug(struct play *play, const char *name, bool to_switches, unsigned most,
                   struct error *error)
{
    const struct topology *topology = play->lab->cast.topology;
    const struct port *end = cast_find(&play->lab->cast, name, error);
    unsigned count = 0;

    if (!end)
        return false;
    EACH_PORT_OF(port, topology, port_node(topology, end)) {
        if (count == most || !is_plugged(play, port) ||
            (to_switches && port_is_end(port_peer(topology, port))))
            continue;
        if (!tell(play, "Unlink", port, "", error))
            return false;
        PUSH(play->unplugged, port);
        count++;
    }
    return count || fail(error, "%s has no such cable left", name);
}

bool step_unplug(struct play *play, char **words, struct error *error)
{
    return unplug(play, words[0], false, UINT32_MAX, error);
}

bool step_cut(struct play *play, char **words, struct error *error)
{
    return unplug(play, words[0], true, 1, error);
}

bool step_split(struct play *play, char **words, struct error *error)
{
    return unplug(play, words[0], true, UINT32_MAX, error);
}

bool step_heal(struct play *play, char **words, struct error *error)
{
    const struct port *end = words[0] ? cast_find(&play->lab->cast, words[0], error) : NULL;
    bool good = end || !words[0];
    size_t kept = 0;

    EACH(port, play->unplugged) {
        if (good && (!end || (*port)->node == end->node))
            good = tell(play, "ReLink", *port, "", error);
        else
            play->unplugged.items[kept++] = *port;
    }
    play->unplugged.count = kept;
    return good;
}

bool step_reboot(struct play *play, char **words, struct error *error)
{
    const struct topology *topology = play->lab->cast.topology;
    const struct port *end = cast_find(&play->lab->cast, words[0], error);

    if (!end)
        return false;
    char *clear = xasprintf("Clear \"%s\"", ibnetdiscover_id(port_node(topology, end)).text);
    bool good = lab_console(play->lab, clear, error);
    EACH_PORT_OF(port, topology, port_node(topology, end))
        good = good && (!is_plugged(play, port) || tell(play, "ReLink", port, "", error));
    free(clear);
    return good;
}

bool step_lose(struct play *play, char **words, struct error *error)
{
    const struct topology *topology = play->lab->cast.topology;
    const struct port *end = cast_find(&play->lab->cast, words[0], error);
    uint64_t percent;
    bool good = end && ((text_to_number(words[1], &percent) && percent <= 100) ||
                        fail(error, "'%s' is not a percentage", words[1]));

    if (!good)
        return false;
    EACH_PORT_OF(port, topology, port_node(topology, end))
        good = good && (port->peer == NONE ||
                        (tell(play, "Error", port, words[1], error) &&
                         tell(play, "Error", port_peer(topology, port), words[1], error)));
    return good;
}

static bool is_ibsim_id(const struct topology *topology, const char *name)
{
    EACH_NODE(node, topology)
        if (strcmp(ibnetdiscover_id(node).text, name) == 0)
            return true;
    return false;
}

/* ibsim knows a node only by an id made from its GUID, so "leaf1"[3] becomes "S-...0"[3]. */
static bool add_console_word(text_list *line, const struct cast *cast, const char *word,
                             struct error *error)
{
    const char *rest = *word == '"' ? strchr(word + 1, '"') : NULL;
    char *name = rest ? xasprintf("%.*s", (int)(rest - word - 1), word + 1) : NULL;
    const struct port *end = name ? cast_find(cast, name, error) : NULL;
    bool good = end || !name || is_ibsim_id(cast->topology, name);

    if (end)
        words_add(line, "\"%s%s", ibnetdiscover_id(port_node(cast->topology, end)).text, rest);
    else
        words_add(line, "%s", word);
    free(name);
    return good;
}

/* ibsim has no status to return. After its prompt, a complaint starts with "#" or "command", and
 * so does nothing else but the heading of a dump. */
static bool type_and_check(struct lab *lab, const char *line, struct error *error)
{
    static const char prompt[] = "sim> ";
    char *log = lab_read(lab, "ibsim.log");
    size_t known = strlen(log) - MIN(strlen(log), strlen(prompt));
    bool good = lab_console(lab, line, error);

    free(log);
    log = lab_read(lab, "ibsim.log");
    for (const char *at = log + MIN(known, strlen(log)); good && (at = strstr(at, prompt));) {
        at += strlen(prompt);
        if (fnmatch("@(#|command )*", at, FNM_EXTMATCH) == 0 &&
            fnmatch("# Net status*", at, 0) != 0)
            good = fail(error, "ibsim says: %.*s", (int)strcspn(at, "\n"), at);
    }
    free(log);
    return good;
}

bool step_console(struct play *play, char **words, struct error *error)
{
    text_list typed = {0};
    bool good = true;

    for (; good && *words; words++)
        good = add_console_word(&typed, &play->lab->cast, *words, error);
    PUSH(typed, NULL);
    char *line = words_join(typed.items);

    good = good && type_and_check(play->lab, line, error);
    words_clear(&typed);
    free(line);
    return good;
}
