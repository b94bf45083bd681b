/* Nodes are rebuilt through the graph's constructors, so views of new views merge and scopes shrink. */
#include "gen/passes/rewrite.h"

typedef struct {
    Graph *graph;
    Node **images; /* by old id */
    Nodes *finals; /* the live ones of each old loop, by its counter's id */
} Rewriter;

static Node *image_of(const Rewriter *r, const Node *old)
{
    return old ? r->images[old->id] : NULL;
}

static GraphLoop *loop_image(const Rewriter *r, const GraphLoop *old)
{
    return r->images[old->counter->id]->loop;
}

static bool never_changes(const LoopState *state)
{
    return state->next == state->carried || state->next == state->initial;
}

static void close_loop(Rewriter *r, const GraphLoop *old)
{
    GraphLoop *loop = loop_image(r, old);
    Nodes finals = r->finals[old->counter->id];
    EACH(final, finals) {
        const LoopState *state = &old->states.at[(*final)->slot];
        if (!never_changes(state))
            loop->states.at[image_of(r, state->carried)->slot].next = image_of(r, state->next);
    }
    graph_close_loop(r->graph, loop);
    EACH(final, finals) {
        const LoopState *state = &old->states.at[(*final)->slot];
        Node *carried = image_of(r, state->carried);
        r->images[(*final)->id] = never_changes(state) ? carried : loop->states.at[carried->slot].final;
    }
}

static Node *rebuild(Rewriter *r, const Node *node)
{
    Graph *graph = r->graph;
    Node *const *args = node->args;
    const GraphLoop *loop = node->loop;
    switch (node->kind) {
    case NODE_PARAMETER: return graph_parameter(graph, node->argument);
    case NODE_CONSTANT: return graph_constant(graph, node->type, node->shape, node->data);
    case NODE_VIEW: return graph_view(graph, args[0], node->shape, node->window);
    case NODE_POINTWISE: return graph_pointwise(graph, node->op, node->type, args[0], args[1], args[2]);
    case NODE_FOLD:
        return graph_ordered_fold(graph, node->fold, args[0]->shape.rank - node->shape.rank, args[0],
                                  args[1]);
    case NODE_UPDATE: return graph_update(graph, args[0], node->window, args[1], node->added);
    case NODE_CHECK: return graph_check(graph, args[0], node->extent);
    case NODE_COUNTER: {
        GraphLoop *outer = loop->scope ? loop_image(r, loop->scope) : NULL;
        return graph_open_loop(graph, outer, loop->count, image_of(r, loop->limit))->counter;
    }
    case NODE_CARRIED: {
        const LoopState *state = &loop->states.at[node->slot];
        Node *initial = image_of(r, state->initial);
        return never_changes(state) ? initial : graph_carry(graph, loop_image(r, loop), initial);
    }
    case NODE_FINAL:
        if (!image_of(r, node)) close_loop(r, loop);
        break;
    }
    return image_of(r, node);
}

static Node with_new_operands(const Rewriter *r, const Node *old)
{
    Node node = *old;
    for (int i = 0; i < MAX_OPERANDS; i++) node.args[i] = image_of(r, old->args[i]);
    node.window = (Window){old->window.offset, old->window.strides};
    EACH(lookup, old->window.lookups)
        PUSH(r->graph->job, node.window.lookups, (Lookup){image_of(r, lookup->index), lookup->stride});
    return node;
}

/* A state's CARRIED and FINAL nodes are live together, and come in the order of their slots. */
static void drop_dead_nodes(Graph *graph)
{
    graph->nodes = graph_live_nodes(graph);
    for (int id = 0; id < graph->nodes.count; id++) {
        Node *node = graph->nodes.at[id];
        node->id = id;
        if (node->kind == NODE_COUNTER) node->loop->states.count = 0;
        if (node->kind != NODE_FINAL) continue;
        LoopState state = node->loop->states.at[node->slot];
        state.carried->slot = node->slot = node->loop->states.count++;
        LAST(node->loop->states) = state;
    }
}

Graph *rewrite(const Graph *old, Rule *rule, void *data)
{
    Job *job = old->job;
    Map shared = {0};
    Graph *graph = CLONE(job, &((Graph){job, old->signature, old->sequential, .shared = &shared}), 1);
    Rewriter r = {graph, NEW_ARRAY(job, Node *, old->nodes.count), NEW_ARRAY(job, Nodes, old->nodes.count)};
    Nodes live = graph_live_nodes(old);
    EACH(node, live)
        if ((*node)->kind == NODE_FINAL) PUSH(job, r.finals[(*node)->loop->counter->id], *node);
    EACH(item, live) {
        Node node = with_new_operands(&r, *item);
        graph->place = node.place;
        Node *image = node.kind >= NODE_COUNTER ? NULL : rule(graph, &node, data);
        r.images[node.id] = image ? image : rebuild(&r, &node);
    }
    EACH(output, old->outputs) PUSH(job, graph->outputs, image_of(&r, *output));
    graph->shared = NULL;
    drop_dead_nodes(graph);
    return graph;
}
