/* Work is a list of levels. A routine's tile takes one or two of them, its own loops take the next few,
 * and only what is left becomes loops for libtcc, whose code is slow. Extents that a tile does not divide
 * are finished by calls of smaller tiles. */
#include "gen/routines/calls.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Rough cycles, enough to rank tiles. */
static const double LATENCY = 4, PORTS = 2, TILE_CYCLES = 20, CALL_CYCLES = 30;

typedef struct {
    Address pointers[MAX_POINTERS];
    Level levels[MAX_AXES + 2]; /* outermost first */
    int count;
} Work;

static const Level ONCE = {1};

static const Target *target_for(const Lowering *l)
{
    return l->builder.function->target;
}

Grid temporary_grid(Job *job, const Box *box, Type type, uint64_t axes, int innermost)
{
    Grid grid = {0};
    int64_t cells = 1;
    for (int n = box->rank; n >= 0; n--) {
        int axis = n == box->rank ? innermost : n;
        if (axis < 0 || !(axes >> axis & 1) || grid.strides[axis]) continue;
        grid.strides[axis] = cells;
        cells *= box->extents[axis];
    }
    grid.address.buffer = temporary_buffer(job, type, cells);
    return grid;
}

static Level level_of(const Box *box, const Grids operands, int axis)
{
    Level level = {box->extents[axis]};
    for (int p = 0; p < MAX_POINTERS; p++) level.strides[p] = operands[p] ? operands[p]->strides[axis] : 0;
    return level;
}

/* Adds an inner level, as part of the last one if it carries on where that stops. */
static void add_level(Work *work, Level level)
{
    if (level.count == 1) return;
    bool merges = work->count > 0;
    for (int p = 0; merges && p < MAX_POINTERS; p++)
        merges = work->levels[work->count - 1].strides[p] == level.count * level.strides[p];
    if (merges) level.count *= work->levels[--work->count].count;
    work->levels[work->count++] = level;
}

static Level take_level(Work *work, int at)
{
    if (at < 0) return ONCE;
    Level level = work->levels[at];
    for (work->count--; at < work->count; at++) work->levels[at] = work->levels[at + 1];
    return level;
}

/* The kept axes, in OUT's order. */
static Work work_of(const Box *box, const Grids operands)
{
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
    for (int p = 0; p < MAX_POINTERS; p++) work.pointers[p] = operands[operands[p] ? p : OUT]->address;
    return work;
}

/* Adds a level of `count` tiles that each take `size` passes of `level`, from pass `first` on. */
static void add_tiles(Work *work, Level level, int64_t first, int64_t count, int64_t size)
{
    for (int p = 0; p < MAX_POINTERS; p++) {
        work->pointers[p].offset += first * level.strides[p];
        level.strides[p] *= size;
    }
    level.count = count;
    add_level(work, level);
}

/* The longest level along which pointer `p` has that stride, or -1. */
static int longest_level(const Work *work, int p, int64_t stride)
{
    int best = -1;
    for (int i = 0; i < work->count; i++)
        if (work->levels[i].strides[p] == stride &&
            (best < 0 || work->levels[i].count >= work->levels[best].count))
            best = i;
    return best;
}

static int64_t passes_of(const Work *work)
{
    int64_t passes = 1;
    for (int i = 0; i < work->count; i++) passes *= work->levels[i].count;
    return passes;
}

static void open_level(Lowering *l, Work *work, Level level)
{
    Instr *loop = build_loop(&l->builder, level.count, NULL);
    for (int p = 0; p < MAX_POINTERS; p++)
        work->pointers[p] = address_plus(l->builder.job, work->pointers[p], loop, level.strides[p]);
}

static void call(Lowering *l, const Routine *routine, Work work, Geometry geometry)
{
    int outside = work.count - outer_levels(routine);
    for (int i = 0; i < outside; i++) open_level(l, &work, work.levels[i]);
    for (int i = outside; i < work.count; i++) geometry.outer[i - outside] = i < 0 ? ONCE : work.levels[i];
    Job *job = l->builder.job;
    const char *name = routine_name(job, target_for(l), routine);
    Callee **callee = (Callee **)map_slot(job, &l->callees, name, strlen(name));
    if (!*callee) {
        *callee = NEW(job, Callee);
        **callee = emit_routine(job, target_for(l), routine);
    }
    build_call(&l->builder, (*callee)->function, work.pointers,
               callee_integers(job, *callee, routine, &geometry));
    for (int i = 0; i < outside; i++) build_end(&l->builder);
}

