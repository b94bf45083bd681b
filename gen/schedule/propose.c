/* A proposal starts from a run: axes that are contiguous in some access, or any one axis. It adds the
 * cells that other accesses have next to those, so that their loads are used whole, and then grows until
 * the registers are full (a fold) or latency is hidden (the rest). */
#include "gen/schedule/propose.h"

#include "gen/lower/network.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_ACCESSES = 6,
    MOST_GROWN = 4,
    UNROLLED_VECTORS = 192,
    FEW_VECTORS = 4,
    BUSY_VECTORS = 12,
    FEW_STEPS = 16
};

/* What a product's totals may take. */
typedef enum {
    ROOM_FULL,
    ROOM_HALF,   /* fewer sums are quicker to start and to store, which counts unless the product is deep */
    ROOM_SWEEPS, /* all the registers in each sweep */
} Room;

typedef struct {
    Job *job;
    const Target *target;
    const Nest *nest;
    const Traffic *traffic;
    const Expr *fold; /* or NULL */
    int lanes, cell_bytes, last;
    double work;          /* operations for each vector of terms, or of results if there is no fold */
    uint64_t operands[2]; /* the axes with which the fold's operands vary */
    uint64_t held;        /* those of an operand that is to stay in registers from tile to tile, or 0 */
    Room room;
    uint64_t indexed, ordered;
    LIST(const Access *) accesses, terms; /* with different strides: all, and those of the fold's terms */
    int64_t extents[MAX_AXES];            /* what a tile can span */
    Candidates found;
} Proposer;

static int compare_candidates(const void *a, const void *b)
{
    const Candidate *x = a, *y = b;
    return x->cycles != y->cycles ? (x->cycles > y->cycles) - (x->cycles < y->cycles)
                                  : memcmp(&x->tiling, &y->tiling, sizeof x->tiling);
}

void sort_candidates(Candidates candidates)
{
    qsort(candidates.at, (size_t)candidates.count, sizeof *candidates.at, compare_candidates);
}

static uint64_t run_mask(const Tiling *tiling)
{
    uint64_t axes = 0;
    for (int i = 0; i < tiling->run_axes; i++) axes |= 1ULL << tiling->run[i];
    return axes;
}

/* The last axis of the run, or one that is not kept if there is no run. */
static int outer_run_axis(const Proposer *p, const Tiling *tiling)
{
    return tiling->run_axes ? tiling->run[tiling->run_axes - 1] : p->nest->kept;
}

/* The tile's points along some axes. */
static int64_t points_along(const Proposer *p, const int *sizes, uint64_t axes)
{
    int64_t points = 1;
    for (int axis = 0; axis < p->nest->rank; axis++) points *= has_axis(axes, axis) ? sizes[axis] : 1;
    return points;
}

/* The different vectors of a value that varies with some axes. */
static int64_t vectors_along(const Proposer *p, const int *sizes, uint64_t run, uint64_t axes)
{
    return points_along(p, sizes, axes & ~run) *
           (axes & run ? ceil_div(points_along(p, sizes, run), p->lanes) : 1);
}

/* The axis that continues `cells` contiguous cells of an access, or -1. */
static int continuing_axis(const Proposer *p, const Access *access, int64_t cells)
{
    for (int axis = p->nest->rank - 1; axis >= 0; axis--)
        if (llabs(access->strides[axis]) == cells && p->nest->extents[axis] > 1) return axis;
    return -1;
}

/* Roughly the shuffles that each vector of an access needs. */
static double shuffles_for(const Proposer *p, const Tiling *tiling, const Access *access)
{
    int64_t cells = 1;
    bool contiguous = true, uniform = true;
    for (int i = 0; i < tiling->run_axes && (i == 0 || cells % p->lanes);
         cells *= tiling->sizes[tiling->run[i++]]) {
        contiguous &= access->strides[tiling->run[i]] == cells;
        uniform &= access->strides[tiling->run[i]] == 0;
    }
    return contiguous || uniform ? 0 : tiling->run_axes > 1 ? 1 : 2;
}

