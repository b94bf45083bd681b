/* Every constructor checks its operands, describes the node, and hands that to `add`. */
#include "ir/graph.h"

#include <stdlib.h>
#include <string.h>

enum { COMPARED_BYTES = 1024 }; /* longer constants are equal only if they have one address */

static void require(const Graph *graph, bool condition, const char *what)
{
    if (!condition) fail_internal(graph->job, "ill-formed graph: %s", what);
}

static bool encloses(const GraphLoop *outer, const GraphLoop *inner)
{
    while (inner && inner != outer) inner = inner->scope;
    return inner == outer;
}

static GraphLoop *innermost(const Graph *graph, GraphLoop *a, GraphLoop *b)
{
    if (encloses(a, b)) return b;
    require(graph, encloses(b, a), "a value is used outside its loop");
    return a;
}

/* The bytes that tell one node from another. */
static Text identity(Job *job, const Node *node)
{
    Text key = {job};
    int64_t words[] = {node->kind | node->type << 4 | node->op << 8 | node->fold.kind << 16 |
                           node->shape.rank << 20 | node->fold.fused << 28 | node->added << 29,
                       node->extent + node->argument + node->fold.lanes + node->window.offset,
                       (intptr_t)node->args[0], (intptr_t)node->args[1], (intptr_t)node->args[2]};
    put_bytes(&key, words, sizeof words);
    put_bytes(&key, node->shape.extents, (size_t)node->shape.rank * sizeof(int64_t));
    if (node->window.strides) {
        int rank = node->kind == NODE_VIEW ? node->shape.rank : node->args[1]->shape.rank;
        put_bytes(&key, node->window.strides, (size_t)rank * sizeof(int64_t));
        EACH(lookup, node->window.lookups)
            put_bytes(&key, (int64_t[]){lookup->index->id, lookup->stride}, 2 * sizeof(int64_t));
    }
    if (node->kind == NODE_CONSTANT) {
        size_t bytes = (size_t)array_bytes(node->type, node->shape);
        if (bytes <= COMPARED_BYTES)
            put_bytes(&key, node->data, bytes);
        else
            put_bytes(&key, (const void *)&node->data, sizeof node->data);
    }
    return key;
}

static Node *add(Graph *graph, Node model)
{
    Job *job = graph->job;
    require(graph, model.shape.rank <= MAX_AXES, "too many axes");
    void **known = NULL;
    if (graph->shared && !model.loop) {
        Text key = identity(job, &model);
        known = map_slot(job, graph->shared, key.bytes, key.length);
        if (*known) return *known;
    }
    Node *node = CLONE(job, &model, 1);
    node->id = graph->nodes.count;
    node->place = graph->place;
    node->shape.extents = CLONE(job, model.shape.extents, model.shape.rank);
    for (int i = 0; i < MAX_OPERANDS && node->args[i]; i++)
        node->scope = innermost(graph, node->scope, node->args[i]->scope);
    EACH(lookup, node->window.lookups) node->scope = innermost(graph, node->scope, lookup->index->scope);
    PUSH(job, graph->nodes, node);
    if (known) *known = node;
    return node;
}

Node *graph_parameter(Graph *graph, int argument)
{
    require(graph, argument >= 0 && argument < graph->signature.arguments.count, "no such argument");
    const Argument *given = &graph->signature.arguments.at[argument];
    return add(graph,
               (Node){NODE_PARAMETER, .type = given->type, .shape = given->shape, .argument = argument});
}

Node *graph_constant(Graph *graph, Type type, Shape shape, const void *data)
{
    return add(graph, (Node){NODE_CONSTANT, .type = type, .shape = shape, .data = data});
}

Node *graph_filled(Graph *graph, Type type, Shape shape, Bits bits)
{
    return graph_broadcast(graph, graph_constant(graph, type, (Shape){0}, CLONE(graph->job, &bits, 1)),
                           shape);
}

static const Node *index_source(const Node *index)
{
    while (node_is_plain_view(index)) index = index->args[0];
    return index;
}

int64_t lookup_extent(Lookup lookup)
{
    const Node *source = index_source(lookup.index);
    return source->kind == NODE_CHECK ? source->extent : source->loop->count;
}

