/* A gather covers the wanted cells with windows of `granule` cells, loads those side by side into vectors,
 * and routes the lanes. It tries a few granules and ways to cover, and keeps the cheapest network. A
 * granule of one cell always works. */
#include "gen/lower/gather.h"

#include <math.h>
#include <string.h>

int consecutive_lanes(const LaneCells *vector, int first)
{
    int end = first + 1;
    while (end < vector->lanes && vector->cells[end] == vector->cells[first] + (end - first)) end++;
    return end - first;
}

/* A merge sort, for cells that mostly come in order: that case costs one comparison a cell. */
static int sort_distinct(int64_t *cells, int count, int64_t *spare)
{
    int sorted = MIN(1, count);
    while (sorted < count && cells[sorted - 1] < cells[sorted]) sorted++;
    if (sorted == count) return count;
    int half = count / 2, left = sort_distinct(cells, half, spare), i = 0, j = half, kept = 0;
    int end = half + sort_distinct(cells + half, count - half, spare);
    memcpy(spare, cells, (size_t)left * sizeof *cells);
    while (i < left || j < end) {
        int64_t least = j == end || (i < left && spare[i] <= cells[j]) ? spare[i] : cells[j];
        i += i < left && spare[i] == least;
        j += j < end && cells[j] == least;
        cells[kept++] = least;
    }
    return kept;
}

/* Of `lanes` lanes from `first`. */
static CellSet cells_in_lanes(Job *job, const LaneCells *vectors, int count, int first, int lanes)
{
    CellSet set = {NEW_ARRAY(job, int64_t, count * lanes * 3 / 2)};
    for (const LaneCells *vector = vectors; vector < vectors + count; vector++)
        for (int lane = first; lane < MIN(first + lanes, vector->lanes); lane++)
            if (vector->cells[lane] != NO_CELL) set.at[set.count++] = vector->cells[lane];
    set.count = sort_distinct(set.at, set.count, set.at + set.count);
    return set;
}

CellSet cell_set(Job *job, const LaneCells *vectors, int count)
{
    return cells_in_lanes(job, vectors, count, 0, MAX_LANES);
}

