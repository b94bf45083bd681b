/* Hardware follows a stream only after a few misses, loses it at the end of each row, and waits while other
 * work is done. Here every address is known, so four kinds of loop name their lines ahead of time:
 *
 *   - in a loop that walks several rows, each load asks for what it will want a few kilobytes later;
 *   - in one that only moves cells, so may each store;
 *   - while tiles read a block of weights again and again, each step asks for a little of the next block;
 *   - in a chain that runs a tile at a time, the loops that compute most ask for the next tile. */
#include "gen/lower/prefetch.h"

#include "ir/builder.h"

#include <stdlib.h>

enum {
    AHEAD_BYTES = 2048,
    SHORT_LOOP_BYTES = 16384,
    FOLLOWED_BYTES = 512,
    LONG_ROW_BYTES = 3000, /* such rows hardly share pages, so the hardware follows each */
    HIDING_WORK = 6        /* operations for each line */
};

typedef struct {
    Job *job;
    Function *function;
    int64_t near_bytes; /* that stay in the cache from one call to the next */
    bool crowded;       /* the arguments together are more than that */
    Block loops;        /* that are open, outermost first */
    Map served;         /* Buffer -> the open loop that already asks for its tiles */
    Map asked;          /* lines, each with the loop around the one that asks for it */
} Prefetcher;

static int64_t stride_along(const Address *address, const Instr *loop)
{
    int64_t stride = 0;
    EACH(term, address->terms) stride += term->index == loop ? term->stride : 0;
    return stride;
}

static Instr *new_prefetch(Prefetcher *p, Address address, int64_t cells_on)
{
    address.offset += cells_on;
    Instr prefetch = {INSTR_PREFETCH, p->function->id_count++, .address = address};
    return CLONE(p->job, &prefetch, 1);
}

/* The cells of one array that a pass touches: from `first`, `span` of them. */
typedef struct {
    Address first;
    int64_t span;
} Stretch;

typedef LIST(Stretch) Stretches;

static void add_stretch(Prefetcher *p, const Instr *pass, const Instr *access, Stretches *stretches)
{
    Stretch new = {{access->address.buffer, access->address.offset}, access->active};
    EACH(term, access->address.terms) {
        if (term->scale || term->index->kind != INSTR_LOOP) return;
        int64_t reach = term->stride * (term->index->count - 1);
        if (term->index->id <= pass->id) {
            PUSH(p->job, new.first.terms, *term);
        } else {
            new.first.offset += MIN(0, reach);
            new.span += llabs(reach);
        }
    }
    EACH(old, *stretches) {
        if (old->first.buffer != new.first.buffer) continue;
        int64_t end = MAX(old->first.offset + old->span, new.first.offset + new.span);
        old->first.offset = MIN(old->first.offset, new.first.offset);
        old->span = end - old->first.offset;
        return;
    }
    PUSH(p->job, *stretches, new);
}

static void find_stretches(Prefetcher *p, const Instr *pass, Block block, Stretches *stretches)
{
    EACH(at, block) {
        find_stretches(p, pass, (*at)->body, stretches);
        if (((*at)->kind == INSTR_LOAD || (*at)->kind == INSTR_STORE) && stride_along(&(*at)->address, pass))
            add_stretch(p, pass, *at, stretches);
    }
}

/* The arithmetic that it runs. */
static double work_of(const Instr *instr)
{
    double work = instr->kind == INSTR_APPLY;
    EACH(at, instr->body) work += work_of(*at);
    return instr->kind == INSTR_LOOP ? work * (double)instr->count : work;
}

/* The loop of a block that has the most work for each array that it would then be asking for. */
static Instr *busiest_loop(Block block, const int *duties)
{
    Instr *busiest = NULL;
    double most = 0;
    for (int i = 0; i < block.count; i++) {
        double work = work_of(block.at[i]) / (duties ? 1 + duties[i] : 1);
        if (block.at[i]->kind != INSTR_LOOP || block.at[i]->args[0] || work <= most) continue;
        busiest = block.at[i];
        most = work;
    }
    return busiest;
}