/* A copy in which what cannot matter is zero, so that equal windows look equal. */
static Window canonical(Graph *graph, Shape shape, Window window)
{
    require(graph, shape.rank <= MAX_AXES, "too many axes");
    int64_t *strides = NEW_ARRAY(graph->job, int64_t, shape.rank);
    Window copy = {.strides = strides};
    if (shape_cells(shape) == 0) return copy;
    copy.offset = window.offset;
    for (int axis = 0; axis < shape.rank; axis++)
        if (shape.extents[axis] > 1) strides[axis] = window.strides[axis];
    EACH(lookup, window.lookups) {
        const Node *source = index_source(lookup->index);
        require(graph, source->kind == NODE_CHECK || (source->kind == NODE_COUNTER && !source->loop->limit),
                "an index has no known range");
        require(graph, same_shape(lookup->index->shape, shape), "an index has the wrong shape");
        PUSH(graph->job, copy.lookups, *lookup);
    }
    return copy;
}

bool window_is_whole(Window window, Shape shape)
{
    if (window.offset || window.lookups.count) return false;
    int64_t dense[MAX_AXES];
    row_major_strides(shape, dense);
    for (int axis = 0; axis < shape.rank; axis++)
        if (shape.extents[axis] > 1 && window.strides[axis] != dense[axis]) return false;
    return true;
}

uint64_t node_varying_axes(const Node *node)
{
    uint64_t axes = window_picked_axes(node->window);
    for (int axis = 0; axis < node->shape.rank; axis++)
        if (node->shape.extents[axis] > 1 && (node->kind != NODE_VIEW || node->window.strides[axis]))
            axes |= (uint64_t)1 << axis;
    return axes;
}

uint64_t window_picked_axes(Window window)
{
    uint64_t axes = 0;
    EACH(lookup, window.lookups) axes |= node_varying_axes(lookup->index);
    return axes;
}

bool window_is_scattered(Window window, Shape shape)
{
    uint64_t picked = window_picked_axes(window);
    for (int axis = 0; axis < shape.rank; axis++)
        if (shape.extents[axis] > 1 && llabs(window.strides[axis]) == 1 && !has_axis(picked, axis))
            return false;
    return picked != 0;
}

/* Turns `window`, on `view`, into one on the view's operand, apart from the view's own lookups. */
static bool see_through(Job *job, const Node *view, Shape shape, Window *window)
{
    int terms = shape.rank + window->lookups.count;
    int64_t *counts = NEW_ARRAY(job, int64_t, terms), *strides = NEW_ARRAY(job, int64_t, terms);
    for (int term = 0; term < terms; term++) {
        const Lookup *lookup = term < shape.rank ? NULL : &window->lookups.at[term - shape.rank];
        counts[term] = lookup ? lookup_extent(*lookup) : shape.extents[term];
        strides[term] = lookup ? lookup->stride : window->strides[term];
    }
    Position position = {window->offset, terms, counts, strides};
    if (!position_in_layout(&position, view->shape, view->window.strides)) return false;
    Window inner = {view->window.offset + position.offset, strides};
    for (int term = shape.rank; term < terms; term++)
        if (strides[term])
            PUSH(job, inner.lookups, (Lookup){window->lookups.at[term - shape.rank].index, strides[term]});
    *window = inner;
    return true;
}

/* The same with the view's lookups, whose indices must stay plain views. */
static bool compose(Graph *graph, const Node *view, Shape shape, Window *window)
{
    Window inner = *window;
    if (!see_through(graph->job, view, shape, &inner)) return false;
    EACH(lookup, view->window.lookups) {
        Node *index = lookup->index;
        Window on_index = *window;
        for (; index->kind == NODE_VIEW; index = index->args[0])
            if (!see_through(graph->job, index, shape, &on_index)) return false;
        if (on_index.lookups.count) return false;
        PUSH(graph->job, inner.lookups, (Lookup){graph_view(graph, index, shape, on_index), lookup->stride});
    }
    *window = inner;
    return true;
}

Node *graph_view(Graph *graph, Node *x, Shape shape, Window window)
{
    window = canonical(graph, shape, window);
    while (!same_shape(x->shape, shape) || !window_is_whole(window, shape)) {
        if (x->kind != NODE_VIEW || window_is_scattered(x->window, x->shape) ||
            (shape_cells(shape) && !compose(graph, x, shape, &window)))
            return add(graph,
                       (Node){NODE_VIEW, .type = x->type, .shape = shape, .args = {x}, .window = window});
        x = x->args[0];
    }
    return x;
}