static int64_t fold_steps(const Proposer *p, const Tiling *tiling)
{
    int64_t steps = 1;
    for (int axis = p->nest->kept; axis < p->nest->rank; axis++)
        steps *= ceil_div(p->nest->extents[axis], tiling->sizes[axis]);
    return steps;
}

static double tile_cycles(const Proposer *p, const Tiling *tiling, const int *sizes)
{
    uint64_t run = run_mask(tiling);
    double vectors = (double)vectors_along(p, sizes, run, UINT64_MAX), loads = 0, shuffles = 0, finish = 0;
    EACH(access, p->accesses) finish += vectors * (1 + shuffles_for(p, tiling, *access)) / 2;
    if (!p->fold) return finish + vectors * p->work / 2 + 1;
    EACH(access, p->terms) {
        uint64_t axes = 0;
        for (int axis = 0; axis < p->nest->rank; axis++)
            axes |= (uint64_t)((*access)->strides[axis] != 0) << axis;
        /* Cells that repeat along the run's last axis make the same few vectors. */
        uint64_t repeated = tiling->run_axes > 1 ? 1ULL << outer_run_axis(p, tiling) & ~axes : 0;
        double count = axes == p->held ? 0 : (double)vectors_along(p, sizes, run & ~repeated, axes);
        loads += count;
        shuffles += count * shuffles_for(p, tiling, *access);
    }
    double steps = (double)fold_steps(p, tiling), latency = steps > 8 ? 4.5 : 0;
    double step =
        fmax(fmax(vectors * p->work / 2, latency), fmax(loads / 2, shuffles)) + 0.08 * (loads + shuffles);
    if (p->nest->fold.kind == FOLD_DOT) finish += stall_to_store(p->target, vectors);
    return steps * step + finish + (p->held ? 1 : 6);
}

/* Sums over the full tiles and the remainders of each axis from `axis` on. */
static double rough_cycles(const Proposer *p, const Tiling *tiling, int *sizes, int axis)
{
    if (axis == p->nest->kept) return tile_cycles(p, tiling, sizes);
    int64_t full = p->nest->extents[axis] / tiling->sizes[axis],
            left = p->nest->extents[axis] % tiling->sizes[axis];
    sizes[axis] = tiling->sizes[axis];
    double cycles = (double)full * rough_cycles(p, tiling, sizes, axis + 1);
    sizes[axis] = (int)left;
    return cycles + (left ? rough_cycles(p, tiling, sizes, axis + 1) : 0);
}

static int unroll_for(const Proposer *p, const Tiling *tiling)
{
    int64_t steps = fold_steps(p, tiling);
    double size = (double)vectors_along(p, tiling->sizes, run_mask(tiling), UINT64_MAX) * p->work;
    /* A fold gains nothing from unrolling a long row, and often loses. */
    bool along_rows = tiling->run_axes && tiling->run[0] == p->last;
    int most = !along_rows ? 64 : p->nest->fold.kind == FOLD_DOT ? FEW_STEPS / 2 : FEW_STEPS;
    if ((double)steps * size <= UNROLLED_VECTORS && steps <= most) return (int)steps;
    int unroll = size > 64 ? 1 : size > 16 ? 2 : 4;
    EACH(access, p->terms) { /* neighbouring steps can share a load */
        bool shared = p->target->lane_operands || shuffles_for(p, tiling, *access) > 1;
        if (shared && tiling->sizes[p->last] == 1 && llabs((*access)->strides[p->last]) == 1)
            unroll = MAX(unroll, MIN(p->lanes, GROUP_BYTES / p->cell_bytes));
    }
    return unroll;
}

/* Completes a tiling with its unrolling and its best loop order. */
static Candidate finished(const Proposer *p, const Tiling *tiling, double cycles)
{
    Candidate best = {*tiling};
    if (p->nest->rank > p->nest->kept) best.tiling.unroll = unroll_for(p, tiling);
    Tiling trial = best.tiling;
    double least = INFINITY;
    for (int axis = p->nest->kept - 1; axis >= 0 && least > 0; axis--) {
        bool whole = tiling->sizes[axis] == p->nest->extents[axis], as_written = axis == p->nest->kept - 1;
        if (p->held ? whole || has_axis(p->held, axis) : !as_written && (whole || p->ordered)) continue;
        trial.innermost = axis;
        double traffic = traffic_cycles(p->traffic, &trial);
        if (traffic >= 0.9 * least) continue;
        least = traffic;
        best.tiling = trial;
    }
    if (!p->nest->kept) least = traffic_cycles(p->traffic, &trial);
    best.cycles = overlapped(cycles, least);
    return best;
}

