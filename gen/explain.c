#include "gen/explain.h"

#include "gen/schedule/tiling.h"
#include "ir/map.h"

#include <inttypes.h>

typedef struct {
    Text *out;
    const Target *target;
    Map names;
    int temporaries;
    double cycles;
} Explainer;

static const char *name_of(Explainer *e, const Buffer *buffer)
{
    if (buffer->argument) return buffer->argument->name;
    if (buffer->kind == BUFFER_CONSTANT) return "a constant";
    char **name = (char **)map_pointer_slot(e->out->job, &e->names, buffer);
    if (!*name)
        *name = formatted(e->out->job, "t%d (%" PRId64 " bytes)", ++e->temporaries, buffer_bytes(buffer));
    return *name;
}

/* Each different word once, with commas. */
static void list_once(Text *list, Map *seen, const char *word)
{
    if (first_time(map_string_slot(list->job, seen, word))) put_item(list, word);
}

static void put_extents(Text *out, const int64_t *extents, int first, int end)
{
    for (int axis = first; axis < end; axis++)
        put(out, "%s%" PRId64, axis > first ? " x " : "", extents[axis]);
    if (first == end) put(out, "1");
}

static void explain_order(Text *out, const Nest *nest, const Expr *fold)
{
    put_extents(out, nest->extents, nest->kept, nest->rank);
    if (nest_order_is_free(nest))
        put(out, " terms in any order");
    else if (nest->fold.lanes > 1)
        put(out, " terms in %d lanes, then a tree", nest->fold.lanes);
    else
        put(out, " terms one after another");
    put(out, "%s%s", nest->fold.fused ? ", with fused multiply-adds" : "",
        fold->args[2] == NO_EXPR ? "" : ", resumed");
}

static void explain_tile(Text *out, const Nest *nest, const Tiling *tiling, int depth)
{
    int64_t run = 1;
    for (int i = 0; i < tiling->run_axes; i++) run *= tiling->sizes[tiling->run[i]];
    put(out, "%*s    ", 2 * depth, "");
    tiling_print(out, nest, tiling);
    put(out, "%s\n", run == 1 ? " (not vectorised)" : "");
}

static void explain_nest(Explainer *e, const Step *step, int depth)
{
    const Nest *nest = step->nest;
    Job *job = e->out->job;
    Text reads = {job}, writes = {job}, work = {job};
    Map read = {0}, written = {0}, done = {0};
    EACH(expr, nest->exprs) {
        if (expr->kind == EXPR_LOAD) list_once(&reads, &read, name_of(e, expr->access->buffer));
        if (expr->kind == EXPR_STORE) list_once(&writes, &written, name_of(e, expr->access->buffer));
        if (expr->kind == EXPR_APPLY) list_once(&work, &done, op_name(expr->op));
        if (expr->kind == EXPR_FOLD) list_once(&work, &done, fold_name(nest->fold.kind));
        if (expr->kind == EXPR_CHECK) list_once(&work, &done, "index check");
    }
    put(e->out, "%s: ",
        step->kind == STEP_STREAM ? "copy past the caches"
        : work.length             ? work.bytes
        : reads.length            ? "copy"
                                  : "fill");
    put_extents(e->out, nest->extents, 0, nest->kept);
    put(e->out, " cells%s%s%s%s", writes.length ? " of " : "", text_string(&writes),
        reads.length ? " from " : "", text_string(&reads));
    if (nest->place.source) put(e->out, ", line %d", place_line(nest->place));
    put(e->out, "%s\n", step->parallel ? ", on threads" : "");
    if (nest->rank > nest->kept) {
        put(e->out, "%*s    each of ", 2 * depth, "");
        explain_order(e->out, nest, &nest->exprs.at[nest_fold(nest)]);
        put(e->out, "\n");
    }
    if (step->tiling) explain_tile(e->out, nest, step->tiling, depth + 3);
}

static void explain_steps(Explainer *e, Steps steps, int depth, double repeats)
{
    EACH(step, steps) {
        put(e->out, "  %3.0f%% %*s", 100 * step->cycles * repeats / e->cycles, 2 * depth, "");
        if (step->nest) {
            explain_nest(e, step, depth);
            continue;
        }
        double count = (double)MAX(1, step->counter->count), passes = (double)(step->end - step->first);
        if (step->kind == STEP_WHEN)
            put(e->out, "%s:\n", step->first ? "in the last pass" : "in the other passes");
        else if (step->counter->limit)
            put(e->out, "as many passes as the caller asks:\n");
        else
            put(e->out, "%.0f passes%s%s:\n", count, step->independent ? ", a tile at a time" : "",
                step->parallel ? ", on threads" : "");
        explain_steps(e, step->body, depth + 1, repeats * (step->kind == STEP_WHEN ? passes / count : count));
    }
}

static void explain_widening(Text *out, const Graph *graph)
{
    int last_line = 0;
    EACH(at, graph->nodes) {
        const Node *node = *at;
        if (node->kind != NODE_POINTWISE || node->op != OP_CONVERT || node->type != TYPE_F64 ||
            node->args[0]->type != TYPE_F32 || !node->place.source || place_line(node->place) == last_line)
            continue;
        last_line = place_line(node->place);
        put(out, "  Line %d widens f32 to f64, which halves the lanes.\n", last_line);
    }
}

void explain(Text *out, const Kernel *kernel, const Program *scheduled, const Function *function,
             const Proof *proof)
{
    Explainer e = {out, function->target, .cycles = 1e-9};
    EACH(step, scheduled->steps) e.cycles += step->cycles;
    put(out, "%s on %s: about %.3g cycles by the cost model\n", kernel->symbol, e.target->name, e.cycles);
    explain_steps(&e, scheduled->steps, 0, 1);
    explain_widening(out, kernel->graph);
    put(out, "  Scratch: %" PRId64 " bytes, and %" PRId64 " for each thread.\n", function->shared_bytes,
        function->task_bytes);
    put(out,
        "  Proved: %d loads and %d stores are in bounds (%d index checks), no input is written, "
        "every result is,\n  nothing is read before it is written (%d temporaries), "
        "and tasks do not meet (%d parallel loops).\n\n",
        proof->loads, proof->stores, proof->checks, proof->temporaries, proof->parallel_loops);
}