int cell_rank(CellSet set, int64_t cell)
{
    int low = 0, high = set.count;
    while (low < high) {
        int middle = (low + high) / 2;
        if (set.at[middle] < cell)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool cell_set_covers(CellSet set, int64_t first, int count)
{
    int last = cell_rank(set, first) + count - 1;
    return last < set.count && set.at[last] == first + count - 1;
}

typedef enum {
    COVER_EACH,    /* each vector for itself: loads are cheaper than shuffles */
    COVER_SHARED,  /* one tiling of all the cells */
    COVER_COLUMNS, /* each lane's cells over all the vectors, as for the rows of a transposition */
} Cover;

typedef struct {
    Builder *builder;
    Address base;
    LIST(LaneCells) wanted;
    CellSet all;
    int64_t lowest, highest; /* what else may be read; nothing, if lowest > highest */
} Gather;

/* Cells that nobody asked for may be read only where they are sure to be there, and to stay as they are. */
static void find_readable(Gather *gather)
{
    const Buffer *buffer = gather->base.buffer;
    gather->lowest = 1;
    if (!buffer_is_read_only(buffer) || buffer_has_gaps(buffer)) return;
    int64_t lowest = -gather->base.offset, highest = buffer->cells - 1 - gather->base.offset;
    EACH(term, gather->base.terms) {
        if (term->scale || term->index->kind == INSTR_INTEGER ||
            (term->index->kind == INSTR_LOOP && term->index->args[0]))
            return;
        int64_t reach = (term->index->count - 1) * term->stride;
        lowest -= MIN(reach, 0);
        highest -= MAX(reach, 0);
    }
    gather->lowest = MIN(lowest, gather->all.at[0]);
    gather->highest = MAX(highest, LAST(gather->all));
}

static bool readable(const Gather *gather, int64_t first, int count)
{
    return (first >= gather->lowest && first + count - 1 <= gather->highest) ||
           cell_set_covers(gather->all, first, count);
}

/* Gives each cell of the set its window's first cell, or fails. */
static bool cover_set(const Gather *gather, CellSet set, int granule, int64_t *windows)
{
    for (int i = 0; i < set.count;) {
        int64_t first = set.at[i];
        while (first > set.at[i] - granule && !readable(gather, first, granule)) first--;
        if (first == set.at[i] - granule) return false;
        while (i < set.count && set.at[i] < first + granule) windows[i++] = first;
    }
    return true;
}

/* Covers a rectangle of the wanted cells together: some lanes of some vectors. */
static bool cover_block(const Gather *gather, int vector, int vectors, int lane, int lanes, int granule,
                        LaneCells *windows)
{
    Job *job = gather->builder->job;
    Mark mark = job_mark(job);
    const LaneCells *wanted = &gather->wanted.at[vector];
    CellSet set = cells_in_lanes(job, wanted, vectors, lane, lanes);
    int64_t *firsts = NEW_ARRAY(job, int64_t, set.count);
    bool covered = cover_set(gather, set, granule, firsts);
    for (int i = 0; covered && i < vectors; i++)
        for (int at = lane; at < MIN(lane + lanes, wanted[i].lanes); at++)
            windows[vector + i].cells[at] =
                wanted[i].cells[at] == NO_CELL ? NO_CELL : firsts[cell_rank(set, wanted[i].cells[at])];
    job_release(job, mark);
    return covered;
}

/* The n-th source of a vector holds the n-th window of each of its granules. */
static Route load_windows(Network *network, const LaneCells *wanted, const LaneCells *windows, int granule)
{
    int lanes = MAX(wanted->lanes, granule), parts = lanes / granule;
    Route route = {wanted->lanes};
    for (int lane = 0; lane < MAX_LANES; lane++) route.sources[lane] = NO_SOURCE;
    for (;;) {
        int64_t next[MAX_LANES], any = NO_CELL;
        for (int part = 0; part < parts; part++) next[part] = NO_CELL;
        for (int lane = 0; lane < wanted->lanes; lane++) {
            int64_t window = windows->cells[lane], *least = &next[lane / granule];
            if (window != NO_CELL && route.sources[lane] == NO_SOURCE &&
                (*least == NO_CELL || window < *least))
                any = *least = window;
        }
        if (any == NO_CELL) return route;
        for (int part = 0; part < parts; part++)
            if (next[part] == NO_CELL) next[part] = part ? next[part - 1] : any;
        int node = network_load(network, lanes, granule, next);
        for (int lane = 0; lane < wanted->lanes; lane++)
            if (windows->cells[lane] == next[lane / granule] && route.sources[lane] == NO_SOURCE)
                route.sources[lane] = node * MAX_LANES + lane / granule * granule +
                                      (int)(wanted->cells[lane] - windows->cells[lane]);
    }
}

static bool find_windows(const Gather *gather, Cover cover, int granule, int widest, LaneCells *windows)
{
    int count = gather->wanted.count, vectors = cover == COVER_EACH ? 1 : count;
    int lanes = cover == COVER_COLUMNS ? 1 : granule;
    for (int vector = 0; vector < count; vector += vectors)
        for (int lane = 0; lane < widest; lane += lanes)
            if (!cover_block(gather, vector, vectors, lane, lanes, granule, windows)) return false;
    return true;
}

typedef struct {
    int granule;
    bool blending;
    LaneCells *windows;
} Way;

/* Gives up once the network costs `limit`. */
static void follow(Network *network, const Gather *gather, Way way, double limit, int *nodes)
{
    Route *routes = NEW_ARRAY(gather->builder->job, Route, gather->wanted.count);
    for (int i = 0; i < gather->wanted.count && network->cost < limit; i++)
        routes[i] = load_windows(network, &gather->wanted.at[i], &way.windows[i], way.granule);
    if (network->cost < limit) network_route(network, routes, gather->wanted.count, way.blending, nodes);
}

static double cost_of(const Gather *gather, Way way, double limit)
{
    Job *job = gather->builder->job;
    Mark mark = job_mark(job);
    Network *trial =
        network_start(gather->builder, gather->base.buffer->type, gather->base, gather->wanted.count);
    follow(trial, gather, way, limit, trial->outputs);
    double cost = trial->cost;
    job_release(job, mark);
    return cost;
}

static Way cheapest_way(const Gather *gather)
{
    enum { MOST_BLENDED = 32 };
    Job *job = gather->builder->job;
    int widest = 1, count = gather->wanted.count;
    EACH(vector, gather->wanted) widest = MAX(widest, vector->lanes);
    bool may_blend = !gather->builder->function->target->any_shuffle && count <= MOST_BLENDED;
    int group = GROUP_BYTES / type_size(gather->base.buffer->type);
    Way best = {.granule = 1};
    double least = INFINITY;
    for (int granule = widest; granule >= 1; granule /= 2) {
        if (best.granule > 2 * granule && granule < group) break; /* it is getting worse */
        Cover last = count > 1 && granule > 1 && granule >= MIN(group, widest) ? COVER_COLUMNS : COVER_EACH;
        LaneCells *previous = NULL;
        for (Cover cover = COVER_EACH; cover <= last; cover++) {
            LaneCells *windows = NEW_ARRAY(job, LaneCells, count);
            if (!find_windows(gather, cover, granule, widest, windows)) continue;
            if (previous && memcmp(previous, windows, (size_t)count * sizeof *windows) == 0) continue;
            previous = windows;
            for (int blending = 0; blending <= (may_blend && cover == COVER_SHARED); blending++) {
                Way way = {granule, blending, windows};
                double cost = cost_of(gather, way, least);
                if (cost >= least) continue;
                best = way;
                least = cost;
            }
        }
        if (least <= 1.2 * count) break; /* hardly more than one instruction each */
    }
    return best;
}

/* The node for a vector that one load gives, or NO_NODE. Broadcasts are made `widest` lanes wide, so that a
 * row's narrower last vector shares the others'. */
static int single_load(Network *network, const Gather *gather, const LaneCells *wanted, int widest)
{
    const Target *target = network->builder->function->target;
    int lanes = wanted->lanes, run = consecutive_lanes(wanted, 0), used = lanes;
    int64_t first = wanted->cells[0];
    while (wanted->cells[used - 1] == NO_CELL) used--;
    bool repeats = (run & (run - 1)) == 0 && (run == lanes || !target->lane_operands);
    for (int lane = run; lane < used; lane++) repeats &= wanted->cells[lane] == first + lane % run;
    if (repeats && run == 1 && widest > 1) return network_broadcast(network, lanes, widest, first);
    if (repeats) {
        int64_t windows[MAX_LANES];
        for (int i = 0; i < lanes / run; i++) windows[i] = first;
        return network_load(network, lanes, run, windows);
    }
    if (!gather || run < used) return NO_NODE;
    if (readable(gather, first, lanes)) return network_masked_load(network, lanes, lanes, first);
    return target->masked_loads && type_size(network->type) >= 4
               ? network_masked_load(network, lanes, run, first)
               : NO_NODE;
}

Network *gather_from_memory(Builder *b, Address base, const LaneCells *wanted, int count)
{
    Network *network = network_start(b, base.buffer->type, base, count);
    Gather gather = {b, base};
    Map seen = {0};
    int **numbers = NEW_ARRAY(b->job, int *, count), widest = 1;
    for (int i = 0; i < count; i++)
        if (wanted[i].cells[0] == wanted[i].cells[wanted[i].lanes > 1]) widest = MAX(widest, wanted[i].lanes);
    for (int i = 0; i < count; i++) {
        if ((network->outputs[i] = single_load(network, NULL, &wanted[i], widest)) != NO_NODE) continue;
        if (!gather.all.count) {
            gather.all = cell_set(b->job, wanted, count);
            find_readable(&gather);
        }
        if ((network->outputs[i] = single_load(network, &gather, &wanted[i], widest)) != NO_NODE) continue;
        int **number =
            (int **)map_slot(b->job, &seen, wanted[i].cells, (size_t)wanted[i].lanes * sizeof(int64_t));
        if (!*number) {
            *number = CLONE(b->job, &gather.wanted.count, 1);
            PUSH(b->job, gather.wanted, wanted[i]);
        }
        numbers[i] = *number;
    }
    if (!gather.wanted.count) return network;
    int *nodes = NEW_ARRAY(b->job, int, gather.wanted.count);
    follow(network, &gather, cheapest_way(&gather), INFINITY, nodes);
    for (int i = 0; i < count; i++)
        if (numbers[i]) network->outputs[i] = nodes[*numbers[i]];
    return network;
}

static Network *route_registers(Builder *b, Instr *const *values, const LaneCells *held, int held_count,
                                const LaneCells *wanted, int count, bool blending)
{
    Network *network = network_start(b, values[0]->type, (Address){0}, count);
    CellSet set = cell_set(b->job, held, held_count);
    int *sources = NEW_ARRAY(b->job, int, set.count);
    for (int i = 0; i < held_count; i++) network_value(network, values[i]);
    for (int i = held_count - 1; i >= 0; i--) {
        int node = network_value(network, values[i]);
        for (int lane = held[i].lanes - 1; lane >= 0; lane--)
            if (held[i].cells[lane] != NO_CELL)
                sources[cell_rank(set, held[i].cells[lane])] = node * MAX_LANES + lane;
    }
    Route *routes = NEW_ARRAY(b->job, Route, count);
    for (int i = 0; i < count; i++) {
        routes[i].lanes = wanted[i].lanes;
        for (int lane = 0; lane < wanted[i].lanes; lane++)
            routes[i].sources[lane] =
                wanted[i].cells[lane] == NO_CELL ? NO_SOURCE : sources[cell_rank(set, wanted[i].cells[lane])];
    }
    network_route(network, routes, count, blending, network->outputs);
    return network;
}

Network *gather_from_registers(Builder *b, Instr *const *values, const LaneCells *held, int held_count,
                               const LaneCells *wanted, int count)
{
    Network *butterfly = route_registers(b, values, held, held_count, wanted, count, false);
    if (b->function->target->any_shuffle || butterfly->cost <= 3 * count) return butterfly;
    Network *blends = route_registers(b, values, held, held_count, wanted, count, true);
    return blends->cost < butterfly->cost ? blends : butterfly;
}