double remainder_penalty(const Nest *nest, const Tiling *tiling)
{
    enum { SHORT_FOLD = 16 };
    int64_t terms = 1;
    bool ragged = false;
    for (int axis = 0; axis < nest->rank; axis++) {
        int64_t extent = nest->extents[axis], size = tiling->sizes[axis];
        if (axis >= nest->kept) terms *= extent;
        ragged |= axis < nest->kept && extent % size && extent < 16 * size;
    }
    return ragged && nest->fold.kind == FOLD_DOT && terms <= SHORT_FOLD ? 1.02 : 1;
}

static double rough(const Proposer *p, const Tiling *tiling)
{
    int sizes[MAX_AXES];
    memcpy(sizes, tiling->sizes, sizeof sizes);
    return rough_cycles(p, tiling, sizes, 0) * remainder_penalty(p->nest, tiling);
}

static void add(Proposer *p, Candidate candidate)
{
    if (isinf(candidate.cycles)) return;
    EACH(known, p->found)
        if (memcmp(&known->tiling, &candidate.tiling, sizeof candidate.tiling) == 0) return;
    if (tiling_is_legal(p->job, p->target, p->nest, &candidate.tiling)) PUSH(p->job, p->found, candidate);
}

/* The axes along which a tile may still grow, the most promising first. */
static int growable_axes(const Proposer *p, const Tiling *tiling, int *axes)
{
    uint64_t taken = p->ordered;
    int count = 0;
    for (int i = -1; i < p->nest->kept && count < MOST_GROWN; i++) {
        int axis = i >= 0 ? p->nest->kept - 1 - i : outer_run_axis(p, tiling);
        if (axis >= p->nest->kept || has_axis(taken, axis) || tiling->sizes[axis] == p->extents[axis])
            continue;
        taken |= 1ULL << axis;
        axes[count++] = axis;
    }
    return count;
}

static bool fits_registers(const Proposer *p, const Tiling *tiling)
{
    uint64_t run = run_mask(tiling);
    int64_t totals = vectors_along(p, tiling->sizes, run, UINT64_MAX);
    if (p->room == ROOM_HALF && totals > p->target->registers / 2) return false;
    if (p->nest->fold.kind >= FOLD_ARGMAX) return totals <= p->target->registers / 5;
    if (p->nest->fold.kind != FOLD_DOT)
        return totals <= (p->work > 4 ? FEW_VECTORS : MIN(16, p->target->registers - 3));
    int64_t first = vectors_along(p, tiling->sizes, run, p->operands[0]),
            second = vectors_along(p, tiling->sizes, run, p->operands[1]);
    int64_t held = MIN(first, second) == totals ? 1 : MIN(first, second);
    if (run >> p->nest->kept) held = ceil_div(held, vectors_along(p, tiling->sizes, run, run));
    if (p->room == ROOM_SWEEPS) totals /= tiling_sweeps(p->target, p->nest, tiling);
    if (p->held) held = fold_steps(p, tiling) * vectors_along(p, tiling->sizes, run, p->held);
    return totals + held + 1 + !p->nest->fold.fused <= p->target->registers;
}

/* A fold over short rows that lie far apart in a huge array reads several streams, and memory serves those
 * best if they take short turns. */
