#include "gen/cli/samples.h"

#include "ir/cell.h"

enum { PLAIN_INTEGER_BOUND = 128, LOOP_PASS_BOUND = 1024 };

/* Knuth's 64-bit linear congruence, whose high bits are good. */
static double next_fraction(uint64_t *state)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (double)(*state >> 11) * 0x1p-53;
}

static void tighten(int64_t *bounds, const Node *node, int64_t bound)
{
    if (node && bound && !type_is_float(node->type) && (!bounds[node->id] || bound < bounds[node->id]))
        bounds[node->id] = bound;
}

/* For each argument, the smallest extent that its values go on to index, or 0. */
static int64_t *index_bounds(Job *job, const Graph *graph)
{
    int64_t *bounds = NEW_ARRAY(job, int64_t, graph->nodes.count);
    int64_t *by_argument = NEW_ARRAY(job, int64_t, graph->signature.arguments.count);
    for (int id = graph->nodes.count - 1; id >= 0; id--) {
        const Node *node = graph->nodes.at[id];
        int64_t bound = node->kind == NODE_CHECK ? node->extent : bounds[id];
        for (int i = 0; i < MAX_OPERANDS; i++) tighten(bounds, node->args[i], bound);
        if (node->kind == NODE_COUNTER) tighten(bounds, node->loop->limit, bound);
        if (node->kind == NODE_FINAL) tighten(bounds, node->loop->limit, LOOP_PASS_BOUND);
        if (node->kind == NODE_CARRIED) tighten(bounds, node->loop->states.at[node->slot].initial, bound);
        if (node->kind == NODE_PARAMETER && bound) by_argument[node->argument] = bound;
    }
    return by_argument;
}

static double sample_float(Shape shape, int64_t cell, double fraction, bool tame)
{
    if (!tame) return 2 * fraction - 1;
    int64_t side = shape.rank >= 2 ? shape.extents[shape.rank - 1] : 0;
    bool diagonal = side && side == shape.extents[shape.rank - 2] && cell % side == cell / side % side;
    return fraction + (diagonal ? (double)side : 0);
}

/* A lone index may count a loop's passes, so it is large. Among many, a few count from the end. */
static int64_t sample_index(const Argument *argument, int64_t cell, double fraction, int64_t bound)
{
    if (argument->shape.rank == 0) return (int64_t)((0.75 + fraction / 4) * (double)bound);
    bool from_end = cell % 16 == 3 && argument->type != TYPE_U8;
    return (int64_t)(fraction * (double)bound) - (from_end ? bound : 0);
}

const void *const *sample_inputs(Job *job, const Graph *graph, Sampling sampling)
{
    const int64_t *bounds = index_bounds(job, graph);
    const void **inputs = NEW_ARRAY(job, const void *, graph->signature.arguments.count);
    uint64_t state = 1;
    for (int i = 0; i < graph->signature.arguments.count; i++) {
        const Argument *argument = &graph->signature.arguments.at[i];
        if (argument->role == ROLE_RESULT) continue;
        Type type = argument->type;
        int64_t count = shape_cells(argument->shape), size = type_size(type);
        char *cells = allocate(job, (size_t)count, (size_t)size);
        for (int64_t cell = 0; cell < count; cell++) {
            double fraction = next_fraction(&state);
            double value =
                type_is_float(type) ? sample_float(argument->shape, cell, fraction, sampling.tame)
                : type == TYPE_BOOL ? 2 * fraction
                : bounds[i] ? (double)sample_index(argument, cell, fraction, bounds[i] >> sampling.halvings)
                            : (2 * fraction - 1) * (PLAIN_INTEGER_BOUND >> MIN(sampling.halvings, 8));
            cell_store(type, cells, cell, bits_of_double(type, value));
        }
        inputs[i] = cells;
    }
    return inputs;
}