/* Shares `lines` from `address` among the passes of the loop, and of those inside it. */
static void spread(Prefetcher *p, Instr *loop, Address address, int64_t lines)
{
    int64_t each = ceil_div(lines, loop->count), line = LINE_BYTES / type_size(address.buffer->type);
    address = address_plus(p->job, address, loop, each * line);
    Instr *inner = busiest_loop(loop->body, NULL);
    if (inner && each > 2) {
        spread(p, inner, address, each);
        return;
    }
    Block body = {0};
    for (int64_t done = 0, i = 0; i < loop->body.count; i++) {
        for (; done < MIN(each, loop->body.count / 4) && done * loop->body.count <= i * each; done++)
            PUSH(p->job, body, new_prefetch(p, address, done * line));
        PUSH(p->job, body, loop->body.at[i]);
    }
    loop->body = body;
}

static void ask_for_next_tile(Prefetcher *p, const Instr *pass)
{
    bool has_remainder = pass->body.count && pass->body.at[0]->kind == INSTR_WHEN;
    Block chain = has_remainder ? pass->body.at[0]->body : pass->body;
    int loops = 0, *duties = NEW_ARRAY(p->job, int, chain.count);
    EACH(at, chain) loops += (*at)->kind == INSTR_LOOP;
    Stretches stretches = {0};
    if (loops > 1) find_stretches(p, pass, chain, &stretches);
    EACH(stretch, stretches) {
        const Buffer *buffer = stretch->first.buffer;
        int64_t stride = stride_along(&stretch->first, pass), bytes = stretch->span * type_size(buffer->type);
        Instr *host = busiest_loop(chain, duties);
        if (!host || stretch->span > stride + LINE_BYTES || bytes > p->function->target->l1_bytes ||
            bytes < 4L * LINE_BYTES || work_of(host) * LINE_BYTES < (double)(HIDING_WORK * bytes))
            continue;
        for (int i = 0; i < chain.count; i++) duties[i] += chain.at[i] == host;
        stretch->first.offset += stride;
        spread(p, host, stretch->first, ceil_div(bytes, LINE_BYTES));
        *map_pointer_slot(p->job, &p->served, buffer) = host;
    }
}

/* Whether it is the first access to its line in the block, as far as offsets tell, of a large array. */
static bool opens_far_line(Prefetcher *p, Map *seen, const Instr *instr)
{
    const Buffer *buffer = instr->address.buffer;
    int64_t near_bytes = instr->kind == INSTR_LOAD ? p->near_bytes : p->function->target->l1_bytes / 2;
    if (buffer_bytes(buffer) <= near_bytes || map_find_pointer(&p->served, buffer)) return false;
    int64_t key[] = {(intptr_t)buffer, instr->address.offset * type_size(instr->type) / LINE_BYTES};
    return first_time(map_slot(p->job, seen, key, sizeof key));
}

/* In cells, or 0 for none. One run of the block goes through `bytes`. A short loop is looked past, to the
 * next pass of the one around it. */
static int64_t distance(const Prefetcher *p, const Instr *access, int64_t bytes, bool only_moves)
{
    const Address *address = &access->address;
    int level = p->loops.count - 1, size = type_size(address->buffer->type);
    int64_t step = llabs(stride_along(address, p->loops.at[level])) * size;
    if (only_moves && step && step < LINE_BYTES) bytes = bytes / LINE_BYTES * step; /* passes share lines */
    bool one_stream = step == bytes;
    if (!only_moves && step <= FOLLOWED_BYTES && step * p->loops.at[level]->count >= LONG_ROW_BYTES) return 0;
    for (; level > 0 && p->loops.at[level]->count * bytes <= SHORT_LOOP_BYTES; level--) {
        if (p->loops.at[level]->args[0]) break; /* its length is unknown */
        bytes *= p->loops.at[level]->count;
        one_stream &= stride_along(address, p->loops.at[level - 1]) * size == bytes;
    }
    bool followed =
        one_stream || (access->kind == INSTR_LOAD && step <= FOLLOWED_BYTES && level == p->loops.count - 1);
    int64_t stride = stride_along(address, p->loops.at[level]), passes = ceil_div(AHEAD_BYTES, bytes);
    if (followed || !stride) return 0;
    /* A move asks for the end of what it will want, which is a line on at least: the rest it has by then. */
    return only_moves ? stride * MAX(passes, ceil_div(LINE_BYTES / size, llabs(stride))) + access->active - 1
                      : stride * passes;
}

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
    int64_t steps = 1, reach = 0, most = MOST_STEPS_A_LINE * (bytes / LINE_BYTES);
    if (bytes > p->function->target->l2_bytes) return false;
    for (int inner = level + 1; inner < p->loops.count && steps <= most; inner++) {
        steps *= p->loops.at[inner]->count;
        reach = MAX(reach, stride_along(&read, p->loops.at[inner]) * p->loops.at[inner]->count);
    }
    if (2 * reach < block || steps < bytes / LINE_BYTES || steps > most) return false;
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

