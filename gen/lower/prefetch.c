/* Hardware follows a stream only after a few misses, and loses it at the end of each row. Here every address
 * is known, so a load can name the line that it will want a few kilobytes of work later. */
#include "gen/lower/prefetch.h"

#include "ir/builder.h"

#include <stdlib.h>

enum { LINE = 64, AHEAD_BYTES = 2048, SHORT_LOOP_BYTES = 16384, FOLLOWED_BYTES = 512 };

typedef struct {
    Job *job;
    Function *function;
    Block loops; /* that are open, outermost first */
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

/* A block of weights comes from memory for the first tile that reads it, and from the cache for the others.
 * While they run, each step can ask for a little of the next block. */

/* The innermost loop that moves on to other cells after some loop has read the same ones again, or -1. */
static int block_level(const Prefetcher *p, const Address *address)
{
    bool reread = false;
    for (int level = p->loops.count - 1; level >= 0 && !p->loops.at[level]->args[0]; level--) {
        bool moves = stride_along(address, p->loops.at[level]) != 0;
        if (moves && reread) return level;
        reread |= !moves;
    }
    return -1;
}

/* Makes an address sweep the next block once while the inner loops read this one, if that is worthwhile. */
static bool sweep_next_block(const Prefetcher *p, Address *address)
{
    enum { MOST_STEPS_A_LINE = 16 }; /* with more reuse, the first tile's wait is too small a part */
    const Address read = *address;
    int level = read.buffer->packed || read.buffer->kind == BUFFER_CONSTANT ? block_level(p, &read) : -1;
    if (level < 0) return false;
    int64_t block = stride_along(&read, p->loops.at[level]), bytes = block * type_size(read.buffer->type);
    int64_t steps = 1, reach = 0, most = MOST_STEPS_A_LINE * (bytes / LINE);
    if (bytes > p->function->target->l2_bytes) return false;
    for (int inner = level + 1; inner < p->loops.count && steps <= most; inner++) {
        steps *= p->loops.at[inner]->count;
        reach = MAX(reach, stride_along(&read, p->loops.at[inner]) * p->loops.at[inner]->count);
    }
    if (2 * reach < block || steps < bytes / LINE || steps > most) return false;
    *address = (Address){read.buffer, read.offset + block};
    int64_t within = steps;
    for (int at = 0; at < p->loops.count; at++) {
        Instr *loop = p->loops.at[at];
        if (at > level) within /= loop->count;
        int64_t stride = at > level ? ceil_div(block * within, steps) : stride_along(&read, loop);
        *address = address_plus(p->job, *address, loop, stride);
    }
    return true;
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
    bool swept = false;
    EACH(at, *block) {
        PUSH(p->job, result, *at);
        if (next == firsts.count || *at != firsts.at[next]) continue;
        next++;
        Instr prefetch = {INSTR_PREFETCH, p->function->id_count, .address = (*at)->address};
        int64_t cells = distance(p, &prefetch.address, firsts.count * LINE);
        bool sweeps = sweep_next_block(p, &prefetch.address);
        if (sweeps ? swept : !cells) continue;
        swept |= sweeps;
        if (!sweeps) prefetch.address.offset += cells;
        p->function->id_count++;
        PUSH(p->job, result, CLONE(p->job, &prefetch, 1));
    }
    *block = result;
}

void add_prefetches(Job *job, Function *function)
{
    visit(&(Prefetcher){job, function}, &function->body);
}
