#include "fabric/guid_files.h"

#include "base/text.h"

static struct span take_word(struct span *line)
{
    *line = span_trim(*line);
    return span_take(line, " \t,");
}

static bool take_guid(const struct scan *scan, struct span *line, uint64_t *guid)
{
    struct span word = take_word(line);
    char *text = span_copy(word);
    bool good = text_to_guid(text, guid) && *guid;

    free(text);
    return good || scan_fail(scan, word.at, "'%.*s' is not a GUID", SPAN(word));
}

bool roots_parse(const struct scan *scan, guid_list *roots)
{
    for (struct span rest = span_of(scan->text); rest.length;) {
        struct span line = span_take_line(&rest);
        uint64_t guid;

        if (!line.length)
            continue;
        if (!take_guid(scan, &line, &guid))
            return false;
        PUSH(*roots, guid);
    }
    return true;
}

bool roots_read(const char *path, guid_list *roots, struct error *error)
{
    char *text = text_read_file(path, GUID_FILE_LIMIT, error);
    bool good = text && roots_parse(&(struct scan){path, text, NULL, error}, roots);

    free(text);
    return good;
}

bool guid2lid_parse(const struct scan *scan, lid_book *book)
{
    for (struct span rest = span_of(scan->text); rest.length;) {
        struct span line = span_take_line(&rest);
        uint64_t guid, first, last;
        uint8_t lmc = 0;

        if (!line.length)
            continue;
        if (!take_guid(scan, &line, &guid) ||
            !scan_number(scan, take_word(&line), "a LID", 1, MAX_UNICAST_LID, &first) ||
            !scan_number(scan, take_word(&line), "the last LID", first, first + 127, &last))
            return false;
        while (first + (1U << lmc) <= last)
            lmc++;
        PUSH(*book, (struct lid_claim){guid, (uint16_t)first, lmc});
    }
    return true;
}

bool guid2lid_read(const char *path, lid_book *book, struct error *error)
{
    char *text = text_read_file(path, GUID_FILE_LIMIT, error);
    bool good = text && guid2lid_parse(&(struct scan){path, text, NULL, error}, book);

    free(text);
    return good;
}
