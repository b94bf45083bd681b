/* Hardware follows a stream only after a few misses, and loses it at the end of each row. Here every address
 * is known, so a load can name the line that it will want a few kilobytes of work later. */
#include "gen/lower/prefetch.h"

#include "ir/map.h"

#include <stdlib.h>

enum { LINE = 64, AHEAD_BYTES = 2048, SHORT_LOOP_BYTES = 16384, FOLLOWED_BYTES = 512 };

typedef struct {
    Job *job;
    Function *function;
    LIST(const Instr *) loops; /* that are open, outermost first */
} Prefetcher;

static int64_t stride_along(const Address *address, const Instr *loop)
{
    int64_t stride = 0;
    EACH(term, address->terms) stride += term->index == loop ? term->stride : 0;
    return stride;
}

static bool is_far(const Prefetcher *p, const Instr *instr)
{
    return instr->kind == INSTR_LOAD &&
           buffer_bytes(instr->address.buffer) > p->function->target->l2_bytes * 3 / 4;
}

/* The first access of each line, as far as offsets tell. */
static bool opens_line(Job *job, Map *seen, const Instr *instr)
{
    int64_t key[] = {(intptr_t)instr->address.buffer, instr->address.offset * type_size(instr->type) / LINE};
    void **slot = map_slot(job, seen, key, sizeof key);
    bool first = !*slot;
    *slot = seen;
    return first;
}

/* In cells, or 0 for none. One run of the block reads `bytes`. A short loop is looked past, to what the next
 * pass of the one around it reads. */
static int64_t distance(const Prefetcher *p, const Address *address, int64_t bytes)
{
    int level = p->loops.count - 1, size = type_size(address->buffer->type);
    if (level < 0) return 0;
    int64_t step = llabs(stride_along(address, p->loops.at[level])) * size;
    bool one_stream = step == bytes;
    for (; level > 0 && p->loops.at[level]->count * bytes <= SHORT_LOOP_BYTES; level--) {
        bytes *= p->loops.at[level]->count;
        one_stream &= stride_along(address, p->loops.at[level - 1]) * size == bytes;
    }
    bool followed = one_stream || (step <= FOLLOWED_BYTES && level == p->loops.count - 1);
    return followed ? 0 : stride_along(address, p->loops.at[level]) * ceil_div(AHEAD_BYTES, bytes);
}

static void visit(Prefetcher *p, Block *block)
{
    Map seen = {0};
    Block firsts = {0}, result = {0};
    EACH(at, *block) {
        if ((*at)->kind == INSTR_LOOP) PUSH(p->job, p->loops, *at);
        visit(p, &(*at)->body);
        p->loops.count -= (*at)->kind == INSTR_LOOP;
        if (is_far(p, *at) && opens_line(p->job, &seen, *at)) PUSH(p->job, firsts, *at);
    }
    int next = 0;
    EACH(at, *block) {
        PUSH(p->job, result, *at);
        if (next == firsts.count || *at != firsts.at[next]) continue;
        next++;
        Instr prefetch = {INSTR_PREFETCH, p->function->id_count, .address = (*at)->address};
        int64_t cells = distance(p, &prefetch.address, firsts.count * LINE);
        if (!cells) continue;
        prefetch.address.offset += cells;
        p->function->id_count++;
        PUSH(p->job, result, CLONE(p->job, &prefetch, 1));
    }
    *block = result;
}

void add_prefetches(Job *job, Function *function)
{
    visit(&(Prefetcher){job, function}, &function->body);
}
