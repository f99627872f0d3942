#include "smctl/drill/play.h"

#include <stdarg.h>

#include "base/text.h"

enum { MANY = 64 };

static bool step_hold(struct play *play, char **words, struct error *error)
{
    char *end;
    double seconds = strtod(words[0], &end);

    if (*end || !(seconds >= 0 && seconds <= 86400))
        return fail(error, "'%s' is not a number of seconds", words[0]);
    return pause_ms((unsigned)(seconds * 1000)) || fail(error, "interrupted");
}

static bool step_allow_lid_moves(struct play *play, char **words, struct error *error)
{
    play->lids_may_move = true;
    return true;
}

static const struct verb {
    const char *name, *usage;
    step_action *play;
    size_t least, most;
    bool only_looks;
} verbs[] = {
    {"start", "MEMBER|all [FLAG...]", step_start, 1, MANY},
    {"opensm", "MEMBER [FLAG...]", step_opensm, 1, MANY},
    {"kill", "MEMBER|all", step_kill, 1, 1},
    {"crash-at", "MEMBER POINT", step_crash_at, 2, 2, true},
    {"crashed", "MEMBER", step_crashed, 1, 1},
    {"stop", "MEMBER", step_stop, 1, 1},
    {"freeze", "MEMBER", step_freeze, 1, 1},
    {"thaw", "MEMBER", step_thaw, 1, 1},
    {"isolate", "MEMBER", step_isolate, 1, 1},
    {"rejoin", "MEMBER", step_rejoin, 1, 1},
    {"wipe", "MEMBER|all", step_wipe, 1, 1},
    {"corrupt", "MEMBER", step_corrupt, 1, 1},
    {"fill-disk", "MEMBER", step_fill_disk, 1, 1},
    {"ctl", "MEMBER COMMAND...", step_ctl, 2, MANY},
    {"ctl-refused", "MEMBER COMMAND...", step_ctl_refused, 2, MANY},
    {"begin", "MEMBER COMMAND...", step_begin, 2, MANY},
    {"show", "MEMBER COMMAND...", step_show, 2, MANY, true},
    {"run", "NODE PROGRAM...", step_run, 2, MANY, true},
    {"write", "FILE TEXT...", step_write, 2, MANY, true},
    {"unplug", "NODE", step_unplug, 1, 1},
    {"cut", "SWITCH", step_cut, 1, 1},
    {"split", "SWITCH", step_split, 1, 1},
    {"heal", "[NODE]", step_heal, 0, 1},
    {"reboot", "NODE", step_reboot, 1, 1},
    {"lose", "NODE PERCENT", step_lose, 2, 2},
    {"console", "LINE...", step_console, 1, MANY},
    {"hold", "SECONDS", step_hold, 1, 1, true},
    {"settle", "[MEMBER]", step_settle, 0, 1, true},
    {"allow-lid-moves", "", step_allow_lid_moves, 0, 0, true},
    {"same-tables", "", step_same_tables, 0, 0, true},
    {"no-election", "", step_no_election, 0, 0, true},
    {"status-has", "MEMBER TEXT...", step_status_has, 2, MANY, true},
    {"log-has", "MEMBER TEXT...", step_log_has, 2, MANY, true},
    {"output-has", "TEXT...", step_output_has, 1, MANY, true},
};

struct step {
    char *text;
    char *words[MANY + 3];
    size_t count;
    const struct verb *verb; /* NULL for an empty line */
};

static bool parse(const char *line, struct step *step, struct error *error)
{
    const struct verb *verb = verbs;
    char *rest = NULL;

    *step = (struct step){xasprintf("%.*s", (int)strcspn(line, "#"), line)};
    for (char *word = strtok_r(step->text, " \t\r\n", &rest); word && step->count < MANY + 2;
         word = strtok_r(NULL, " \t\r\n", &rest))
        step->words[step->count++] = word;
    if (!step->count)
        return true;
    for (size_t i = 0; i < COUNT_OF(verbs); i++)
        if (text_distance(step->words[0], verbs[i].name) <
            text_distance(step->words[0], verb->name))
            verb = &verbs[i];
    if (strcasecmp(step->words[0], verb->name) != 0)
        return fail(error, "no step is called '%.40s'; did you mean '%s'?", step->words[0],
                    verb->name);
    if (step->count - 1 < verb->least || step->count - 1 > verb->most)
        return fail(error, "the step is: %s %s", verb->name, verb->usage);
    step->verb = verb;
    return true;
}

bool step_check(const char *line, struct error *error)
{
    struct step step;
    bool good = parse(line, &step, error);

    free(step.text);
    return good;
}

bool step_play(struct play *play, const char *line, struct error *error)
{
    struct step step;
    bool good = parse(line, &step, error);

    if (good && step.verb) {
        char *text = words_join(step.words);

        if (step.verb->play != step_settle)
            play_say(play, "%s", text);
        if (!step.verb->only_looks) {
            play->acted_at = now_ms();
            play->unchecked = true;
        }
        good = step.verb->play(play, step.words + 1, error);
        free(text);
    }
    free(step.text);
    return good;
}

char *words_join(char *const *words)
{
    char *text = xstrdup(*words ? *words++ : "");

    for (; *words; words++) {
        char *longer = xasprintf("%s %s", text, *words);

        free(text);
        text = longer;
    }
    return text;
}

struct lab_member *play_member(struct play *play, const char *word, struct error *error)
{
    for (int i = 0; i < MEMBERS; i++)
        if (strcasecmp(word, play->lab->members[i].name) == 0)
            return cast_find(&play->lab->cast, word, error) ? &play->lab->members[i] : NULL;
    fail(error, "'%s' is no member: they are sm1 to sm%d", word, MEMBERS);
    return NULL;
}

void play_say(const struct play *play, const char *format, ...)
{
    char text[1024];
    va_list arguments;

    va_start(arguments, format);
    text_vformat(text, sizeof(text), format, arguments);
    va_end(arguments);
    printf("%8.3f  %s\n", (double)(now_ms() - play->began_at) / 1000, text);
    fflush(stdout);
}

void play_clear(struct play *play)
{
    json_decref(play->lids);
    json_decref(play->seen);
    json_decref(play->seen_earlier);
    free(play->output);
    free(play->unplugged.items);
}
