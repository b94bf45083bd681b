/* A line for each node, indented by its loops: `%3: f32[2, 3] = add %1, %2`. */
#include "ir/cell.h"
#include "ir/graph.h"

#include <inttypes.h>

enum { PRINTED_CELLS = 8 };

static void print_cells(Text *out, const Node *node)
{
    int64_t cells = shape_cells(node->shape);
    for (int64_t cell = 0; cell < MIN(cells, PRINTED_CELLS); cell++) {
        put(out, cell ? ", " : " ");
        put_cell(out, node->type, cell_load(node->type, node->data, cell));
    }
    if (cells > PRINTED_CELLS) put(out, ", ...");
}

static void print_window(Text *out, Window window, int rank)
{
    put(out, " at %" PRId64 " + (", window.offset);
    put_integers(out, window.strides, rank);
    put(out, ")");
    EACH(lookup, window.lookups) put(out, " + %%%d * %" PRId64, lookup->index->id, lookup->stride);
}

static void print_operation(Text *out, const char *name, const Node *node)
{
    put(out, "%s", name);
    for (int i = 0; i < MAX_OPERANDS && node->args[i]; i++)
        put(out, "%s %%%d", i ? "," : "", node->args[i]->id);
}

static void print_value(Text *out, const Graph *graph, const Node *node)
{
    const GraphLoop *loop = node->loop;
    switch (node->kind) {
    case NODE_PARAMETER: put(out, "parameter %s", graph->signature.arguments.at[node->argument].name); break;
    case NODE_CONSTANT:
        put(out, "constant");
        print_cells(out, node);
        break;
    case NODE_VIEW:
        print_operation(out, "view", node);
        print_window(out, node->window, node->shape.rank);
        break;
    case NODE_POINTWISE: print_operation(out, op_name(node->op), node); break;
    case NODE_FOLD:
        print_operation(out, fold_name(node->fold.kind), node);
        if (node->fold.lanes > 1) put(out, " in %d lanes", node->fold.lanes);
        if (node->fold.fused) put(out, " fused");
        break;
    case NODE_UPDATE:
        print_operation(out, node->added ? "add_to" : "update", node);
        print_window(out, node->window, node->args[1]->shape.rank);
        break;
    case NODE_CHECK: put(out, "check %%%d below %" PRId64, node->args[0]->id, node->extent); break;
    case NODE_COUNTER:
        if (loop->limit)
            put(out, "counter below %%%d", loop->limit->id);
        else
            put(out, "counter below %" PRId64, loop->count);
        break;
    case NODE_CARRIED: put(out, "carried from %%%d", loop->states.at[node->slot].initial->id); break;
    case NODE_FINAL:
        put(out, "final %%%d <- %%%d", loop->states.at[node->slot].carried->id,
            loop->states.at[node->slot].next->id);
        break;
    }
}

void graph_print(Text *out, const Graph *graph)
{
    put(out, "graph %s%s\n", graph->signature.name, graph->sequential ? " (sequential)" : "");
    EACH(item, graph->nodes) {
        const Node *node = *item;
        for (const GraphLoop *loop = node->scope; loop; loop = loop->scope) put(out, "  ");
        put(out, "  %%%d: %s[", node->id, type_name(node->type));
        put_integers(out, node->shape.extents, node->shape.rank);
        put(out, "] = ");
        print_value(out, graph, node);
        put(out, "\n");
    }
    for (int i = 0; i < graph->outputs.count; i++)
        if (graph->outputs.at[i])
            put(out, "  %s = %%%d\n", graph->signature.arguments.at[i].name, graph->outputs.at[i]->id);
}
