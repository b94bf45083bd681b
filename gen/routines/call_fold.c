/* Covers a fold with register tiles. Extents that a tile does not divide are finished by smaller tiles. */
#include "gen/routines/calls.h"
#include "gen/routines/cycles.h"

#include <assert.h>
#include <limits.h>
#include <math.h>

/* A fold that is being covered with tiles. */
typedef struct {
    Caller *caller;
    Routine tile;
    Geometry geometry;
    double call_share; /* what a call costs, as a share of each pass of the outer levels */
} Cover;

static Routine plain_fold(RoutineKind kind, Fold fold, Type type)
{
    fold.fused &= fold.kind == FOLD_DOT && type_is_float(type);
    return (Routine){kind, type, fold_result(fold.kind, type), 1, .fold = fold, .rows = 1, .columns = 1};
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

/* Gives the tile its best number of rows for `rows` rows, and returns their cycles, or infinity. */
static double choose_rows(const Cover *cover, Routine *tile, int64_t rows)
{
    const Target *target = cover->caller->target;
    if (tile->kind == ROUTINE_SHALLOW)
        return in_catalogue(target, tile) ? pass_cycles(target, tile, &cover->geometry) : INFINITY;
    double best = INFINITY, single = INFINITY;
    Routine tried = *tile;
    bool shares = tile->shared;
    for (tried.rows = 1; tried.rows <= MIN(rows, MAX_TILE_SIDE); tried.rows++) {
        tried.shared = shares && tried.rows * (tried.kind == ROUTINE_DOWN ? 1 : tried.columns) > 1;
        if (!in_catalogue(target, &tried)) continue;
        Routine rest = tried;
        rest.rows = (int)(rows % tried.rows);
        double each = pass_cycles(target, &tried, &cover->geometry);
        if (tried.rows == 1) single = each;
        int64_t whole = rows / tried.rows;
        double cycles = (double)whole * each;
        if (rest.rows)
            cycles += (tried.shared ? pass_cycles(target, &rest, &cover->geometry) : rest.rows * single) +
                      cover->call_share;
        if (cycles < best && single < INFINITY) {
            best = cycles;
            *tile = tried;
        }
    }
    return best;
}

/* Whether rows should be finished one after another, since all of X stays in the first cache. */
static bool goes_by_rows(const Cover *cover)
{
    const Geometry *g = &cover->geometry;
    double cells = (double)g->column.count * (double)g->folded[0].count * (double)g->folded[1].count;
    return !cover->tile.shared ||
           cells * type_size(cover->tile.type) <= (double)cover->caller->target->l1_bytes / 2;
}

/* Stacks as many of the rows as it can. */
static void call_shallow(Caller *c, Routine shallow, Work work, Geometry geometry)
{
    Level rows = geometry.row;
    Routine stacked = shallow;
    stacked.stacked = true;
    int64_t height = full_lanes(c->target, shallow.type, shallow.type) / shallow.lanes,
            stacks = rows.count / height;
    if (stacks && rows.strides[OUT] == shallow.lanes && rows.strides[Y] == shallow.rows &&
        geometry.folded[1].strides[Y] == 1 && in_catalogue(c->target, &stacked)) {
        geometry.row.count = stacks;
        call_routine(c, &stacked, work, geometry);
        add_tiles(&work, rows, stacks * height, 1, 1);
        rows.count -= stacks * height;
    }
    geometry.row = rows;
    if (rows.count) call_routine(c, &shallow, work, geometry);
}

/* Covers every row of `count` strips of columns, from column `first` on. */
static void call_strip(const Cover *cover, Routine strip, Work work, int64_t first, int64_t count,
                       int64_t width)
{
    Geometry geometry = cover->geometry;
    geometry.width = width;
    bool by_rows = strip.kind != ROUTINE_SHALLOW && goes_by_rows(cover);
    if (!by_rows) add_tiles(&work, geometry.column, first, count, width);
    if (strip.kind == ROUTINE_SHALLOW) {
        call_shallow(cover->caller, strip, work, geometry);
        return;
    }
    for (int64_t done = 0; done < geometry.row.count;) {
        Routine tile = strip;
        choose_rows(cover, &tile, geometry.row.count - done);
        int64_t tiles = (geometry.row.count - done) / tile.rows;
        Work part = work;
        add_tiles(&part, geometry.row, done, tiles, tile.rows);
        if (by_rows) add_tiles(&part, geometry.column, first, count, width);
        call_routine(cover->caller, &tile, part, geometry);
        done += tiles * tile.rows;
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
    if (strip.cycles < INFINITY) PUSH(cover->caller->b->job, *strips, strip);
}

static double estimate_columns(Strips strips, int64_t columns)
{
    double best = INFINITY;
    EACH(strip, strips)
        if (strip->narrowest <= columns)
            best = fmin(best, (double)ceil_div(columns, strip->width) * strip->cycles);
    return best;
}

/* Covers the columns from left to right, each time with the strips that leave the cheapest whole. */
static void call_strips(const Cover *cover, Strips strips, const Work *work)
{
    assert(strips.at); /* the plainest routine always fits */
    Level columns = cover->geometry.column;
    for (int64_t done = 0; done < columns.count;) {
        int64_t left = columns.count - done, count = 0;
        const Strip *best = strips.at;
        double least = INFINITY;
        EACH(strip, strips) {
            int64_t most = left < strip->narrowest ? 0 : MAX(1, left / strip->width);
            /* One fewer may leave enough for a last vector that overlaps. */
            for (int64_t n = most; n >= MAX(1, most - 1); n--) {
                int64_t rest = left - n * strip->width;
                double cycles = (double)n * strip->cycles +
                                (rest > 0 ? cover->call_share + estimate_columns(strips, rest) : 0);
                if (cycles >= least) continue;
                least = cycles;
                best = strip;
                count = n;
            }
        }
        int64_t width = MIN(left, best->width);
        call_strip(cover, best->tile, *work, done, count, width);
        done += count * width;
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
    cover.call_share = CALL_CYCLES / (double)passes_of(&work);

    Strips strips = {0};
    Routine tile = cover.tile;
    int full = contiguous ? full_lanes(cover.caller->target, tile.type, tile.type) : 1;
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

void call_down(Caller *c, const Box *box, Routine fold, const Grids operands, bool added)
{
    int axis = row_axis(box, operands[OUT]), extra = box->rank - box->kept - FOLDED_LEVELS;
    bool swapped = axis >= 0 && operands[Y] && operands[X]->strides[axis] == 0;
    Grids ordered = {operands[OUT], operands[swapped ? Y : X], operands[swapped ? X : Y], operands[Z]};
    Cover cover = {c, fold, {.resumes = ordered[Z] && !added, .adds = ordered[Z] && added}};
    if (extra > 0) { /* a fold of no terms starts the totals, and each pass of the extra axes resumes them */
        cover_down(cover, work_of(box, ordered));
        ordered[Z] = ordered[OUT];
        cover.geometry.resumes = true;
    }
    take_folded(box, ordered, &cover.geometry);
    Work work = work_of(box, ordered);
    for (int n = 0; n < extra; n++) open_level(c, &work, level_of(box, ordered, box->kept + n));
    cover_down(cover, work);
    for (int n = 0; n < extra; n++) close_level(c, box->extents[box->kept + n]);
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
void call_down_in_lanes(Caller *c, const Box *box, Routine fold, const Grids operands, int lanes)
{
    Box split = {box->rank + 1, box->kept + 1, {lanes}};
    int last = box->rank;
    int64_t terms = box->extents[last - 1], spare = terms % lanes;
    uint64_t axes = 1;
    for (int axis = 0; axis < box->rank; axis++) {
        split.extents[axis + 1] = axis == last - 1 ? terms / lanes : box->extents[axis];
        if (operands[OUT]->strides[axis]) axes |= (uint64_t)2 << axis;
    }
    Grid totals = temporary_grid(c->b->job, &split, fold.type, axes, row_axis(box, operands[OUT]) + 1),
         in[MAX_POINTERS] = {0};
    for (int p = X; p <= Y && operands[p]; p++) {
        in[p] = with_first_axis(operands[p], operands[p]->strides[last - 1]);
        in[p].strides[last] *= lanes;
    }
    call_down(c, &split, fold, (Grids){&totals, &in[X], operands[Y] ? &in[Y] : NULL}, false);
    if (spare) {
        Grid tail = moved_along_first(totals, lanes - spare);
        for (int p = X; p <= Y && operands[p]; p++) in[p] = moved_along_first(in[p], terms - spare);
        split.extents[0] = spare;
        split.extents[last] = 1;
        call_down(c, &split, fold, (Grids){&tail, &in[X], operands[Y] ? &in[Y] : NULL, &tail}, false);
    }
    Routine join = {ROUTINE_MAP, fold.type, fold.type, .stages = STAGES_ONE,
                    .op = fold.fold.kind == FOLD_PRODUCT ? OP_MUL : OP_ADD};
    Grid out = with_first_axis(operands[OUT], 0);
    for (int half = lanes / 2; half > 0; half /= 2) {
        Grid upper = moved_along_first(totals, half);
        split.extents[0] = half;
        call_map(c, &split, join, (Grids){half > 1 ? &totals : &out, &totals, &upper});
    }
}

void call_along(Caller *c, const Box *box, Routine fold, const Grids operands)
{
    Cover cover = {c, fold};
    Work work = work_of(box, operands);
    bool swapped = operands[Y] && longest_level(&work, Y, 0) < 0;
    Grids ordered = {operands[OUT], operands[swapped ? Y : X], operands[swapped ? X : Y]};
    take_folded(box, ordered, &cover.geometry);
    work = work_of(box, ordered);
    int rows = ordered[Y] ? longest_level(&work, Y, 0) : -1;
    cover.tile.shared = rows >= 0;
    cover.geometry.row = take_level(&work, rows >= 0 ? rows : work.count - 1);
    cover.geometry.column = take_level(&work, rows >= 0 ? longest_level(&work, X, 0) : -1);
    cover.call_share = CALL_CYCLES / (double)passes_of(&work);

    Strips strips = {0};
    Routine tile = cover.tile;
    for (; tile.columns <= MIN(cover.geometry.column.count, MAX_TILE_SIDE); tile.columns++)
        offer_strip(&cover, &strips, tile);
    tile = cover.tile;
    tile.fold.lanes *= 4; /* more totals hide the latency of a lone row */
    if (fold_order_is_free(fold.fold.kind, fold.type) && cover.geometry.row.count < 4 &&
        cover.geometry.folded[1].count >= tile.fold.lanes)
        offer_strip(&cover, &strips, tile);
    call_strips(&cover, strips, &work);
}
