/* A job is one compilation: an arena that owns everything made during it, and the way out when
 * something is wrong. Since the arena owns all, failing is a jump and nothing leaks. */
#ifndef KILN_IR_JOB_H
#define KILN_IR_JOB_H

#include <setjmp.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

typedef struct {
    const char *name, *text; /* a NUL follows the text, which may hold others */
    size_t length;
} Source;

/* A byte of a source. The zero value is nowhere. */
typedef struct {
    const Source *source;
    size_t offset;
} Place;

#define NOWHERE ((Place){0})

/* From 1. */
int place_line(Place place);

typedef struct Chunk Chunk;

/* The zero value is ready to use. */
typedef struct {
    Chunk *chunk;
    Chunk *spare;     /* released, and kept so that their pages need not be faulted in again */
    size_t used;      /* of the newest chunk */
    size_t allocated; /* in all, for limits */
    jmp_buf *handler; /* of the innermost `attempt` */
    char *error;      /* the last failure's whole message; NULL if even that could not be allocated */
    bool out_of_memory;
} Job;

void job_free(Job *job);

/* Runs `work`, and returns false if it failed. Every use of a job sits inside one of these. */
bool attempt(Job *job, void (*work)(Job *job, void *data), void *data);
const char *job_error(const Job *job);

/* The user's mistake: "FILE:LINE:COLUMN: error: ...", then the line and a caret. */
_Noreturn void fail(Job *job, Place place, const char *format, ...) PRINTF_LIKE(3);
/* kiln's own mistake. */
_Noreturn void fail_internal(Job *job, const char *format, ...) PRINTF_LIKE(2);
/* Passes on the failure that an `attempt` caught. */
_Noreturn void fail_again(Job *job);

/* Zeroed, and aligned to 16 bytes. */
void *allocate(Job *job, size_t count, size_t size) __attribute__((returns_nonnull));
void *duplicate(Job *job, const void *from, size_t count, size_t size) __attribute__((returns_nonnull));

#define NEW(job, T) ((T *)allocate(job, 1, sizeof(T)))
#define NEW_ARRAY(job, T, count) ((T *)allocate(job, (size_t)(count), sizeof(T)))
#define CLONE(job, from, count) ((__typeof__(&*(from)))duplicate(job, from, (size_t)(count), sizeof *(from)))

/* Everything allocated after a mark can be given back at once. */
typedef struct {
    Chunk *chunk;
    size_t used, allocated;
} Mark;

Mark job_mark(const Job *job);
void job_release(Job *job, Mark mark);

/* Gives the system back the whole pages of some bytes that will never be read again. */
void job_discard(const void *bytes, size_t length);

/* A growing array in the arena. The zero value is empty. */
#define LIST(T) \
    struct { \
        T *at; \
        int count, capacity; \
    }

void *list_grow(Job *job, void *items, int count, int *capacity, size_t size)
    __attribute__((returns_nonnull));

/* `list` is evaluated several times; the item may not itself push to it. */
#define PUSH(job, list, ...) \
    ((list).at = list_grow(job, (list).at, (list).count, &(list).capacity, sizeof(__typeof__(*(list).at))), \
     (list).at[(list).count] = (__VA_ARGS__), (void)(list).count++)
#define LAST(list) ((list).at[(list).count - 1])
/* `item` points at each element in turn. */
#define EACH(item, list) \
    for (__typeof__(*(list).at) *item = (list).at; (list).count && (item) < (list).at + (list).count; \
         (item)++)

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof *(array)))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

static inline int64_t ceil_div(int64_t n, int64_t divisor)
{
    return (n + divisor - 1) / divisor;
}

static inline int64_t common_divisor(int64_t a, int64_t b)
{
    return b ? common_divisor(b, a % b) : a;
}

static inline int64_t round_up(int64_t n, int64_t multiple)
{
    return ceil_div(n, multiple) * multiple;
}

#endif