Node *graph_pointwise(Graph *graph, Op op, Type type, Node *a, Node *b, Node *c)
{
    Node *args[] = {a, b, c};
    const Node *typed = op == OP_SELECT ? b : a;
    require(graph, a && typed, "an operand is missing");
    for (int i = 0; i < MAX_OPERANDS; i++) {
        require(graph, (args[i] != NULL) == (i < op_operands(op)), "the wrong number of operands");
        if (!args[i]) continue;
        require(graph, same_shape(args[i]->shape, a->shape), "operands differ in shape");
        require(graph, args[i]->type == (op == OP_SELECT && i == 0 ? TYPE_BOOL : typed->type),
                "operands differ in type");
    }
    bool converts = op == OP_CONVERT || op == OP_BITCAST || op == OP_SATURATE;
    require(graph, converts || type == (op_compares(op) ? TYPE_BOOL : typed->type),
            "a result has the wrong type");
    return add(graph, (Node){NODE_POINTWISE, .type = type, .shape = a->shape, .args = {a, b, c}, .op = op});
}

Node *graph_fold(Graph *graph, FoldKind kind, int axes, Node *a, Node *b)
{
    return graph_ordered_fold(graph, (Fold){kind, .lanes = 1}, axes, a, b);
}

Node *graph_ordered_fold(Graph *graph, Fold fold, int axes, Node *a, Node *b)
{
    require(graph, axes >= 0 && axes <= a->shape.rank, "a fold has too many axes");
    require(graph, fold.kind == FOLD_DOT ? b && b->type == a->type && same_shape(a->shape, b->shape) : !b,
            "a fold has the wrong operands");
    require(graph, fold.lanes == 1 || (axes && fold.lanes <= a->shape.extents[a->shape.rank - 1]),
            "a fold has more lanes than terms");
    Type type = fold.kind == FOLD_ARGMAX || fold.kind == FOLD_ARGMIN ? TYPE_I64 : a->type;
    Shape kept = {a->shape.rank - axes, a->shape.extents};
    return add(graph, (Node){NODE_FOLD, .type = type, .shape = kept, .args = {a, b}, .fold = fold});
}

Node *graph_update(Graph *graph, Node *base, Window window, Node *value, bool added)
{
    require(graph, base->type == value->type, "an update changes the type");
    if (shape_cells(value->shape) == 0) return base;
    if (!added && same_shape(value->shape, base->shape) && window_is_whole(window, base->shape)) return value;
    return add(graph, (Node){NODE_UPDATE, .type = base->type, .shape = base->shape, .args = {base, value},
                             .window = canonical(graph, value->shape, window), .added = added});
}

Node *graph_check(Graph *graph, Node *index, int64_t extent)
{
    require(graph, !type_is_float(index->type), "an index is not an integer");
    return add(graph, (Node){NODE_CHECK, .type = TYPE_I64, .shape = index->shape, .args = {index},
                             .extent = extent});
}

Node *graph_reshape(Graph *graph, Node *x, Shape shape)
{
    require(graph, shape.rank <= MAX_AXES && shape_cells(shape) == shape_cells(x->shape),
            "a reshape changes the size");
    int64_t strides[MAX_AXES];
    return graph_view(graph, x, shape, (Window){0, row_major_strides(shape, strides)});
}

Node *graph_on_axes(Graph *graph, Node *x, int count, const int *axes)
{
    int64_t dense[MAX_AXES], extents[MAX_AXES], strides[MAX_AXES];
    row_major_strides(x->shape, dense);
    for (int i = 0; i < count; i++) {
        extents[i] = x->shape.extents[axes[i]];
        strides[i] = dense[axes[i]];
    }
    return graph_view(graph, x, (Shape){count, extents}, (Window){0, strides});
}

Node *graph_permute(Graph *graph, Node *x, const int *axes)
{
    return graph_on_axes(graph, x, x->shape.rank, axes);
}

Node *graph_broadcast(Graph *graph, Node *x, Shape shape)
{
    int added = shape.rank - x->shape.rank;
    require(graph, added >= 0 && shape.rank <= MAX_AXES, "a broadcast has the wrong rank");
    int64_t strides[MAX_AXES] = {0};
    row_major_strides(x->shape, strides + added);
    for (int axis = added; axis < shape.rank; axis++) {
        int64_t extent = x->shape.extents[axis - added];
        require(graph, extent == 1 || extent == shape.extents[axis], "a broadcast changes an extent");
        if (extent == 1) strides[axis] = 0;
    }
    return graph_view(graph, x, shape, (Window){0, strides});
}

