#include "gen/files/files.h"

#include <errno.h>
#include <iconv.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

enum { SMALLEST_READ = 4096 };

typedef struct {
    FILE *file;
    size_t limit;
    Text text;
    int error;
} Reading;

static void read_rest(Job *job, void *data)
{
    Reading *reading = data;
    Text *text = &reading->text;
    struct stat status = {0};
    fstat(fileno(reading->file), &status); /* only a hint: a pipe has no size */
    size_t room = MAX(MIN((size_t)status.st_size, reading->limit) + 1, (size_t)SMALLEST_READ);
    for (; !feof(reading->file) && !reading->error && text->length <= reading->limit; room *= 2) {
        char *grown = allocate(job, room + 1, 1);
        if (text->length) memcpy(grown, text->bytes, text->length);
        text->bytes = grown;
        text->capacity = room + 1;
        text->length += fread(grown + text->length, 1, room - text->length, reading->file);
        if (ferror(reading->file)) reading->error = errno;
    }
}

Text read_file(Job *job, Place place, const char *path, size_t limit)
{
    Reading reading = {fopen(path, "rbe"), limit, {job}};
    if (!reading.file) fail(job, place, "cannot read %s: %s", path, strerror(errno));
    bool done = attempt(job, read_rest, &reading);
    fclose(reading.file);
    if (!done) fail_again(job);
    if (reading.error) fail(job, place, "cannot read %s: %s", path, strerror(reading.error));
    return reading.text;
}

static Source from_utf16(Job *job, Source source)
{
    char *in = (char *)source.text, *text = allocate(job, source.length + 1, 2), *out = text;
    size_t room = 2 * source.length;
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    bool converted = (intptr_t)converter != -1;
    if (converted) {
        converted = iconv(converter, &in, &source.length, &out, &room) != (size_t)-1;
        iconv_close(converter);
    }
    if (!converted) fail(job, NOWHERE, "%s starts as UTF-16 but is not: save it as UTF-8", source.name);
    return (Source){source.name, text, (size_t)(out - text)};
}

const Source *plain_text(Job *job, const Source *source)
{
    Source in = *source;
    if (starts_with(in.text, "\xFF\xFE") || starts_with(in.text, "\xFE\xFF")) in = from_utf16(job, in);
    char *text = allocate(job, in.length + 4, 1); /* a reader may look a few bytes ahead */
    size_t length = 0;
    for (size_t i = starts_with(in.text, "\xEF\xBB\xBF") ? 3 : 0; i < in.length; i++) {
        bool follows_return = i > 0 && in.text[i - 1] == '\r';
        if (in.text[i] != '\n' || !follows_return)
            text[length++] = (char)(in.text[i] == '\r' ? '\n' : in.text[i]);
    }
    const Source *plain = CLONE(job, (&(Source){in.name, text, length}), 1);
    if (strlen(text) < length)
        fail(job, (Place){plain, strlen(text)}, "this is a zero byte, but the file must be UTF-8 text");
    return plain;
}

const char *folder_of(Job *job, const char *path)
{
    return dirname(formatted(job, "%s", path));
}
