/* Work on constants is done now, by the interpreter. Only the values that the kernel still needs are
 * kept, and only if they are not much larger than what they were made from: `zeros(n) + arange(n)[:, None]`
 * is cheaper to compute than to load. Views of constants stay views, since packing will copy them. */
#include "gen/passes/passes.h"
#include "gen/passes/rewrite.h"
#include "ir/interpret.h"

enum {
    SMALL_CELLS = 1 << 14, /* always worth keeping */
    GROWTH = 4,
    FREE_WORK = 1 << 26, /* cells and terms to evaluate, besides a few passes over each constant */
    PASSES = 16,
};

typedef struct {
    bool known, needed;
    int64_t source_cells;
    const void *data;
} Fact;

static int64_t work_of(const Node *node)
{
    if (node->kind == NODE_VIEW) return 0;
    if (node->kind == NODE_UPDATE && node->args[0]->kind == NODE_UPDATE)
        return shape_cells(node->args[1]->shape);
    return MAX(shape_cells(node->shape), shape_cells(node->args[0]->shape));
}

static bool can_evaluate(const Node *node, const Fact *facts)
{
    if (!node->args[0] || node->kind == NODE_CHECK || node->window.lookups.count) return false;
    for (int i = 0; i < MAX_OPERANDS && node->args[i]; i++)
        if (!facts[node->args[i]->id].known) return false;
    /* A long fold must wait for its order. */
    return node->kind != NODE_FOLD ||
           shape_cells(node->args[0]->shape) / LONGEST_CHAIN <= shape_cells(node->shape);
}

static void find_known(const Graph *graph, Fact *facts)
{
    int64_t budget = FREE_WORK;
    EACH(item, graph->nodes) {
        const Node *node = *item;
        Fact *fact = &facts[node->id];
        if (node->kind == NODE_CONSTANT) {
            *fact = (Fact){true, .source_cells = shape_cells(node->shape)};
            budget += PASSES * fact->source_cells;
        } else if (can_evaluate(node, facts) && work_of(node) <= budget) {
            budget -= work_of(node);
            fact->known = true;
            for (int i = 0; i < MAX_OPERANDS && node->args[i]; i++)
                fact->source_cells += facts[node->args[i]->id].source_cells;
            fact->source_cells = MIN(fact->source_cells, shape_cells(node->shape));
        }
    }
}

static Nodes choose_values(const Graph *graph, Fact *facts)
{
    Nodes chosen = {0}, operands = {0};
    EACH(output, graph->outputs)
        if (*output) facts[(*output)->id].needed = true;
    for (int id = graph->nodes.count - 1; id >= 0; id--) {
        Node *node = graph->nodes.at[id];
        const Fact *fact = &facts[id];
        if (node->kind == NODE_FINAL) facts[node->loop->states.at[node->slot].next->id].needed = true;
        if (fact->known && !fact->needed) continue;
        if (fact->known && node->kind != NODE_CONSTANT && node->kind != NODE_VIEW &&
            shape_cells(node->shape) <= MAX(SMALL_CELLS, GROWTH * fact->source_cells)) {
            PUSH(graph->job, chosen, node);
            continue;
        }
        operands.count = 0;
        node_operands(graph->job, node, &operands);
        EACH(operand, operands) facts[(*operand)->id].needed = true;
    }
    return chosen;
}

static Node *substitute(Graph *graph, const Node *node, void *facts)
{
    const void *data = ((const Fact *)facts)[node->id].data;
    return data ? graph_constant(graph, node->type, node->shape, data) : NULL;
}

const Graph *fold_constants(const Graph *graph)
{
    Fact *facts = NEW_ARRAY(graph->job, Fact, graph->nodes.count);
    find_known(graph, facts);
    Nodes chosen = choose_values(graph, facts);
    if (!chosen.count) return graph;
    const void **values = interpret_constants(graph->job, graph, chosen);
    for (int i = 0; i < chosen.count; i++) facts[chosen.at[i]->id].data = values[i];
    return rewrite(graph, substitute, facts);
}
