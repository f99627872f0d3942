#include "fabric/cable_plan.h"

#include <ctype.h>
#include <strings.h>

#include "base/text.h"

enum { MOST_COLUMNS = 64, CELL_SIZE = 160, HIGHEST_PORT = 254, ABSENT = -1 };

struct row {
    struct label cells[MOST_COLUMNS];
    int count;
    bool has_open_quote;
};

struct layout {
    char separator; /* 0 until the headings have been found */
    int device[2], port[2], link_type;
};

struct label plan_name(const char *text)
{
    struct label name = {""};
    size_t length = 0;
    bool after_space = false;

    for (; *text && length + 2 < sizeof(name.text); text++) {
        bool is_no_break_space = strncmp(text, "\xc2\xa0", 2) == 0;

        text += is_no_break_space;
        if (is_no_break_space || isspace((unsigned char)*text)) {
            after_space = length > 0;
            continue;
        }
        if (after_space)
            name.text[length++] = ' ';
        name.text[length++] = *text;
        after_space = false;
    }
    text_make_printable(name.text);
    return name;
}

/* Returns where the cell ends. Within quotes, it may hold separators and line ends. */
static const char *read_cell(const char *at, char separator, struct row *row)
{
    char text[CELL_SIZE];
    size_t length = 0;

    at += strspn(at, " ");
    bool is_quoted = *at == '"';
    for (at += is_quoted; *at && (is_quoted || (*at != separator && *at != '\n')); at++) {
        if (is_quoted && *at == '"' && at[1] != '"') {
            is_quoted = false;
            continue;
        }
        at += is_quoted && *at == '"';
        if (length + 1 < sizeof(text))
            text[length++] = *at;
    }
    text[length] = '\0';
    row->has_open_quote |= is_quoted;
    if (row->count < MOST_COLUMNS)
        row->cells[row->count++] = plan_name(text);
    return at;
}

/* Returns the start of the next row. */
static const char *read_row(const char *at, char separator, struct row *row)
{
    row->count = 0;
    row->has_open_quote = false;
    while (*(at = read_cell(at, separator, row)) == separator)
        at++;
    return at + (*at == '\n');
}

static const char *cell(const struct row *row, int column)
{
    return column >= 0 && column < row->count ? row->cells[column].text : "";
}

/* Whether it is one of the words, which have a space on each side. */
static bool is_among(const char *word, size_t length, const char *words)
{
    char spaced[sizeof(struct label) + 2];

    snprintf(spaced, sizeof(spaced), " %.*s ", (int)length, word);
    return strstr(words, spaced) != NULL;
}

/* Its letters and digits, in lower case. */
static struct label heading_of(const char *text)
{
    struct label heading = {""};
    size_t length = 0;

    if (strncasecmp(text, "#Fields:", strlen("#Fields:")) == 0)
        text += strlen("#Fields:");
    for (; *text; text++)
        if (isalnum((unsigned char)*text))
            heading.text[length++] = (char)tolower((unsigned char)*text);
    return heading;
}

/* Whether the heading is one of `things` with one of `sides` before or after it. */
static bool is_headed(const char *heading, const char *things, const char *sides)
{
    size_t length = strlen(heading);

    for (size_t cut = 1; cut < length; cut++) {
        const char *rest = heading + cut;

        if ((is_among(heading, cut, sides) && is_among(rest, length - cut, things)) ||
            (is_among(heading, cut, things) && is_among(rest, length - cut, sides)))
            return true;
    }
    return false;
}

/* Headings that say which end they are of come first; plain ones fill what is left, in order. */
static bool find_columns(const struct row *row, const char *things, const char *plain,
                         int columns[2])
{
    static const char *const sides[] = {" start from source src local near a 1 ",
                                        " end to destination dest dst remote peer far b z 2 "};

    columns[0] = columns[1] = ABSENT;
    for (int i = 0; i < row->count; i++)
        for (int end = 0; end < 2; end++)
            if (columns[end] == ABSENT &&
                is_headed(heading_of(cell(row, i)).text, things, sides[end]))
                columns[end] = i;
    for (int i = 0; i < row->count; i++) {
        struct label heading = heading_of(cell(row, i));
        int end = columns[0] != ABSENT;

        if (columns[end] == ABSENT && is_among(heading.text, strlen(heading.text), plain))
            columns[end] = i;
    }
    return columns[0] != ABSENT && columns[1] != ABSENT;
}

