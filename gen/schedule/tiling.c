#include "gen/schedule/tiling.h"

#include "ir/loop.h"

#include <stdlib.h>
#include <string.h>

static const char *const edges[] = {"overlap", "narrow", "mask", "halves"};

Tiling *scalar_tiling(Job *job, const Nest *nest)
{
    Tiling *tiling = NEW(job, Tiling);
    for (int axis = 0; axis < nest->rank; axis++) tiling->sizes[axis] = 1;
    if (nest->rank > nest->kept && !nest_order_is_free(nest))
        tiling->sizes[nest->rank - 1] = nest->fold.lanes;
    tiling->unroll = 1;
    tiling->innermost = nest->kept - 1;
    return tiling;
}

static bool lanes_are_legal(const Nest *nest, int axis, int lanes, int fixed)
{
    if (axis < nest->rank - 1) return lanes == 1;
    const Expr *fold = &nest->exprs.at[nest_fold(nest)];
    if (!nest_order_is_free(nest)) return lanes == fixed;
    return (lanes & (lanes - 1)) == 0 &&
           (lanes == 1 || fold->args[2] == NO_EXPR || nest->fold.kind >= FOLD_MAX);
}

bool tiling_is_legal(Job *job, const Target *target, const Nest *nest, const Tiling *tiling)
{
    enum { MOST_POINTS = 1 << 14, MOST_UNROLLED = 256 };
    uint64_t ordered = indexed_axes(job, nest, true), taken = indexed_axes(job, nest, false);
    int64_t points = 1;
    for (int axis = 0; axis < nest->rank; axis++) {
        int size = tiling->sizes[axis];
        if (size < 1 || size > nest->extents[axis] || (points *= size) > MOST_POINTS) return false;
        if (axis >= nest->kept ? !lanes_are_legal(nest, axis, size, nest->fold.lanes)
                               : size > 1 && has_axis(ordered, axis))
            return false;
    }
    if (tiling->run_axes < 0 || tiling->run_axes > MAX_RUN) return false;
    for (int i = 0; i < tiling->run_axes; i++) {
        int axis = tiling->run[i];
        if (axis < 0 || axis >= nest->rank || has_axis(taken, axis)) return false;
        taken |= 1ULL << axis;
    }
    int bytes = tiling->vector_bytes, innermost = tiling->innermost;
    bool order_kept = innermost == nest->kept - 1 || (innermost >= 0 && innermost < nest->kept && !ordered);
    return order_kept && bytes >= 0 && bytes <= target->vector_bytes && (bytes & (bytes - 1)) == 0 &&
           tiling->edge <= EDGE_HALVES && tiling->unroll >= 1 && tiling->unroll <= MOST_UNROLLED;
}

int tiling_sweeps(const Target *target, const Nest *nest, const Tiling *tiling)
{
    if (nest->fold.kind != FOLD_DOT || tiling->run_axes != 1 || tiling->run[0] < nest->kept ||
        !tiling->vector_bytes)
        return 1;
    int64_t size = type_size(nest->exprs.at[nest_fold(nest)].type), cells = 1, rows = 0, terms = 1;
    for (int axis = 0; axis < nest->rank; axis++) {
        if (axis >= nest->kept) terms *= nest->extents[axis];
        if (axis >= nest->kept || tiling->sizes[axis] == 1) continue;
        cells *= tiling->sizes[axis];
        rows += tiling->sizes[axis];
    }
    int vectors = MAX(1, tiling->sizes[tiling->run[0]] / lanes_in(tiling->vector_bytes, (int)size));
    bool crowded = 4 * cells * vectors > 3L * target->registers;
    return crowded && cells > rows && rows * terms <= target->l1_bytes * 2 / 3 / size ? vectors : 1;
}

void tiling_loop_order(const Nest *nest, const Tiling *tiling, int *axes)
{
    for (int axis = 0; axis < nest->kept; axis++)
        axes[axis] = axis == nest->kept - 1 ? tiling->innermost : axis + (axis >= tiling->innermost);
}

void tiling_print(Text *out, const Nest *nest, const Tiling *tiling)
{
    put(out, "tile ");
    for (int axis = 0; axis < nest->rank; axis++) put(out, "%s%d", axis ? "x" : "", tiling->sizes[axis]);
    put(out, "%s, lanes along", nest->rank ? "" : "1");
    for (int i = 0; i < tiling->run_axes; i++) put(out, " %d", tiling->run[i]);
    put(out, "%s, %d bytes, edge %s, unroll %d, innermost %d", tiling->run_axes ? "" : " none",
        tiling->vector_bytes, edges[tiling->edge], tiling->unroll, tiling->innermost);
}

static bool read_words(const char **at, const char *words)
{
    bool found = starts_with(*at, words);
    *at += found ? strlen(words) : 0;
    return found;
}

static bool read_number(const char **at, const char *before, int *number)
{
    if (!read_words(at, before)) return false;
    char *end = NULL;
    long value = strtol(*at, &end, 10);
    bool found = end != *at && value == (int)value;
    *number = (int)value;
    *at = end;
    return found;
}

bool tiling_read(const char *text, int rank, Tiling *tiling)
{
    *tiling = (Tiling){0};
    for (int axis = 0; axis < MAX(1, rank); axis++)
        if (!read_number(&text, axis ? "x" : "tile ", &tiling->sizes[axis])) return false;
    if (!read_words(&text, ", lanes along")) return false;
    if (!read_words(&text, " none"))
        while (*text == ' ' && tiling->run_axes < MAX_RUN)
            if (!read_number(&text, " ", &tiling->run[tiling->run_axes++])) return false;
    if (!read_number(&text, ", ", &tiling->vector_bytes) || !read_words(&text, " bytes, edge ")) return false;
    while (!read_words(&text, edges[tiling->edge]))
        if (++tiling->edge == COUNT_OF(edges)) return false;
    return read_number(&text, ", unroll ", &tiling->unroll) &&
           read_number(&text, ", innermost ", &tiling->innermost) && !*text;
}