/* Maps and copies */

static bool call_vector_map(Lowering *l, Routine map, Work work)
{
    const Target *target = target_for(l);
    Level row = take_level(&work, longest_level(&work, OUT, 1));
    map.splats = 0;
    for (int p = X; p < routine_pointers(&map); p++) {
        if (row.strides[p] != 0 && row.strides[p] != 1) return false;
        map.splats |= (unsigned)(row.strides[p] == 0) << p;
    }
    map.lanes = lanes_within(row.count, full_lanes(target, map.type, map.result));
    if (map.lanes == 1 || !in_catalogue(target, &map)) return false;
    call(l, &map, work, (Geometry){.width = row.count});
    return true;
}

static bool call_scalar_map(Lowering *l, Routine map, Work work)
{
    map.lanes = 1;
    map.splats = 0;
    if (!in_catalogue(target_for(l), &map)) return false;
    int longest = work.count - 1; /* goes innermost, where a loop's overhead counts */
    for (int i = longest; i-- > 0;)
        if (work.levels[i].count > work.levels[longest].count) longest = i;
    add_level(&work, take_level(&work, longest));
    call(l, &map, work, (Geometry){0});
    return true;
}

bool call_map(Lowering *l, const Box *box, Routine map, const Grids operands)
{
    Work work = work_of(box, operands);
    return call_vector_map(l, map, work) || call_scalar_map(l, map, work);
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

static bool call_transpose(Lowering *l, Type type, Work work)
{
    const Target *target = target_for(l);
    Level rows = take_level(&work, longest_level(&work, OUT, 1));
    Level columns = take_level(&work, longest_level(&work, X, 1));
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
    for (const Run *c = across; c < across + acrosses; c++)
        for (const Run *r = down; r < down + downs; r++) {
            Work part = work;
            add_tiles(&part, columns, c->first, c->count, c->step);
            add_tiles(&part, rows, r->first, r->count, r->step);
            call(l, &block, part, (Geometry){.row = rows, .column = columns});
        }
    return true;
}

void call_copy(Lowering *l, const Box *box, const Grid *to, const Grid *from)
{
    Type type = to->address.buffer->type;
    Routine copy = {ROUTINE_MAP, type, type};
    Work work = work_of(box, (Grids){to, from});
    if (!call_vector_map(l, copy, work) && !call_transpose(l, type, work)) call_scalar_map(l, copy, work);
}

/* Folds */

/* A fold that is being covered with tiles. */
typedef struct {
    Lowering *l;
    Routine tile;
    Geometry geometry;
    double calls_per_pass; /* what a call costs, as a share of each pass of the outer levels */
} Cover;

static Routine plain_fold(RoutineKind kind, Fold fold, Type type)
{
    Type position = type_size(type) == 8 ? TYPE_I64 : TYPE_I32;
    fold.fused &= fold.kind == FOLD_DOT && type_is_float(type);
    return (Routine){kind,      type,        fold.kind >= FOLD_ARGMAX ? position : type, 1, .fold = fold,
                     .rows = 1, .columns = 1};
}

Routine plain_down(Fold fold, Type type)
{
    fold.lanes = 1;
    return plain_fold(ROUTINE_DOWN, fold, type);
}

Routine plain_along(const Target *target, Fold fold, Type type)
{
    int full = full_lanes(target, type, type);
    if (fold_order_is_free(fold.kind, type)) fold.lanes = full;
    Routine along = plain_fold(ROUTINE_ALONG, fold, type);
    along.lanes = MIN(fold.lanes, full);
    return along;
}

static double tile_cycles(const Cover *cover, const Routine *tile)
{
    const Level *folded = cover->geometry.folded;
    bool along = tile->kind == ROUTINE_ALONG;
    int cells = tile->rows * tile->columns, vectors = along ? tile->fold.lanes / tile->lanes : 1;
    int loads = tile->shared ? tile->rows + tile->columns : tile->splats ? cells + tile->rows : cells;
    double step = fmax(LATENCY, vectors * MAX(cells, loads) / PORTS) + 0.1 * vectors * loads + 0.25;
    double steps = (double)(folded[0].count * ceil_div(folded[1].count, tile->fold.lanes));
    return steps * step + cells * (along ? vectors + 2 : 1) + TILE_CYCLES;
}

/* Gives the tile its best number of rows for `rows` rows, and returns their cycles, or infinity. */
static double choose_rows(const Cover *cover, Routine *tile, int64_t rows)
{
    if (tile->kind == ROUTINE_SHALLOW) {
        if (!in_catalogue(target_for(cover->l), tile)) return INFINITY;
        return (double)(rows + 1) * (tile->rows * tile->columns / PORTS + 1) + cover->calls_per_pass;
    }
    double best = INFINITY, single = INFINITY;
    Routine tried = *tile;
    bool shares = tile->shared;
    for (tried.rows = 1; tried.rows <= MIN(rows, MAX_TILE_SIDE); tried.rows++) {
        tried.shared = shares && (tried.kind == ROUTINE_DOWN ? tried.rows : tried.columns) > 1;
        if (!in_catalogue(target_for(cover->l), &tried)) continue;
        Routine rest = tried;
        rest.rows = (int)(rows % tried.rows);
        double each = tile_cycles(cover, &tried);
        if (tried.rows == 1) single = each;
        int64_t whole = rows / tried.rows;
        double cycles = (double)whole * each + cover->calls_per_pass;
        if (rest.rows)
            cycles += (tried.shared ? tile_cycles(cover, &rest) : rest.rows * single) + cover->calls_per_pass;
        if (cycles < best && single < INFINITY) {
            best = cycles;
            *tile = tried;
        }
    }
    return best;
}

/* Covers every row of a strip of columns. */
static void call_strip(const Cover *cover, Routine strip, const Work *work, Geometry geometry)
{
    if (strip.kind == ROUTINE_SHALLOW) {
        call(cover->l, &strip, *work, geometry);
        return;
    }
    for (int64_t done = 0; done < geometry.row.count;) {
        Routine tile = strip;
        choose_rows(cover, &tile, geometry.row.count - done);
        int64_t count = (geometry.row.count - done) / tile.rows;
        Work part = *work;
        add_tiles(&part, geometry.row, done, count, tile.rows);
        call(cover->l, &tile, part, geometry);
        done += count * tile.rows;
    }
}

/* A strip is as wide as one tile, and holds every row. */
typedef struct {
    Routine tile;
    int64_t narrowest, width; /* the columns that it can hold */
    double cycles;
} Strip;

typedef LIST(Strip) Strips;

static void offer_strip(const Cover *cover, Strips *strips, Routine tile)
{
    Routine sized = tile;
    Strip strip = {tile, tile.columns, tile.columns, choose_rows(cover, &sized, cover->geometry.row.count)};
    if (tile.kind != ROUTINE_ALONG) {
        strip.width *= tile.lanes;
        strip.narrowest = MAX(tile.lanes, strip.width - tile.lanes + 1);
    }
    if (strip.cycles < INFINITY) PUSH(cover->l->builder.job, *strips, strip);
}

static double estimate_columns(Strips strips, int64_t columns)
{
    double best = columns ? INFINITY : 0;
    EACH(strip, strips)
        if (strip->narrowest <= columns)
            best = fmin(best, (double)ceil_div(columns, strip->width) * strip->cycles);
    return best;
}

/* Covers the columns from left to right, each time with the strips that leave the cheapest whole. */
static void call_strips(const Cover *cover, Strips strips, const Work *work)
{
    Level columns = cover->geometry.column;
    for (int64_t done = 0; done < columns.count;) {
        int64_t left = columns.count - done, count = 0;
        const Strip *best = strips.at;
        double least = INFINITY;
        EACH(strip, strips) {
            int64_t most = left < strip->narrowest ? 0 : MAX(1, left / strip->width);
            /* One fewer may leave enough for a last vector that overlaps. */
            for (int64_t n = most; n >= MAX(1, most - 1); n--) {
                double cycles =
                    (double)n * strip->cycles + estimate_columns(strips, MAX(0, left - n * strip->width));
                if (cycles >= least) continue;
                least = cycles;
                best = strip;
                count = n;
            }
        }
        Geometry geometry = cover->geometry;
        geometry.width = MIN(left, best->width);
        Work part = *work;
        add_tiles(&part, columns, done, count, geometry.width);
        call_strip(cover, best->tile, &part, geometry);
        done += count * geometry.width;
    }
}

static void cover_down(Cover cover, Work work)
{
    const Level *columns = &cover.geometry.column;
    cover.geometry.column = take_level(&work, longest_level(&work, OUT, 1));
    bool uses_z = cover.geometry.resumes || cover.geometry.adds, dot = cover.tile.fold.kind == FOLD_DOT;
    bool contiguous = columns->strides[OUT] == 1 && columns->strides[X] == 1 &&
                      (!uses_z || columns->strides[Z] == 1) &&
                      (columns->strides[Y] == 0 || columns->strides[Y] == 1);
    cover.tile.splats = (unsigned)(dot && columns->strides[Y] == 0) << Y;
    int rows = cover.tile.splats ? longest_level(&work, X, 0) : -1;
    cover.tile.shared = rows >= 0;
    cover.geometry.row = take_level(&work, rows >= 0 ? rows : work.count - 1);
    cover.calls_per_pass = CALL_CYCLES / (double)passes_of(&work);

    Strips strips = {0};
    Routine tile = cover.tile;
    int full = contiguous ? full_lanes(target_for(cover.l), tile.type, tile.type) : 1;
    for (tile.lanes = lanes_within(columns->count, full); tile.lanes > 0; tile.lanes /= 2)
        for (tile.columns = 1; tile.columns <= MIN(ceil_div(columns->count, tile.lanes), MAX_TILE_SIDE);
             tile.columns++) {
            offer_strip(&cover, &strips, tile);
            Routine shallow = tile;
            shallow.kind = ROUTINE_SHALLOW;
            shallow.rows = (int)MIN(cover.geometry.folded[1].count, INT_MAX);
            if (!uses_z && cover.geometry.folded[0].count == 1) offer_strip(&cover, &strips, shallow);
        }
    call_strips(&cover, strips, &work);
}

static void take_folded(const Box *box, const Grids operands, Geometry *geometry)
{
    for (int n = 0; n < FOLDED_LEVELS; n++) {
        int axis = box->rank - FOLDED_LEVELS + n;
        geometry->folded[n] = axis < box->kept ? ONCE : level_of(box, operands, axis);
    }
}

/* The kept axis along which OUT is contiguous, or -1. */
static int row_axis(const Box *box, const Grid *out)
{
    int axis = box->kept - 1;
    while (axis >= 0 && (out->strides[axis] != 1 || box->extents[axis] == 1)) axis--;
    return axis;
}

void call_down(Lowering *l, const Box *box, Routine fold, const Grids operands, bool added)
{
    int axis = row_axis(box, operands[OUT]), extra = box->rank - box->kept - FOLDED_LEVELS;
    bool swapped = axis >= 0 && operands[Y] && operands[X]->strides[axis] == 0;
    Grids ordered = {operands[OUT], operands[swapped ? Y : X], operands[swapped ? X : Y], operands[Z]};
    Cover cover = {l, fold, {.resumes = ordered[Z] && !added, .adds = ordered[Z] && added}};
    if (extra > 0) { /* a fold of no terms starts the totals, and each pass of the extra axes resumes them */
        cover_down(cover, work_of(box, ordered));
        ordered[Z] = ordered[OUT];
        cover.geometry.resumes = true;
    }
    take_folded(box, ordered, &cover.geometry);
    Work work = work_of(box, ordered);
    for (int n = 0; n < extra; n++) open_level(l, &work, level_of(box, ordered, box->kept + n));
    cover_down(cover, work);
    for (int n = 0; n < extra; n++) build_end(&l->builder);
}

/* The same cells with a new first axis, `stride` apart along it. */
static Grid with_first_axis(const Grid *grid, int64_t stride)
{
    Grid wider = {grid->address, {stride}};
    for (int axis = 1; axis < MAX_AXES; axis++) wider.strides[axis] = grid->strides[axis - 1];
    return wider;
}

static Grid moved_along_first(Grid grid, int64_t steps)
{
    grid.address.offset += steps * grid.strides[0];
    return grid;
}

/* The lanes become a kept axis, which often merges with short rows into a long one. */
void call_down_in_lanes(Lowering *l, const Box *box, Routine fold, const Grids operands, int lanes)
{
    Box split = {box->rank + 1, box->kept + 1, {lanes}};
    int last = box->rank;
    int64_t terms = box->extents[last - 1], spare = terms % lanes;
    uint64_t axes = 1;
    for (int axis = 0; axis < box->rank; axis++) {
        split.extents[axis + 1] = axis == last - 1 ? terms / lanes : box->extents[axis];
        if (operands[OUT]->strides[axis]) axes |= (uint64_t)2 << axis;
    }
    Grid totals = temporary_grid(l->builder.job, &split, fold.type, axes, row_axis(box, operands[OUT]) + 1),
         in[MAX_POINTERS];
    for (int p = X; p <= Y && operands[p]; p++) {
        in[p] = with_first_axis(operands[p], operands[p]->strides[last - 1]);
        in[p].strides[last] *= lanes;
    }
    call_down(l, &split, fold, (Grids){&totals, &in[X], operands[Y] ? &in[Y] : NULL}, false);
    if (spare) {
        Grid tail = moved_along_first(totals, lanes - spare);
        for (int p = X; p <= Y && operands[p]; p++) in[p] = moved_along_first(in[p], terms - spare);
        split.extents[0] = spare;
        split.extents[last] = 1;
        call_down(l, &split, fold, (Grids){&tail, &in[X], operands[Y] ? &in[Y] : NULL, &tail}, false);
    }
    Routine join = {ROUTINE_MAP, fold.type, fold.type, .stages = STAGES_ONE,
                    .op = fold.fold.kind == FOLD_PRODUCT ? OP_MUL : OP_ADD};
    Grid out = with_first_axis(operands[OUT], 0);
    for (int half = lanes / 2; half > 0; half /= 2) {
        Grid upper = moved_along_first(totals, half);
        split.extents[0] = half;
        call_map(l, &split, join, (Grids){half > 1 ? &totals : &out, &totals, &upper});
    }
}

void call_along(Lowering *l, const Box *box, Routine fold, const Grids operands)
{
    Cover cover = {l, fold};
    take_folded(box, operands, &cover.geometry);
    Work work = work_of(box, operands);
    bool tiles = operands[Y] && longest_level(&work, X, 0) >= 0 && longest_level(&work, Y, 0) >= 0 &&
                 longest_level(&work, X, 0) != longest_level(&work, Y, 0);
    cover.tile.shared = tiles;
    cover.geometry.column = take_level(&work, tiles ? longest_level(&work, X, 0) : -1);
    cover.geometry.row = take_level(&work, tiles ? longest_level(&work, Y, 0) : work.count - 1);
    cover.calls_per_pass = CALL_CYCLES / (double)passes_of(&work);

    Strips strips = {0};
    Routine tile = cover.tile;
    for (; tile.columns <= MIN(cover.geometry.column.count, MAX_TILE_SIDE); tile.columns++)
        offer_strip(&cover, &strips, tile);
    tile = cover.tile;
    tile.fold.lanes *= 4; /* more totals hide the latency of a lone row */
    if (fold_order_is_free(fold.fold.kind, fold.type) && cover.geometry.folded[1].count >= tile.fold.lanes)
        offer_strip(&cover, &strips, tile);
    call_strips(&cover, strips, &work);
}