static bool read_headings(const struct row *row, struct layout *layout)
{
    layout->link_type = ABSENT;
    for (int i = 0; i < row->count; i++)
        if (strcmp(heading_of(cell(row, i)).text, "linktype") == 0)
            layout->link_type = i;
    return find_columns(row, " port portnumber switchport ", " port portnumber switchport ",
                        layout->port) &&
           find_columns(row, " device switch node host name devicename switchname ",
                        " device switch node host devicename switchname from to peer source "
                        "destination leaf spine ",
                        layout->device);
}

/* Passes over a word, in any case, and the spaces and underscores after it. */
static bool skip_word(const char **at, const char *word)
{
    if (strncasecmp(*at, word, strlen(word)) != 0)
        return false;
    *at += strlen(word);
    *at += strspn(*at, " _");
    return true;
}

static bool take_number(const char **at, unsigned *number)
{
    size_t digits = strspn(*at, "0123456789");

    if (!digits || digits > 6)
        return false;
    *number = (unsigned)strtoul(*at, NULL, 10);
    *at += digits;
    *at += strspn(*at, " _");
    return true;
}

/* "21", "Port 21" or "P21"; or "21.0", as a spreadsheet may have it. */
static bool read_port_number(const char *at, unsigned *port)
{
    if (!skip_word(&at, "port"))
        skip_word(&at, "p");
    return take_number(&at, port) && (!*at || (*at == '.' && !at[1 + strspn(at + 1, "0")]));
}

/* "Blade 06_Port 2/17" is port 17 of the second chip on a director's sixth leaf blade. */
static bool read_blade(const char *device, const char *at, struct planned_end *end)
{
    unsigned blade, chip = 1;

    if (!skip_word(&at, "blade") || !take_number(&at, &blade) || !skip_word(&at, "port") ||
        !take_number(&at, &end->port))
        return false;
    if (skip_word(&at, "/")) {
        chip = end->port;
        if (!take_number(&at, &end->port))
            return false;
    }
    snprintf(end->device.text, sizeof(end->device.text), "%.64s/L%02u/U%u", device, blade, chip);
    return !*at;
}

static bool read_end(const char *device, const char *port, struct planned_end *end,
                     struct error *error)
{
    size_t length = strlen(device);
    char adapter[2 * sizeof(struct label)];

    *end = (struct planned_end){plan_name(device)};
    if (!length)
        return fail(error, "one end of the cable has no device");
    if (strncasecmp(device, "0x", 2) == 0 && !text_to_guid(device, &end->guid))
        end->guid = 0;
    if (read_port_number(port, &end->port) || read_blade(device, port, end))
        return (end->port && end->port <= HIGHEST_PORT) ||
               fail(error, "%s can have no port %u", device, end->port);
    if (*port && (strchr(port, '/') || !isalpha((unsigned char)*port)) &&
        strncasecmp(port, device, length) != 0)
        return fail(error, "'%s' is no port of %s; give the number that `smctl links` shows", port,
                    device);
    bool repeats_host = strncasecmp(port, device, length) == 0 && strchr(" .", port[length]);
    snprintf(adapter, sizeof(adapter), "%s %s", repeats_host ? "" : device, port);
    *end = (struct planned_end){plan_name(adapter), 0, end->guid};
    return true;
}

/* Not a blank row, a comment, the headings again, a spare port or a cable of another network. */
static bool is_cable(const struct row *row, const struct layout *layout)
{
    bool has_both_ends = true;

    for (int end = 0; end < 2; end++)
        has_both_ends &= *cell(row, layout->device[end]) || *cell(row, layout->port[end]);
    return has_both_ends && cell(row, 0)[0] != '#' &&
           (layout->link_type == ABSENT || strcasecmp(cell(row, layout->link_type), "Data") == 0) &&
           (read_port_number(cell(row, layout->port[0]), &(unsigned){0}) ||
            !read_headings(row, &(struct layout){0}));
}

