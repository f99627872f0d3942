/* `smctl drill`: rehearsing faults on a simulated copy of a fabric. */
#include <unistd.h>

#include "base/text.h"
#include "smctl/command.h"
#include "smctl/drill/play.h"
#include "smctl/drill/shipped.h"
#include "smctl/table.h"

enum { SCENARIO_LIMIT = 64 << 10, IDLE_MS = 1000 };

static int list_shipped(void)
{
    struct libscols_table *table = table_new((const char *[]){"DRILL", "WHAT IT REHEARSES", NULL});

    for (const struct shipped_drill *drill = shipped_drills; drill->name; drill++) {
        const char *summary = drill->text + strspn(drill->text, "# ");

        table_add(table, "%s", drill->name);
        table_add(table, "%.*s", (int)strcspn(summary, "\n"), summary);
    }
    table_print(table);
    return 0;
}

static char *load_scenario(const char *name, struct error *error)
{
    const struct shipped_drill *nearest = shipped_drills;

    for (const struct shipped_drill *drill = shipped_drills; drill->name; drill++)
        if (text_distance(name, drill->name) < text_distance(name, nearest->name))
            nearest = drill;
    if (nearest->name && strcasecmp(name, nearest->name) == 0)
        return xstrdup(nearest->text);
    if (strpbrk(name, "/.") || access(name, F_OK) == 0)
        return text_read_file(name, SCENARIO_LIMIT, error);
    fail(error, "no drill is called '%s'; did you mean '%s'?", name, nearest->name);
    return NULL;
}

/* Without `play`, only checks the steps, so that a typing mistake does not wait for its turn. */
static bool run_lines(struct play *play, const char *name, const char *scenario,
                      struct error *error)
{
    char *copy = xstrdup(scenario), *rest = copy;
    unsigned number = 0;
    bool good = true;

    for (const char *line; good && (line = strsep(&rest, "\n"));) {
        number++;
        good = (play ? step_play(play, line, error) : step_check(line, error)) ||
               fail_within(error, "%s:%u", name, number);
    }
    free(copy);
    return good && (!play || !play->unchecked || step_play(play, "settle", error));
}

static void introduce(const struct play *play)
{
    const struct cast *cast = &play->lab->cast;

    for (int i = 0; i < MEMBERS; i++)
        if (cast->members[i])
            play_say(play, "sm%d is %s, cabled to %s", i + 1,
                     node_label(port_node(cast->topology, cast->members[i])).text,
                     port_label(cast->topology, port_peer(cast->topology, cast->members[i])).text);
}

static void stay(struct play *play)
{
    const struct lab *lab = play->lab;
    struct error error;
    char *line = NULL;
    size_t room = 0;

    printf("\nThe lab stays up until Ctrl-C. Type steps here, such as 'kill sm1' or 'run host1 "
           "ibstat'.\n"
           "From another terminal:\n"
           "  cd %s\n"
           "  %s --socket sm1/control status\n"
           "  IBSIM_SOCKNAME=%s ibsim-run ibnetdiscover\n"
           "  echo Help >console; tail ibsim.log\n",
           lab->folder, lab->smctl, getenv("IBSIM_SOCKNAME"));
    for (const struct lab_member *member = lab->members; member < lab->members + MEMBERS; member++)
        if (member->port)
            printf("The page of %s: http://127.0.0.1:%u/\n", member->name, member->http.number);
    printf("To change things there, sign in as admin with %s.\n", lab->password);
    fflush(stdout);
    while (pause_ms(0) && getline(&line, &room, stdin) >= 0)
        if (!step_play(play, line, &error))
            complain("%s", error.text);
    free(line);
    while (pause_ms(IDLE_MS))
        continue;
}

static text_list list_option(const struct invocation *invocation, const char *name)
{
    text_list list = {0};
    size_t index;
    json_t *item;

    json_array_foreach(json_object_get(invocation->options, name), index, item)
        words_add(&list, "%s", json_string_value(item));
    return list;
}

static int play_on(const struct invocation *invocation, const struct topology *topology,
                   const char *scenario)
{
    text_list flags = list_option(invocation, "set"), hosts = list_option(invocation, "member");
    struct lab lab = {.smd_flags = &flags, .serves_http = flag_at(invocation->options, "stay")};
    struct play play = {&lab, now_ms(), now_ms()};
    struct error error = {"interrupted"};

    process_catch_signals();
    bool opened = cast_choose(&lab.cast, topology, &hosts, &error) && lab_open(&lab, &error);
    if (opened)
        introduce(&play);
    bool good = opened && run_lines(&play, invocation->words[0], scenario, &error);
    bool interrupted = !pause_ms(0);
    if (good)
        play_say(&play, "every promise was kept");
    else
        complain("%s", interrupted ? "interrupted" : error.text);
    if (opened && !interrupted && lab.serves_http)
        stay(&play);
    bool keep = opened && (flag_at(invocation->options, "keep") || (!good && !interrupted));
    if (keep)
        printf("The logs are in %s.\n", lab.folder);
    play_clear(&play);
    lab_close(&lab, keep);
    words_clear(&flags);
    words_clear(&hosts);
    return good ? 0 : EXIT_FAILURE;
}

int run_drill(const struct invocation *invocation)
{
    const char *path = text_at(invocation->options, "topology");
    struct topology *topology = NULL;
    struct error error;
    int status = 0;

    if (!invocation->word_count)
        return list_shipped();
    char *scenario = load_scenario(invocation->words[0], &error);
    if (scenario && flag_at(invocation->options, "print"))
        fputs(scenario, stdout);
    else if (scenario && run_lines(NULL, invocation->words[0], scenario, &error) &&
             (topology = *path ? cast_read_fabric(path, &error) : cast_default_fabric()))
        status = play_on(invocation, topology, scenario);
    else
        status = complain("%s", error.text);
    topology_free(topology);
    free(scenario);
    return status;
}