static bool turns_are_short(const Proposer *p, const Tiling *tiling)
{
    enum { SHORT_ROW_BYTES = 1024, SHORT_TURN_BYTES = 512 };
    const Nest *nest = p->nest;
    if (nest->fold.kind == FOLD_DOT || nest->rank - nest->kept < 2) return true;
    EACH(access, p->terms) {
        const int64_t *strides = (*access)->strides;
        if (buffer_bytes((*access)->buffer) <= p->target->l3_bytes || strides[p->last] != 1) continue;
        for (int axis = 0; axis < nest->kept; axis++) {
            int64_t row = llabs(strides[axis]) * type_size((*access)->buffer->type);
            bool within_stream = llabs(strides[axis]) < llabs(strides[nest->kept]) && row <= SHORT_ROW_BYTES;
            if (within_stream && tiling->sizes[axis] > 1 && row * tiling->sizes[axis] > SHORT_TURN_BYTES)
                return false;
        }
    }
    return true;
}

static bool grow(const Proposer *p, Tiling *tiling, const Tiling *base, int axis)
{
    if (tiling->sizes[axis] == p->extents[axis]) return false;
    tiling->sizes[axis] = (int)MIN(p->extents[axis], tiling->sizes[axis] + base->sizes[axis]);
    /* Along a batch no load is shared, so growth can only hide latency. */
    bool batch = has_axis(p->operands[0] & p->operands[1], axis) && p->operands[0] != p->operands[1];
    return fits_registers(p, tiling) && turns_are_short(p, tiling) &&
           (!batch || vectors_along(p, tiling->sizes, run_mask(tiling), UINT64_MAX) <= BUSY_VECTORS);
}

/* Rows join their lanes in pairs, so an odd one out costs a level of shuffles to itself. Only a product gains
 * enough from its extra rows. */
static bool leaves_tree_uneven(const Proposer *p, const Tiling *tiling)
{
    bool uneven = false;
    for (int axis = 0; axis < p->nest->kept; axis++)
        uneven |= tiling->sizes[axis] < p->extents[axis] && (tiling->sizes[axis] & (tiling->sizes[axis] - 1));
    return uneven && p->nest->fold.kind != FOLD_DOT && tiling->run_axes && tiling->run[0] >= p->nest->kept;
}

enum { SHORTLIST = 6 };

/* `best` has room for one more than the shortlist, and stays sorted. */
static void shortlist(const Proposer *p, Candidates *best, const Tiling *tiling)
{
    if (leaves_tree_uneven(p, tiling) && best->count) return;
    double cycles = rough(p, tiling);
    int at = best->count;
    while (at > 0 && cycles < best->at[at - 1].cycles) at--;
    if (at == SHORTLIST || (at > 0 && cycles == best->at[at - 1].cycles)) return;
    memmove(&best->at[at + 1], &best->at[at], (size_t)(best->count - at) * sizeof *best->at);
    best->at[at] = (Candidate){*tiling, cycles};
    best->count = MIN(SHORTLIST, best->count + 1);
}

/* Tries every size along every two axes, and keeps the best few. */
static void fill_registers(Proposer *p, const Tiling *base)
{
    int axes[MOST_GROWN], count = growable_axes(p, base, axes);
    Candidate room[SHORTLIST + 1];
    Candidates best = {room};
    if (p->held && !fits_registers(p, base)) return;
    shortlist(p, &best, base);
    for (int i = 0; i < count; i++)
        for (Tiling row = *base; grow(p, &row, base, axes[i]);) {
            shortlist(p, &best, &row);
            for (int j = i + 1; j < count; j++)
                for (Tiling tiling = row; grow(p, &tiling, base, axes[j]);) shortlist(p, &best, &tiling);
        }
    EACH(candidate, best) *candidate = finished(p, &candidate->tiling, candidate->cycles);
    sort_candidates(best);
    for (int i = 0; i < MIN(p->held ? 3 : p->room == ROOM_FULL ? 2 : 1, best.count); i++) add(p, best.at[i]);
}

/* A fold that takes whole rows at once reads them as one stream. */
static void span_rows(Proposer *p, Tiling tiling)
{
    int axis = outer_run_axis(p, &tiling);
    if (axis >= p->nest->kept || p->extents[axis] > (int64_t)p->lanes * p->target->registers) return;
    bool narrow = tiling.sizes[axis] < p->extents[axis] && p->extents[axis] <= 2L * p->lanes;
    tiling.sizes[axis] = (int)p->extents[axis];
    if (!fits_registers(p, &tiling)) return;
    if (narrow && p->nest->kept > 2)
        fill_registers(p, &tiling); /* as for a panel, which leaves two more axes to grow along */
    else
        add(p, finished(p, &tiling, rough(p, &tiling)));
}