/* Sets the separator if the line holds the headings, or is the first of a plan that has none. */
static void find_layout(const char *at, struct row *row, struct layout *layout)
{
    char *line = xasprintf("%.*s", (int)strcspn(at, "\n"), at);
    unsigned port;

    for (const char *separator = ",;\t"; *separator && !layout->separator; separator++) {
        read_row(line, *separator, row);
        if (row->count >= 4 && read_headings(row, layout))
            layout->separator = *separator;
        else if (row->count == 4 && cell(row, 0)[0] != '#' &&
                 read_port_number(cell(row, 1), &port) && read_port_number(cell(row, 3), &port))
            *layout = (struct layout){*separator, {0, 2}, {1, 3}, ABSENT};
    }
    free(line);
}

static bool add_cable(struct cable_plan *plan, const struct row *row, const struct layout *layout,
                      struct error *error)
{
    struct planned_cable cable;

    if (row->has_open_quote)
        return fail(error, "a quotation mark is never closed");
    if (!is_cable(row, layout))
        return true;
    if (plan->cables.count == MOST_PLANNED_CABLES)
        return fail(error, "a plan may have %d cables", MOST_PLANNED_CABLES);
    for (int end = 0; end < 2; end++)
        if (!read_end(cell(row, layout->device[end]), cell(row, layout->port[end]),
                      &cable.ends[end], error))
            return false;
    PUSH(plan->cables, cable);
    return true;
}

static bool add_cables(struct cable_plan *plan, const char *at, struct error *error)
{
    enum { LONGEST_BANNER = 200 };
    struct layout layout = {0};
    struct row row;
    size_t line = 1, before = plan->cables.count;

    if (strnlen(at, LARGEST_CABLE_PLAN + 1) > LARGEST_CABLE_PLAN)
        return fail(error, "a plan may have %d MiB", LARGEST_CABLE_PLAN >> 20);
    skip_word(&at, "\xef\xbb\xbf");
    while (*at && (layout.separator || line <= LONGEST_BANNER)) {
        const char *next = strchrnul(at, '\n');

        if (!layout.separator)
            find_layout(at, &row, &layout);
        if (layout.separator && at[strspn(at, " ")] != '#') {
            next = read_row(at, layout.separator, &row);
            if (!add_cable(plan, &row, &layout, error))
                return fail_within(error, "line %zu", line);
        } else {
            next += *next == '\n';
        }
        for (; at < next; at++)
            line += *at == '\n';
    }
    if (!layout.separator)
        return fail(error, "no row has the headings of a plan's columns, such as "
                           "StartDevice,StartPort,EndDevice,EndPort");
    return plan->cables.count > before ||
           fail(error, "it lists no cable%s",
                layout.link_type == ABSENT ? "" : " whose LinkType is Data");
}

struct cable_plan *cable_plan_parse(const char *text, struct error *error)
{
    struct cable_plan *plan = NEW(struct cable_plan);

    if (add_cables(plan, text, error))
        return plan;
    cable_plan_free(plan);
    return NULL;
}

struct cable_plan *cable_plan_read(char *const *paths, size_t count, struct error *error)
{
    struct cable_plan *plan = NEW(struct cable_plan);

    for (size_t i = 0; i < count; i++) {
        char *text = text_read_file(paths[i], LARGEST_CABLE_PLAN, error);
        bool good = text && (add_cables(plan, text, error) || fail_within(error, "%s", paths[i]));

        free(text);
        if (!good) {
            cable_plan_free(plan);
            return NULL;
        }
    }
    return plan;
}

void cable_plan_free(struct cable_plan *plan)
{
    if (plan)
        free(plan->cables.items);
    free(plan);
}

static void write_end(FILE *out, const struct planned_end *end)
{
    const char *quote = strpbrk(end->device.text, ",;\"") ? "\"" : "";

    fputs(quote, out);
    for (const char *at = end->device.text; *at; at++)
        fprintf(out, *at == '"' ? "\"%c" : "%c", *at);
    fprintf(out, "%s,%.0u", quote, end->port);
}

char *cable_plan_format(const struct cable_plan *plan)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);

    fputs("StartDevice,StartPort,EndDevice,EndPort\n", out);
    EACH(cable, plan->cables) {
        write_end(out, &cable->ends[0]);
        fputc(',', out);
        write_end(out, &cable->ends[1]);
        fputc('\n', out);
    }
    fclose(out);
    return text;
}
