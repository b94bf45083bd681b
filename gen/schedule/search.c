#include "gen/schedule/search.h"

#include "gen/lower/network.h"
#include "gen/lower/tidy.h"
#include "gen/lower/tile.h"

#include <inttypes.h>
#include <string.h>

/* Proposals are lowered while their rough cost is near; and once this many instructions have been made, only
 * the first with each run. A target without multiply-adds is a fallback for old machines, and repays little
 * search. */
enum { INSTRUCTION_BUDGET = 6000, FALLBACK_BUDGET = 600, REFINED = 2, MANY_TILES = 12 };
static const double NEAR = 2.5;

typedef struct {
    Job *job;
    const Target *target;
    const Nest *nest;
    const Traffic *traffic;
    int instructions;
    Candidates ranked;
} Search;

/* The nest without the remainders that are too small a part to be worth lowering, and its share of the whole.
 */
static double without_slivers(const Nest *nest, const Tiling *tiling, Nest *most)
{
    double share = 1;
    *most = *nest;
    for (int axis = 0; axis < nest->kept; axis++) {
        int64_t tiles = nest->extents[axis] / tiling->sizes[axis];
        if (tiles < MANY_TILES) continue;
        most->extents[axis] = tiles * tiling->sizes[axis];
        share *= (double)most->extents[axis] / (double)nest->extents[axis];
    }
    return share;
}

/* Only a tile's first sweep misses the cache, so the others hide no misses. But several sweeps wait for one
 * tree, which gains more than the model sees. A plain move of a large array has no arithmetic to do while it
 * waits. */
static double with_traffic(const Search *search, const Tiling *tiling, double issue)
{
    double traffic = traffic_cycles(search->traffic, tiling), cycles = overlapped(issue, traffic);
    const Nest *nest = search->nest;
    const Access *source = nest->exprs.count == 2 ? nest->exprs.at->access : NULL;
    if (source && buffer_bytes(source->buffer) > search->target->l1_bytes / 2) return traffic + issue;
    int sweeps = tiling_sweeps(search->target, nest, tiling);
    return sweeps == 1 ? cycles : 0.86 * MAX(cycles, issue - issue / sweeps + traffic);
}

static void try_tiling(Search *search, const Tiling *tiling)
{
    Mark mark = job_mark(search->job);
    Lowering lowering = {builder_start(search->job, search->target, (Buffers){0})};
    Nest most;
    double share = without_slivers(search->nest, tiling, &most);
    lower_tiles(&lowering, &most, tiling, false);
    Function *function = lowering.builder.function;
    tidy(search->job, function);
    double issue = issue_cycles(search->job, function) / share * remainder_penalty(search->nest, tiling);
    double cycles = with_traffic(search, tiling, issue);
    search->instructions += function->id_count;
    job_release(search->job, mark);
    PUSH(search->job, search->ranked, (Candidate){*tiling, cycles});
}

/* Whether some tile's run ends with points that fill no vector, however narrow. */
static bool has_edges(const Search *search, const Tiling *tiling)
{
    if (!tiling->run_axes) return false;
    int outer = tiling->run[tiling->run_axes - 1];
    int64_t run = 1, lanes = tiling->vector_bytes / type_size(search->nest->exprs.at[0].type);
    for (int i = 0; i < tiling->run_axes - 1; i++) run *= tiling->sizes[tiling->run[i]];
    Nest most;
    without_slivers(search->nest, tiling, &most);
    int64_t left = outer < most.kept ? most.extents[outer] % tiling->sizes[outer] : 0;
    int64_t over[] = {run * tiling->sizes[outer] % lanes, run * left % lanes};
    return (over[0] & (over[0] - 1)) || (over[1] & (over[1] - 1));
}

static void refine(Search *search, Tiling tiling)
{
    Edge tried = tiling.edge;
    bool edges = has_edges(search, &tiling);
    for (tiling.edge = EDGE_OVERLAP; tiling.edge <= EDGE_MASK && edges; tiling.edge++)
        if (tiling.edge != tried) try_tiling(search, &tiling);
}

static bool has_tried_run(const Search *search, const Tiling *tiling)
{
    EACH(tried, search->ranked)
        if (tried->tiling.run_axes == tiling->run_axes &&
            memcmp(tried->tiling.run, tiling->run, sizeof tiling->run) == 0)
            return true;
    return false;
}

Candidates rank_tilings(Job *job, const Target *target, const Nest *nest, bool thorough)
{
    Search search = {job, target, nest, traffic_of(job, target, nest)};
    Candidates proposals = propose_tilings(job, target, nest, search.traffic);
    int budget = target->fma ? INSTRUCTION_BUDGET : FALLBACK_BUDGET;
    EACH(proposal, proposals) {
        if (!thorough && proposal->cycles > NEAR * proposals.at->cycles) break;
        if (!thorough && search.instructions > budget &&
            (!target->fma || has_tried_run(&search, &proposal->tiling)))
            continue;
        Tiling tiling = proposal->tiling;
        try_tiling(&search, &tiling);
        tiling.edge = EDGE_HALVES;
        if (tiling.run_axes > 1 && !target->any_shuffle && tiling.vector_bytes == 2 * GROUP_BYTES)
            try_tiling(&search, &tiling);
    }
    sort_candidates(search.ranked);
    for (int i = 0, count = search.ranked.count; i < (thorough ? count : MIN(REFINED, count)); i++)
        if (thorough || (target->fma && search.ranked.at[i].cycles < 1.1 * search.ranked.at->cycles))
            refine(&search, search.ranked.at[i].tiling);
    sort_candidates(search.ranked);
    return search.ranked;
}

const char *nest_key(Job *job, const Nest *nest)
{
    Text key = {job};
    Map buffers = {0};
    put_integers(&key, nest->extents, nest->rank);
    put(&key, "; %d kept; %s %d %d", nest->kept, fold_name(nest->fold.kind), nest->fold.lanes,
        nest->fold.fused);
    EACH(expr, nest->exprs) {
        put(&key, "; %d %d %d %d %d %d", expr->kind, expr->type, expr->op, expr->args[0], expr->args[1],
            expr->args[2]);
        if (!expr->access) continue;
        const Access *access = expr->access;
        const Expr **first = (const Expr **)map_pointer_slot(job, &buffers, access->buffer);
        if (!*first) *first = expr;
        put(&key, " %d %d+%" PRId64 " ", buffer_is_read_only(access->buffer), (int)(*first - nest->exprs.at),
            access->offset - (*first)->access->offset);
        put_integers(&key, access->strides, nest->rank);
        if (access->shifts.count) put(&key, " in %" PRId64, access->buffer->cells);
        EACH(shift, access->shifts)
            if (!shift->counter) put(&key, " by %d", shift->check);
    }
    return text_string(&key);
}
