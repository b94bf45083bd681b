/* Maps and copies: along contiguous rows if there are any, else by transposed blocks or single cells. */
#include "gen/routines/calls.h"

#include <stdlib.h>

enum { FEW_PASSES = 4, NEAR_BYTES = 256 };

/* Moves the longest level whose steps are at most `reach` cells innermost, where a loop's start counts. */
static void lengthen_innermost(Work *work, int64_t reach)
{
    int longest = work->count - 1;
    for (int i = longest; i-- > 0;) {
        const Level *level = &work->levels[i];
        if (level->count > work->levels[longest].count &&
            MAX(llabs(level->strides[OUT]), llabs(level->strides[X])) <= reach)
            longest = i;
    }
    add_level(work, take_level(work, longest));
}

static bool call_vector_map(Caller *c, Routine map, Work work)
{
    Level row = take_level(&work, longest_level(&work, OUT, 1));
    map.splats = 0;
    for (int p = X; p < routine_pointers(&map); p++) {
        if (row.strides[p] != 0 && row.strides[p] != 1) return false;
        map.splats |= (unsigned)(row.strides[p] == 0) << p;
    }
    map.lanes = lanes_within(row.count, full_lanes(c->target, map.type, map.result));
    if (map.lanes == 1 || !in_catalogue(c->target, &map)) return false;
    call_routine(c, &map, work, (Geometry){.width = row.count});
    return true;
}

static bool call_scalar_map(Caller *c, Routine map, Work work)
{
    map.lanes = 1;
    map.splats = 0;
    if (!in_catalogue(c->target, &map)) return false;
    lengthen_innermost(&work, INT64_MAX);
    call_routine(c, &map, work, (Geometry){0});
    return true;
}

bool call_map(Caller *c, const Box *box, Routine map, const Grids operands)
{
    Work work = work_of(box, operands);
    int row = longest_level(&work, OUT, 1);
    if (map.stages == STAGES_ONE && op_commutes(map.op) && row >= 0 && work.levels[row].strides[X] == 0)
        work = work_of(box, (Grids){operands[OUT], operands[Y], operands[X]});
    return call_vector_map(c, map, work) || call_scalar_map(c, map, work);
}

/* Some blocks along an axis. */
typedef struct {
    int64_t first, count, step;
} Run;

/* Covers `extent` with blocks of `size`, of which the last may overlap. Gives the number of runs. */
static int cover(int64_t extent, int size, Run runs[2])
{
    runs[0] =
        extent > size && extent < 2L * size ? (Run){0, 2, extent - size} : (Run){0, extent / size, size};
    runs[1] = (Run){extent - size, 1, size};
    return extent % size && extent > 2L * size ? 2 : 1;
}

/* Tiny blocks that follow each other closely, in both arrays. */
static bool call_stacked_transpose(Caller *c, Type type, Work work, Level rows, Level columns)
{
    if (MAX(rows.count, columns.count) > MAX_TILE_SIDE || rows.strides[X] != columns.count ||
        columns.strides[OUT] != rows.count)
        return false;
    Routine stack = {ROUTINE_TRANSPOSE, type, type, full_lanes(c->target, type, type), .stacked = true};
    stack.rows = (int)rows.count;
    stack.columns = (int)columns.count;
    Level blocks = take_level(&work, longest_level(&work, OUT, rows.count * columns.count));
    if (!in_catalogue(c->target, &stack) || blocks.strides[X] != rows.count * columns.count ||
        blocks.count < stacked_blocks(&stack))
        return false;
    Run runs[2];
    for (int i = 0, count = cover(blocks.count, stacked_blocks(&stack), runs); i < count; i++) {
        Work part = work;
        add_tiles(&part, blocks, runs[i].first, runs[i].count, runs[i].step);
        call_routine(c, &stack, part, (Geometry){0});
    }
    return true;
}

static bool call_transpose(Caller *c, Type type, Work work)
{
    const Target *target = c->target;
    Level rows = take_level(&work, longest_level(&work, OUT, 1));
    Level columns = take_level(&work, longest_level(&work, X, 1));
    if (call_stacked_transpose(c, type, work, rows, columns)) return true;
    int full = full_lanes(target, type, type);
    Routine block = {ROUTINE_TRANSPOSE, type, type, full, .rows = full, .columns = full};
    /* Short rows that follow each other closely are read, or written, as whole vectors. */
    if (columns.count < full && rows.strides[X] == columns.count)
        block.columns = (int)columns.count;
    else if (rows.count < full && columns.strides[OUT] == rows.count)
        block.rows = (int)rows.count;
    if (block.rows > rows.count || block.columns > columns.count || !in_catalogue(target, &block))
        block.lanes = block.rows = block.columns = lanes_within(MIN(rows.count, columns.count), full);
    if (!in_catalogue(target, &block)) return false;

    Run down[2], across[2];
    int downs = cover(rows.count, block.rows, down), acrosses = cover(columns.count, block.columns, across);
    for (const Run *a = across; a < across + acrosses; a++)
        for (const Run *r = down; r < down + downs; r++) {
            Work part = work;
            add_tiles(&part, columns, a->first, a->count, a->step);
            add_tiles(&part, rows, r->first, r->count, r->step);
            if (part.count && part.levels[part.count - 1].count < FEW_PASSES)
                lengthen_innermost(&part, NEAR_BYTES / type_size(type));
            call_routine(c, &block, part, (Geometry){.row = rows, .column = columns});
        }
    return true;
}

void call_copy(Caller *c, const Box *box, const Grid *to, const Grid *from)
{
    Type type = to->address.buffer->type;
    Routine copy = {ROUTINE_MAP, type, type};
    Work work = work_of(box, (Grids){to, from});
    if (!call_vector_map(c, copy, work) && !call_transpose(c, type, work)) call_scalar_map(c, copy, work);
}
