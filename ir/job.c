#include "ir/job.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { ALIGNMENT = 16, CHUNK_BYTES = 120 << 10, QUOTED_BYTES = 200 };

struct Chunk {
    Chunk *older;
    size_t size;
    _Alignas(ALIGNMENT) char bytes[];
};

static Chunk *pop(Chunk **list)
{
    Chunk *chunk = *list;
    *list = chunk->older;
    return chunk;
}

static void push(Chunk **list, Chunk *chunk)
{
    chunk->older = *list;
    *list = chunk;
}

void job_free(Job *job)
{
    job_release(job, (Mark){0});
    while (job->spare) free(pop(&job->spare));
    free(job->error);
    *job = (Job){0};
}

Mark job_mark(const Job *job)
{
    return (Mark){job->chunk, job->used, job->allocated};
}

void job_release(Job *job, Mark mark)
{
    while (job->chunk != mark.chunk) {
        if (job->chunk->size == CHUNK_BYTES)
            push(&job->spare, pop(&job->chunk));
        else
            free(pop(&job->chunk));
    }
    job->used = mark.used;
    job->allocated = mark.allocated;
}

void job_discard(const void *bytes, size_t length)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE), skipped = -(uintptr_t)bytes % page;
    if (length >= skipped + page)
        madvise((char *)bytes + skipped, (length - skipped) / page * page, MADV_DONTNEED);
}

static _Noreturn void fail_to_allocate(Job *job)
{
    free(job->error);
    job->error = NULL;
    job->out_of_memory = true;
    fail_again(job);
}

static void *reserve(Job *job, size_t count, size_t size)
{
    size_t bytes = 0;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 2) fail_to_allocate(job);
    bytes = (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (!job->chunk || bytes > job->chunk->size - job->used) {
        size_t room = MAX(bytes, (size_t)CHUNK_BYTES);
        Chunk *chunk = room == CHUNK_BYTES && job->spare ? pop(&job->spare) : malloc(sizeof(Chunk) + room);
        if (!chunk) fail_to_allocate(job);
        chunk->size = room;
        push(&job->chunk, chunk);
        job->used = 0;
    }
    job->used += bytes;
    job->allocated += bytes;
    return job->chunk->bytes + job->used - bytes;
}

void *allocate(Job *job, size_t count, size_t size)
{
    void *memory = reserve(job, count, size);
    return memset(memory, 0, count * size);
}

void *duplicate(Job *job, const void *from, size_t count, size_t size)
{
    void *memory = reserve(job, count, size);
    return count ? memcpy(memory, from, count * size) : memory;
}

void *list_grow(Job *job, void *items, int count, int *capacity, size_t size)
{
    if (count < *capacity) return items;
    if (count > INT_MAX / 2) fail_to_allocate(job);
    int doubled = MAX(4, 2 * count);
    void *grown = reserve(job, (size_t)doubled, size);
    *capacity = doubled;
    return count ? memcpy(grown, items, (size_t)count * size) : grown;
}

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

static void print_position(FILE *out, Place place)
{
    const char *text = place.source->text;
    size_t start = line_start(place), line = 1, column = 1;
    for (size_t i = 0; i < start; i++) line += text[i] == '\n';
    for (size_t i = start; i < place.offset; i++) column += starts_character(text[i]);
    fprintf(out, "%s:%zu:%zu: ", place.source->name, line, column);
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