Node *graph_slice(Graph *graph, Node *x, int axis, int64_t start, int64_t count, int64_t step)
{
    int64_t extents[MAX_AXES], strides[MAX_AXES];
    memcpy(extents, x->shape.extents, (size_t)x->shape.rank * sizeof *extents);
    int64_t stride = row_major_strides(x->shape, strides)[axis];
    extents[axis] = count;
    strides[axis] = count > 1 ? stride * step : 0;
    return graph_view(graph, x, (Shape){x->shape.rank, extents},
                      (Window){count ? start * stride : 0, strides});
}

GraphLoop *graph_open_loop(Graph *graph, GraphLoop *outer, int64_t count, Node *limit)
{
    require(graph, !limit || (limit->type == TYPE_I64 && !limit->shape.rank && encloses(limit->scope, outer)),
            "a loop has the wrong limit");
    GraphLoop *loop = CLONE(graph->job, &((GraphLoop){outer, count, limit}), 1);
    loop->counter = add(graph, (Node){NODE_COUNTER, .type = TYPE_I64, .scope = loop, .loop = loop});
    return loop;
}

static Node *state_node(Graph *graph, NodeKind kind, GraphLoop *loop, int slot)
{
    const Node *initial = loop->states.at[slot].initial;
    return add(graph, (Node){kind, .type = initial->type, .shape = initial->shape,
                             .scope = kind == NODE_FINAL ? loop->scope : loop, .loop = loop, .slot = slot});
}

Node *graph_carry(Graph *graph, GraphLoop *loop, Node *initial)
{
    require(graph, encloses(initial->scope, loop->scope), "a state starts inside its loop");
    PUSH(graph->job, loop->states, (LoopState){initial});
    return LAST(loop->states).carried = state_node(graph, NODE_CARRIED, loop, loop->states.count - 1);
}

void graph_close_loop(Graph *graph, GraphLoop *loop)
{
    if (!loop->states.count) { /* a loop runs where its first FINAL stands, and may have checks to make */
        Node *idle = graph_carry(graph, loop, graph_filled(graph, TYPE_I64, (Shape){0}, 0));
        loop->states.at[0].next = idle;
    }
    EACH(state, loop->states) {
        const Node *next = state->next;
        require(graph,
                next && next->type == state->initial->type && encloses(next->scope, loop) &&
                    same_shape(next->shape, state->initial->shape),
                "a state has the wrong next value");
        state->final = state_node(graph, NODE_FINAL, loop, state->carried->slot);
    }
}

void node_operands(Job *job, const Node *node, Nodes *operands)
{
    for (int i = 0; i < MAX_OPERANDS && node->args[i]; i++) PUSH(job, *operands, node->args[i]);
    EACH(lookup, node->window.lookups) PUSH(job, *operands, lookup->index);
    const GraphLoop *loop = node->loop;
    if (node->kind == NODE_COUNTER && loop->limit) PUSH(job, *operands, loop->limit);
    if (node->kind == NODE_FINAL) PUSH(job, *operands, loop->states.at[node->slot].carried);
    if (node->kind != NODE_CARRIED) return;
    const LoopState *state = &loop->states.at[node->slot];
    PUSH(job, *operands, loop->counter);
    PUSH(job, *operands, state->initial);
    if (state->final) PUSH(job, *operands, state->final);
    if (state->next) PUSH(job, *operands, state->next);
}

static int by_id(const void *a, const void *b)
{
    return (*(Node *const *)a)->id - (*(Node *const *)b)->id;
}

Nodes nodes_needed(Job *job, Nodes roots)
{
    Nodes needed = {0}, pending = {0};
    Map seen = {0};
    EACH(root, roots)
        if (*root) PUSH(job, pending, *root);
    while (pending.count) {
        Node *node = pending.at[--pending.count];
        if (!first_time(map_pointer_slot(job, &seen, node))) continue;
        PUSH(job, needed, node);
        node_operands(job, node, &pending);
    }
    if (needed.count) qsort((void *)needed.at, (size_t)needed.count, sizeof(Node *), by_id);
    return needed;
}

Nodes graph_live_nodes(const Graph *graph)
{
    Nodes roots = {0};
    EACH(output, graph->outputs) PUSH(graph->job, roots, *output);
    EACH(node, graph->nodes) {
        if ((*node)->kind != NODE_CHECK) continue;
        PUSH(graph->job, roots, *node);
        for (const GraphLoop *loop = (*node)->scope; loop; loop = loop->scope)
            PUSH(graph->job, roots, loop->states.at[0].final);
    }
    return nodes_needed(graph->job, roots);
}
