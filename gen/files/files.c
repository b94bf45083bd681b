#include "gen/files/files.h"

#include <errno.h>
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

const char *folder_of(Job *job, const char *path)
{
    return dirname(formatted(job, "%s", path));
}

const char *file_name_of(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}