/* A short product can keep all that a tile reads of one operand, while the other goes by. */
static void hold_operand(Proposer *p, const Tiling *base, int which)
{
    p->held = p->nest->fold.kind == FOLD_DOT && !p->ordered ? p->operands[which] : 0;
    if (p->held) fill_registers(p, base);
    p->held = 0;
}

static void fill_rooms(Proposer *p, const Tiling *base)
{
    Room last = p->nest->fold.kind != FOLD_DOT   ? ROOM_FULL
                : p->nest->fold.lanes > p->lanes ? ROOM_SWEEPS
                                                 : ROOM_HALF;
    for (p->room = ROOM_FULL; p->room <= last; p->room++) fill_registers(p, base);
    p->room = ROOM_FULL;
}

/* The processor overlaps one tile of a short fold with the next, so it need not fill the registers. */
static void keep_small(Proposer *p, const Tiling *base)
{
    int axes[MOST_GROWN];
    Tiling tiling = *base;
    if (vectors_along(p, base->sizes, run_mask(base), UINT64_MAX) == 1 && growable_axes(p, base, axes))
        grow(p, &tiling, base, axes[0]);
    add(p, finished(p, &tiling, 0.8 * rough(p, &tiling)));
}

/* Grows along the growable axes from the `first`, to a few vectors; or takes an axis whole if that is near.
 */
static void hide_latency(Proposer *p, Tiling tiling, int first)
{
    int axes[MOST_GROWN], count = growable_axes(p, &tiling, axes);
    int64_t wanted = p->work > 1024 ? 1 : p->work > 48 ? 2 : FEW_VECTORS;
    if (first > 0 && first >= count) return;
    for (int i = first; i < count; i++) {
        int64_t vectors = vectors_along(p, tiling.sizes, run_mask(&tiling), UINT64_MAX);
        int64_t size = tiling.sizes[axes[i]] * MAX(1, wanted / vectors), extent = p->extents[axes[i]];
        tiling.sizes[axes[i]] =
            (int)(extent < 2 * size && vectors <= 2 * wanted && wanted > 1 ? extent : MIN(size, extent));
    }
    add(p, finished(p, &tiling, rough(p, &tiling)));
}

/* A short row that is moved whole needs no loop, and no remainder. */
static void span_short_rows(Proposer *p, Tiling tiling)
{
    enum { SHORT_ROW_VECTORS = 24 };
    int axis = outer_run_axis(p, &tiling);
    if (axis >= p->nest->kept || p->work > 1 || p->extents[axis] > (int64_t)SHORT_ROW_VECTORS * p->lanes)
        return;
    tiling.sizes[axis] = (int)p->extents[axis];
    if (vectors_along(p, tiling.sizes, run_mask(&tiling), UINT64_MAX) <= SHORT_ROW_VECTORS)
        add(p, finished(p, &tiling, rough(p, &tiling)));
}

/* Each cell is loaded for all lanes, so its neighbours in memory are no use. */
static bool is_broadcast(const Proposer *p, const Tiling *tiling, const Access *access)
{
    bool uniform = !p->target->lane_operands && !(run_mask(tiling) >> p->nest->kept);
    for (int i = 0; i < tiling->run_axes; i++) uniform &= !access->strides[tiling->run[i]];
    return uniform;
}

/* Widens the tile until each access has `reach` contiguous cells in it, where it has so many. */
static Tiling with_neighbours(const Proposer *p, Tiling tiling, int64_t reach)
{
    EACH(access, p->accesses)
        for (int64_t cells = 1; cells < reach && !is_broadcast(p, &tiling, *access);) {
            int axis = continuing_axis(p, *access, cells);
            if (axis < 0 || axis >= p->nest->kept || has_axis(p->ordered, axis)) break;
            int64_t extent = p->extents[axis], size = round_up(ceil_div(reach, cells), tiling.sizes[axis]);
            tiling.sizes[axis] = (int)(2 * extent <= 3 * size ? extent : size);
            if (tiling.sizes[axis] < extent) break;
            cells *= extent;
        }
    return tiling;
}

