/* How a job fails: it words its message, with the place, and jumps to the innermost attempt. */
#include "ir/job.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { QUOTED_BYTES = 200 };

bool attempt(Job *job, void (*work)(Job *job, void *data), void *data)
{
    jmp_buf here;
    jmp_buf *outer = job->handler;
    job->handler = &here;
    if (setjmp(here)) {
        job->handler = outer;
        return false;
    }
    work(job, data);
    job->handler = outer;
    return true;
}

const char *job_error(const Job *job)
{
    return job->error ? job->error : "error: out of memory";
}

void fail_again(Job *job)
{
    longjmp(*job->handler, 1);
}

static bool starts_character(char byte)
{
    return ((unsigned char)byte & 0xC0) != 0x80;
}

static size_t line_start(Place place)
{
    size_t start = place.offset;
    while (start > 0 && place.source->text[start - 1] != '\n') start--;
    return start;
}

int place_line(Place place)
{
    int line = 1;
    for (size_t i = 0; i < place.offset; i++) line += place.source->text[i] == '\n';
    return line;
}

static void print_position(FILE *out, Place place)
{
    const char *text = place.source->text;
    size_t start = line_start(place), column = 1;
    for (size_t i = start; i < place.offset; i++) column += starts_character(text[i]);
    fprintf(out, "%s:%d:%zu: ", place.source->name, place_line(place), column);
}

/* Quotes the line, or the part of a very long one around the place. */
static void print_caret(FILE *out, Place place)
{
    const char *text = place.source->text;
    size_t start = line_start(place), end = place.offset;
    while (place.offset - start > QUOTED_BYTES || (start < end && !starts_character(text[start]))) start++;
    while (end < place.source->length && text[end] != '\n' && text[end] != '\r' &&
           (end - place.offset < QUOTED_BYTES || !starts_character(text[end])))
        end++;
    fprintf(out, "\n%.*s\n", (int)(end - start), text + start);
    for (size_t i = start; i < place.offset; i++)
        if (starts_character(text[i])) fputc(text[i] == '\t' ? '\t' : ' ', out);
    fputc('^', out);
}

static void record(Job *job, Place place, const char *kind, const char *format, va_list arguments)
{
    char *message = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&message, &length);
    if (out) {
        if (place.source) print_position(out, place);
        fputs(kind, out);
        vfprintf(out, format, arguments);
        if (place.source) print_caret(out, place);
        fclose(out);
    }
    free(job->error); /* only now: the new message may quote the old */
    job->error = message;
}

void fail(Job *job, Place place, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    record(job, place, "error: ", format, arguments);
    va_end(arguments);
    fail_again(job);
}

void fail_internal(Job *job, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    record(job, NOWHERE, "internal error: ", format, arguments);
    va_end(arguments);
    fail_again(job);
}
