/* A tuning file is lines of words. Its first word says what a line is, and blanks and comments mean nothing:
 *
 *     kiln tuning 1
 *     kernel layer on x86-64-v3
 *       nest 64x32, dot over 16; strides 16, 0, 1; 0, 1, 32; 32, 1, 0; id 0c5e71aa
 *         tile 4x16x1, lanes along 1, 32 bytes, edge mask, unroll 2, innermost 1
 */
#include "gen/schedule/tuning.h"

#include <string.h>

#define FORMAT "kiln tuning "
#define HEADING FORMAT "1"

/* In bytes. No-break spaces come from web pages, and byte-order marks from joining files. */
static size_t blank_at(const char *text)
{
    return starts_with(text, "\u00A0") ? 2 : starts_with(text, "\uFEFF") ? 3 : *text == ' ' || *text == '\t';
}

/* The next line that has words, with one space between them, or NULL. `place` becomes where it starts. */
static const char *next_line(Job *job, const char **at, Place *place)
{
    Text line = {job};
    while (**at && !(line.length && **at == '\n')) {
        size_t length = 0;
        while (!strchr("#\n", (*at)[length]) && !blank_at(*at + length)) length++;
        if (length) {
            if (!line.length) place->offset = (size_t)(*at - place->source->text);
            if (line.length) put(&line, " ");
            put_bytes(&line, *at, length);
        }
        *at += length ? length : **at == '#' ? strcspn(*at, "\n") : MAX(blank_at(*at), 1);
    }
    return line.length ? text_string(&line) : NULL;
}

Tuning read_tuning(Job *job, const Source *source)
{
    const char *at = source->text;
    Record record = {.place = {source}};
    const char *line = next_line(job, &at, &record.place);
    if (!line || !starts_with(line, FORMAT))
        fail(job, record.place, "this is not a tuning file, which starts with '" HEADING "'");
    if (strcmp(line, HEADING) != 0)
        fail(job, record.place, "this kiln reads only '" HEADING "': run kiln tune again");

    Tuning tuning = {0};
    while ((line = next_line(job, &at, &record.place))) {
        if (starts_with(line, "kernel ")) {
            record = (Record){line, .place = record.place};
        } else if (starts_with(line, "nest ") && record.subject) {
            record.nest = line;
        } else if ((starts_with(line, "strategy ") || starts_with(line, "tile ")) && record.nest) {
            record.choice = line;
            PUSH(job, tuning.records, record);
        } else if (strcmp(line, HEADING) != 0) { /* files may be joined end to end */
            fail(job, record.place, "expected a line that starts with %s",
                 record.nest      ? "'kernel', 'nest', 'strategy' or 'tile'"
                 : record.subject ? "'kernel' or 'nest'"
                                  : "'kernel'");
        }
    }
    return tuning;
}

void write_tuning_heading(Text *out)
{
    put(out, HEADING "\n");
}

void write_records(Text *out, const Tuning *tuning)
{
    EACH(record, tuning->records) {
        const Record *last = record == tuning->records.at ? NULL : record - 1;
        bool same_subject = last && strcmp(last->subject, record->subject) == 0;
        if (!same_subject) put(out, "%s\n", record->subject);
        if (!same_subject || strcmp(last->nest, record->nest) != 0) put(out, "  %s\n", record->nest);
        put(out, "    %s\n", record->choice);
    }
}