/* Whether a later loop beside this one asks for the same line, as with the sweeps of a tile. That one has
 * time to, since it finds its own cells in the cache. */
static bool is_asked_later(Prefetcher *p, const Address *address, int64_t cells_on)
{
    if (p->loops.count < 2) return false;
    int64_t key[] = {(intptr_t)address->buffer,
                     (address->offset + cells_on) * type_size(address->buffer->type) / LINE_BYTES,
                     p->loops.at[p->loops.count - 2]->id};
    Instr **asker = (Instr **)map_slot(p->job, &p->asked, key, sizeof key);
    if (!*asker) *asker = LAST(p->loops);
    return *asker != LAST(p->loops);
}

/* For the block's accesses of one kind. */
static void ask_ahead(Prefetcher *p, Block *block, InstrKind kind, bool only_moves)
{
    Map seen = {0};
    Block firsts = {0}, result = {0};
    EACH(at, *block)
        if ((*at)->kind == kind && opens_far_line(p, &seen, *at)) PUSH(p->job, firsts, *at);
    if (!firsts.count) return;
    int next = 0;
    bool swept = false;
    EACH(at, *block) {
        PUSH(p->job, result, *at);
        if (next == firsts.count || *at != firsts.at[next]) continue;
        next++;
        int64_t cells = distance(p, *at, (int64_t)firsts.count * LINE_BYTES, only_moves);
        Address address = (*at)->address;
        bool sweeps = sweep_next_block(p, &address);
        if (sweeps ? !swept : cells && (only_moves || !is_asked_later(p, &address, cells)))
            PUSH(p->job, result, new_prefetch(p, address, sweeps ? 0 : cells));
        swept |= sweeps;
    }
    *block = result;
}

/* The lines that a stream shares with its neighbours take ordinary stores, and all later ones wait while
 * those are fetched. Asking for the neighbours' cells leaves alone a line that is all the stream's own. */
static void ask_for_ragged_ends(Prefetcher *p, Block *block, const Instr *stream)
{
    int64_t cells = distance(p, stream, 2L * LINE_BYTES, false),
            starts = stream->address.offset | stream->count;
    EACH(term, stream->address.terms) starts |= term->stride;
    if (!cells || starts * type_size(stream->type) % LINE_BYTES == 0) return;
    PUSH(p->job, *block, new_prefetch(p, stream->address, cells - 1));
    PUSH(p->job, *block, new_prefetch(p, stream->address, cells + stream->count));
}

static void visit(Prefetcher *p, Block *block)
{
    for (int i = block->count - 1; i >= 0; i--) {
        Instr *instr = block->at[i];
        bool is_loop = instr->kind == INSTR_LOOP;
        if (is_loop) PUSH(p->job, p->loops, instr);
        if (is_loop && instr->count > 2 && p->crowded) ask_for_next_tile(p, instr);
        if (!instr->followed) visit(p, &instr->body);
        p->loops.count -= is_loop;
        if (!p->loops.count) p->served = (Map){0};
    }
    if (!p->loops.count || !block->count) return;
    bool only_moves = work_of(LAST(p->loops)) == 0;
    if (LAST(*block)->kind == INSTR_STREAM) ask_for_ragged_ends(p, block, LAST(*block));
    ask_ahead(p, block, INSTR_LOAD, only_moves);
    if (only_moves && p->function->target->stores_wait) ask_ahead(p, block, INSTR_STORE, only_moves);
}

void add_prefetches(Job *job, Function *function)
{
    Prefetcher p = {job, function, function->target->l2_bytes * 3 / 4};
    int64_t bytes = 0;
    EACH(buffer, function->parameters) bytes += buffer_bytes(*buffer);
    p.crowded = bytes > p.near_bytes;
    visit(&p, &function->body);
}
