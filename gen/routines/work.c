#include "gen/routines/work.h"

#include "gen/routines/cycles.h"

#include <stdlib.h>

Grid temporary_grid(Job *job, const Box *box, Type type, uint64_t axes, int innermost)
{
    Grid grid = {0};
    int64_t cells = 1;
    for (int n = box->rank; n >= 0; n--) {
        int axis = n == box->rank ? innermost : n;
        if (axis < 0 || !has_axis(axes, axis) || grid.strides[axis]) continue;
        grid.strides[axis] = cells;
        cells *= box->extents[axis];
    }
    grid.address.buffer = temporary_buffer(job, type, cells);
    return grid;
}

Level level_of(const Box *box, const Grids operands, int axis)
{
    Level level = {box->extents[axis]};
    for (int p = 0; p < MAX_POINTERS; p++) level.strides[p] = operands[p] ? operands[p]->strides[axis] : 0;
    return level;
}

void add_level(Work *work, Level level)
{
    if (level.count == 1) return;
    bool merges = work->count > 0;
    for (int p = 0; merges && p < MAX_POINTERS; p++)
        merges = work->levels[work->count - 1].strides[p] == level.count * level.strides[p];
    if (merges) level.count *= work->levels[--work->count].count;
    work->levels[work->count++] = level;
}

Level take_level(Work *work, int at)
{
    if (at < 0) return ONCE;
    Level level = work->levels[at];
    for (work->count--; at < work->count; at++) work->levels[at] = work->levels[at + 1];
    return level;
}

Work work_of(const Box *box, const Grids operands)
{
    Address out = operands[OUT]->address;
    Work work;
    Level sorted[MAX_AXES];
    int count = work.count = 0;
    for (int axis = 0; axis < box->kept; axis++) {
        Level level = level_of(box, operands, axis);
        if (level.strides[OUT] == 0) continue;
        int at = count++;
        for (; at > 0 && llabs(sorted[at - 1].strides[OUT]) < llabs(level.strides[OUT]); at--)
            sorted[at] = sorted[at - 1];
        sorted[at] = level;
    }
    for (int i = 0; i < count; i++) add_level(&work, sorted[i]);
    for (int p = 0; p < MAX_POINTERS; p++) work.pointers[p] = operands[p] ? operands[p]->address : out;
    return work;
}

void add_tiles(Work *work, Level level, int64_t first, int64_t count, int64_t size)
{
    for (int p = 0; p < MAX_POINTERS; p++) {
        work->pointers[p].offset += first * level.strides[p];
        level.strides[p] *= size;
    }
    level.count = count;
    add_level(work, level);
}

int longest_level(const Work *work, int p, int64_t stride)
{
    int best = -1;
    for (int i = 0; i < work->count; i++)
        if (work->levels[i].strides[p] == stride &&
            (best < 0 || work->levels[i].count >= work->levels[best].count))
            best = i;
    return best;
}

int64_t passes_of(const Work *work)
{
    int64_t passes = 1;
    for (int i = 0; i < work->count; i++) passes *= work->levels[i].count;
    return passes;
}

void open_level(Caller *c, Work *work, Level level)
{
    c->passes *= (double)level.count;
    Instr *loop = build_loop(c->b, level.count, NULL);
    for (int p = 0; p < MAX_POINTERS; p++)
        work->pointers[p] = address_plus(c->b->job, work->pointers[p], loop, level.strides[p]);
}

void close_level(Caller *c, int64_t count)
{
    c->passes /= (double)count;
    build_end(c->b);
}

static const Callee *callee_for(Caller *c, const Routine *routine)
{
    Job *job = c->b->job;
    const char *name = routine_name(job, c->target, routine);
    Callee **callee = (Callee **)map_string_slot(job, c->callees, name);
    if (!*callee) {
        *callee = NEW(job, Callee);
        **callee = emit_routine(job, c->target, routine);
    }
    return *callee;
}

void call_routine(Caller *c, const Routine *routine, Work work, Geometry geometry)
{
    int outside = work.count - outer_levels(routine);
    for (int i = 0; i < outside; i++) open_level(c, &work, work.levels[i]);
    for (int i = outside; i < work.count; i++) geometry.outer[i - outside] = i < 0 ? ONCE : work.levels[i];
    c->cycles += c->passes * call_cycles(c->target, routine, &geometry);
    if (c->callees) {
        const Callee *callee = callee_for(c, routine);
        build_call(c->b, callee->function, work.pointers,
                   callee_integers(c->b->job, callee, routine, &geometry));
    }
    for (int i = 0; i < outside; i++) close_level(c, work.levels[i].count);
}