static void propose_run(Proposer *p, Tiling tiling)
{
    int64_t reaches[] = {1, MIN(p->lanes, GROUP_BYTES / p->cell_bytes), p->lanes,
                         p->fold ? p->lanes : LINE_BYTES / p->cell_bytes};
    Tiling previous = {0};
    for (int i = !p->fold; i < COUNT_OF(reaches); i++) {
        Tiling base = with_neighbours(p, tiling, reaches[i]);
        int64_t vectors = vectors_along(p, base.sizes, run_mask(&base), UINT64_MAX);
        if (memcmp(&base, &previous, sizeof base) == 0 || vectors > 4L * p->target->registers) continue;
        previous = base;
        if (i && !turns_are_short(p, &base)) continue;
        if (p->fold) {
            fill_rooms(p, &base);
            span_rows(p, base);
            for (int which = 0; which < 2; which++) hold_operand(p, &base, which);
            if (fold_steps(p, &base) <= FEW_STEPS) keep_small(p, &base);
        } else {
            for (int first = 0; first < (p->work > 4 ? 2 : 1); first++) hide_latency(p, base, first);
            span_short_rows(p, base);
        }
    }
}

/* Adds an axis to the run. All before it are whole; of it, the run takes enough to fill vectors exactly. */
static void extend_run(Proposer *p, Tiling *tiling, int axis, bool propose)
{
    /* In vectors. Idle lanes waste more where each cell takes work. */
    int64_t longest = !p->fold && p->work > 1 ? 32 : 16;
    int64_t inner = points_along(p, tiling->sizes, run_mask(tiling)),
            exact = p->lanes / MIN(p->lanes, inner & -inner);
    tiling->run[tiling->run_axes++] = axis;
    int64_t sizes[] = {axis >= p->nest->kept ? p->extents[axis] : exact, p->lanes / inner};
    for (int i = 0; i < 2 && propose; i++) {
        if (i == 1 && (sizes[1] < 2 || sizes[1] == sizes[0] || axis >= p->nest->kept)) break;
        tiling->sizes[axis] = (int)MIN(p->extents[axis], sizes[i]);
        if (inner * tiling->sizes[axis] <= longest * p->lanes || inner == 1) propose_run(p, *tiling);
    }
    tiling->sizes[axis] = (int)MIN(p->extents[axis], INT32_MAX);
}

static void propose_runs(Proposer *p, const Tiling *start)
{
    LIST(Tiling) seen = {0};
    uint64_t leading = 0;
    EACH(access, p->accesses) {
        Tiling tiling = *start;
        for (int64_t cells = 1;
             tiling.run_axes < MAX_RUN && cells <= 4L * p->lanes && (cells == 1 || cells % p->lanes);) {
            int axis = continuing_axis(p, *access, cells);
            if (axis < 0 || p->extents[axis] == 1 || has_axis(p->indexed, axis)) break;
            bool fresh = true;
            EACH(known, seen)
                fresh &= known->run_axes != tiling.run_axes + 1 || known->run[tiling.run_axes] != axis ||
                         memcmp(known->run, tiling.run, (size_t)tiling.run_axes * sizeof(int)) != 0;
            extend_run(p, &tiling, axis, fresh);
            PUSH(p->job, seen, tiling);
            leading |= 1ULL << tiling.run[0];
            cells *= p->extents[axis];
        }
    }
    /* Side by side: when no access has a long run, an axis that is contiguous in none may still be best. */
    bool short_runs = true;
    for (int axis = 0; axis < p->nest->rank; axis++)
        short_runs &= !has_axis(leading, axis) || p->extents[axis] < 2L * p->lanes;
    for (int axis = p->nest->rank - 1, tried = 0; axis >= 0 && short_runs && tried < 2; axis--) {
        if (has_axis(leading | p->indexed, axis) || p->extents[axis] < (leading ? p->lanes : 2)) continue;
        Tiling tiling = *start;
        extend_run(p, &tiling, axis, true);
        tried++;
    }
}

