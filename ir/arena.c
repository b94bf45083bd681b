/* A job's memory: a stack of chunks, from which nothing is freed by itself. */
#include "ir/job.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { ALIGNMENT = 16, CHUNK_BYTES = 120 << 10 };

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
