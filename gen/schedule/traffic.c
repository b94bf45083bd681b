/* Counts cache misses by working sets: what one pass of a loop touches is fetched once for the whole loop
 * if it fits the cache, and again on every pass if not. */
#include "gen/schedule/cost.h"
#include "gen/schedule/transform.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_STREAMS = 6, FOLLOWED_RUNS = 24 };
/* Loads overlap their misses; stores wait in order. */
static const double STORE_RUNS = 4;
/* For a line that its own tile pushes out before it is done with. */
static const double EVICTED_CYCLES = 12;

/* One access, with its axes from the finest stride. */
typedef struct {
    const Access *access;
    bool stored;
    int rank, axes[MAX_AXES];
    int64_t strides[MAX_AXES]; /* in bytes */
} Stream;

struct Traffic {
    const Target *target;
    const Nest *nest;
    LIST(Stream) streams;
};

static Stream stream_of(const Nest *nest, const Expr *expr)
{
    Stream stream = {expr->access, expr->kind == EXPR_STORE};
    int axes[MAX_AXES];
    axes_by_stride(nest, expr->access, axes);
    for (int i = 0; i < nest->rank; i++) {
        stream.axes[stream.rank] = axes[i];
        stream.strides[stream.rank] =
            llabs(expr->access->strides[axes[i]]) * type_size(expr->access->buffer->type);
        stream.rank += stream.strides[stream.rank] != 0;
    }
    return stream;
}

Traffic *traffic_of(Job *job, const Target *target, const Nest *nest)
{
    Traffic *traffic = CLONE(job, &((Traffic){target, nest}), 1);
    EACH(expr, nest->exprs) {
        bool known = !expr->access || traffic->streams.count == MOST_STREAMS;
        EACH(stream, traffic->streams)
            known = known || (stream->access->buffer == expr->access->buffer &&
                              memcmp(stream->access->strides, expr->access->strides,
                                     (size_t)nest->rank * sizeof(int64_t)) == 0);
        if (!known) PUSH(job, traffic->streams, stream_of(nest, expr));
    }
    return traffic;
}

typedef struct {
    double runs, lines; /* contiguous runs, and the lines of each */
    double crowding; /* runs a multiple of a large power of two apart can use only some of a cache's sets */
} Footprint;

static Footprint footprint(const Stream *stream, const int64_t *sizes)
{
    int64_t run = type_size(stream->access->buffer->type), gaps = PAGE_BYTES;
    double runs = 1;
    for (int i = 0; i < stream->rank; i++) {
        int64_t size = sizes[stream->axes[i]], stride = stream->strides[i];
        if (size == 1) continue;
        if (runs == 1 && stride <= MAX(run, LINE_BYTES)) {
            run += (size - 1) * stride;
        } else {
            runs *= (double)size;
            gaps |= stride;
        }
    }
    int64_t period = runs > 1 ? gaps & -gaps : LINE_BYTES;
    double lines = period < LINE_BYTES ? (double)(run + LINE_BYTES - period) / LINE_BYTES
                                       : (double)ceil_div(run, LINE_BYTES);
    return (Footprint){runs, lines, fmax(1, (double)period / (lines * LINE_BYTES))};
}

/* A small temporary's lines are near already, so no store to it waits long. */
static double store_runs(const Traffic *traffic, const Stream *stream)
{
    const Buffer *buffer = stream->access->buffer;
    return buffer->kind == BUFFER_TEMPORARY && buffer_bytes(buffer) <= traffic->target->l2_bytes / 3
               ? 0
               : STORE_RUNS;
}

/* A stored line comes in and goes out again. A fold hides most of that, unless a tile's burst of stores
 * misses in many rows at once. */
static double stored_weight(const Nest *nest, Footprint tile)
{
    enum { SMOOTH_ROWS = 4 };
    return nest->rank == nest->kept ? 2 : 1.2 + 0.16 * fmax(0, tile.runs - SMOOTH_ROWS);
}

/* Sets fill unevenly, so misses begin before a cache is full and end after. */
static double missing_share(double bytes, double capacity)
{
    return fmin(1, (bytes / capacity - 0.94) / 0.3);
}

double traffic_cycles(const Traffic *traffic, const Tiling *tiling)
{
    /* Cycles for a line, and for starting a run that no prefetcher is following. */
    static const double line_cycles[] = {1.6, 2.5}, run_cycles[] = {0.5, 3};
    const Nest *nest = traffic->nest;
    const double capacities[] = {0.85 * (double)traffic->target->l1_bytes,
                                 0.75 * (double)traffic->target->l2_bytes};
    int order[MAX_AXES];
    int64_t sizes[MAX_AXES] = {0};
    double repeats = 1, cycles = 0, followed[MOST_STREAMS], weights[MOST_STREAMS];
    double missed[2] = {0, 0}; /* the share of each cache's lines that inner loops have already lost */
    bool lost[MOST_STREAMS] = {false};
    tiling_loop_order(nest, tiling, order);
    for (int axis = 0; axis < nest->rank; axis++) {
        if (axis >= nest->kept) order[axis] = axis;
        sizes[axis] = tiling->sizes[axis];
        repeats *= (double)ceil_div(nest->extents[axis], sizes[axis]);
    }
    for (int i = 0; i < traffic->streams.count; i++) {
        Footprint tile = footprint(&traffic->streams.at[i], sizes);
        followed[i] = tile.lines;
        weights[i] = traffic->streams.at[i].stored ? stored_weight(nest, tile) : 1;
        /* Rows that are loaded must leave a way for those that are stored. */
        double bytes = (tile.runs + !traffic->streams.at[i].stored) * tile.lines * tile.crowding * LINE_BYTES;
        if (nest->rank == nest->kept && bytes > (double)traffic->target->l1_bytes)
            cycles += repeats * tile.runs * tile.lines * EVICTED_CYCLES;
    }
    /* The first level is one step of a tile, whose rows may crowd each other out. The last stands for the
     * loops around the nest, which go on through the same buffers. */
    for (int level = nest->rank; level >= -1 && missed[1] < 1; level--) {
        if (level >= 0 && level < nest->rank) {
            repeats /= (double)ceil_div(nest->extents[order[level]], sizes[order[level]]);
            sizes[order[level]] = nest->extents[order[level]];
        }
        double bytes = 0, lines = 0, starts = 0;
        for (int i = 0; i < traffic->streams.count; i++) {
            const Stream *stream = &traffic->streams.at[i];
            Footprint touched = footprint(stream, sizes);
            double moved = touched.runs * touched.lines * weights[i];
            if (level < 0 && !stream->access->shifts.count) continue;
            if (level == nest->rank && (nest->rank == nest->kept || !stream->access->strides[nest->rank - 1]))
                continue;
            lost[i] |= touched.runs > FOLLOWED_RUNS;
            if (!lost[i]) followed[i] = touched.lines;
            bytes += level < 0 ? (double)buffer_bytes(stream->access->buffer)
                               : touched.runs * touched.lines * touched.crowding * LINE_BYTES;
            lines += moved;
            starts += moved / followed[i] * (stream->stored ? store_runs(traffic, stream) : 1);
        }
        for (int cache = 0; cache < 2; cache++) {
            double share = missing_share(bytes, capacities[cache]) - missed[cache];
            if (share <= 0) continue;
            missed[cache] += share;
            cycles += share * repeats * (lines * line_cycles[cache] + starts * run_cycles[cache]);
        }
    }
    return cycles;
}