static void propose_with_fold_lanes(Proposer *p, int fold_lanes)
{
    Tiling start = *scalar_tiling(p->job, p->nest);
    start.vector_bytes = p->target->vector_bytes;
    start.edge = p->target->masked_stores || p->fold ? EDGE_MASK : EDGE_OVERLAP;
    if (p->nest->rank > p->nest->kept) p->extents[p->last] = start.sizes[p->last] = fold_lanes;
    int before = p->found.count;
    if (p->lanes > 1) propose_runs(p, &start);
    if (p->found.count == before || (p->indexed && !p->fold)) {
        int lanes = p->lanes;
        p->lanes = 1;
        propose_run(p, start);
        p->lanes = lanes;
    }
}

static void note_access(Proposer *p, const Access *access, bool in_terms)
{
    __typeof__(p->accesses) *list = in_terms ? &p->terms : &p->accesses;
    EACH(known, *list)
        if (!in_terms &&
            memcmp((*known)->strides, access->strides, (size_t)p->nest->rank * sizeof(int64_t)) == 0)
            return;
    if (list->count < MOST_ACCESSES) PUSH(p->job, *list, access);
}

static void survey(Proposer *p)
{
    enum { FORMULA_WORK = 16 };
    const Nest *nest = p->nest;
    assert(nest->exprs.at);
    const uint64_t *variation = nest_variation(p->job, nest);
    p->cell_bytes = 1;
    p->work = !p->fold ? 0.5 : nest->fold.kind >= FOLD_ARGMAX ? 3 : nest->fold.kind >= FOLD_MAX ? 1.5 : 1;
    for (int i = nest->exprs.count - 1; i >= 0; i--) {
        const Expr *expr = &nest->exprs.at[i];
        bool in_terms = p->fold && variation[i] >> nest->kept;
        if (expr->access) note_access(p, expr->access, false);
        if (expr->access && in_terms) note_access(p, expr->access, true);
        if (p->fold && !in_terms) continue;
        if (variation[i] & ~p->indexed) p->cell_bytes = MAX(p->cell_bytes, type_size(expr->type));
        if (expr->kind == EXPR_APPLY) p->work += expr->op >= OP_EXP ? FORMULA_WORK : 1;
    }
    for (int i = 0; i < 2 && p->fold; i++)
        p->operands[i] = p->fold->args[i] == NO_EXPR ? 0 : variation[p->fold->args[i]];
    if (p->fold)
        p->cell_bytes = MAX(p->cell_bytes, MAX(type_size(nest->exprs.at[p->fold->args[0]].type),
                                               nest->fold.kind >= FOLD_ARGMAX ? 4 : 1));
    p->lanes = lanes_in(p->target->vector_bytes, p->cell_bytes);
    for (int axis = 0; axis < nest->rank; axis++)
        p->extents[axis] = axis < nest->kept ? nest->extents[axis] : 1;
}

Candidates propose_tilings(Job *job, const Target *target, const Nest *nest, const Traffic *traffic)
{
    int fold = nest_fold(nest);
    Proposer p = {job,
                  target,
                  nest,
                  traffic,
                  fold == NO_EXPR ? NULL : &nest->exprs.at[fold],
                  .last = MAX(0, nest->rank - 1)};
    p.indexed = indexed_axes(job, nest, false);
    p.ordered = indexed_axes(job, nest, true);
    survey(&p);
    Tiling *plain = scalar_tiling(job, nest);
    propose_with_fold_lanes(&p, plain->sizes[p.last]);
    if (p.fold && nest->rank > nest->kept && nest_order_is_free(nest)) {
        int64_t cells = 1;
        for (int axis = 0; axis < nest->kept; axis++) cells *= nest->extents[axis];
        int most = cells < FEW_VECTORS ? FEW_VECTORS * p.lanes : p.lanes;
        while (most > nest->extents[p.last]) most /= 2;
        for (int lanes = most; lanes > 1 && lanes >= most / 4; lanes /= 2) propose_with_fold_lanes(&p, lanes);
    }
    if (!p.found.count) PUSH(job, p.found, (Candidate){*plain});
    sort_candidates(p.found);
    return p.found;
}
