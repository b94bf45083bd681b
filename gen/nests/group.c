/* Decides, from the results backwards, which nest computes each node.
 *
 * A node goes into the nest that uses it if that repeats no work. With users in several nests it goes
 * into the one that runs first, which also stores it; failing that it starts a group. A group's depth
 * counts the groups that must follow it, so two of one depth never need each other, and related values
 * of one depth and shape can always share a group. Wishes flow the same way: a result wishes to be in its
 * argument, what it updates wishes to be there too, and each piece of a concatenation in its window. */
#include "gen/nests/group.h"

#include "gen/nests/cover.h"

enum {
    MAX_RECOMPUTED = 4, /* the uses of a value that each may compute it, so that code stays linear */
    MAX_NESTING = 32,
};

static Group *loop_group(Grouping *g, const GraphLoop *loop);

Use *find_use(const Grouping *g, const Node *node, const Site *site)
{
    const void *key[] = {value_of(g, node), site};
    return map_find(&g->uses, (const void *)key, sizeof key);
}

static Use *add_use(Grouping *g, Value *value, Group *reader, const Site *site)
{
    while (reader->scope != value->scope) reader = loop_group(g, reader->scope);
    Use *use = NEW(g->job, Use);
    *use = (Use){value, site, reader, .number = g->use_count++, NO_EXPR};
    PUSH(g->job, value->uses, use);
    return use;
}

static Use *need(Grouping *g, const Node *node, const Site *site)
{
    Value *value = value_of(g, node);
    const void *key[] = {value, site};
    void **known = map_slot(g->job, &g->uses, (const void *)key, sizeof key);
    if (!*known) *known = add_use(g, value, site->space->group, site);
    return *known;
}

static void compute_at(Grouping *g, Use *use, const Site *inner)
{
    const Node *node = use->value->node;
    use->inner = inner;
    for (int i = 0; i < MAX_OPERANDS && node->args[i]; i++)
        if (shape_cells(node->args[i]->shape)) need(g, node->args[i], inner);
    EACH(lookup, node->window.lookups) need(g, lookup->index, use->site);
}

/* Groups */

static Group *new_group(Grouping *g, GroupKind kind, const GraphLoop *scope, int depth)
{
    return CLONE(g->job, &((Group){kind, scope, depth}), 1);
}

static Group *new_nest(Grouping *g, const GraphLoop *scope, int depth, const Site *points)
{
    Group *group = points->space->group = new_group(g, GROUP_NEST, scope, depth);
    group->points = points;
    return group;
}

/* A group that walks `shape`: one that the kin of `like` already have at that depth, or a new one. */
static Group *shared_nest(Grouping *g, const GraphLoop *scope, int depth, Shape shape, Value *like)
{
    int64_t key[3 + MAX_AXES] = {(intptr_t)scope, depth, (intptr_t)kin_of(like)};
    size_t words = 3;
    for (int axis = 0; axis < shape.rank; axis++)
        if (shape.extents[axis] != 1) key[words++] = shape.extents[axis];
    Group **known = (Group **)map_slot(g->job, &g->groups, key, words * sizeof *key);
    if (*known && !(like->ends_fold && (*known)->fold)) return *known;
    return *known = new_nest(g, scope, depth, site_open(g->job, shape, ALL_AXES));
}

static int deepest_reader(const Value *value)
{
    int depth = 0;
    EACH(use, value->uses)
        if (!(*use)->inner) depth = MAX(depth, (*use)->reader->depth);
    return depth;
}

static void store(Grouping *g, Value *value, Group *group, Use *source, const Site *site)
{
    value->group = group;
    value->source = source;
    value->site = site;
    PUSH(g->job, group->stores, value);
    EACH(use, value->uses)
        if (!(*use)->inner) PUSH(g->job, (*use)->reader->reads, *use);
}

static Use *own_use(Grouping *g, Value *value, Group *group)
{
    return CLONE(g->job, &((Use){value, group->points, group, .expr = NO_EXPR}), 1);
}

/* Whole arrays */

/* Whether some group will write all its cells, and can be told where. */
static bool is_made(const Value *value)
{
    const Node *node = value->node;
    return node->kind == NODE_POINTWISE || node->kind == NODE_FOLD || node->kind == NODE_UPDATE ||
           node->kind == NODE_FINAL ||
           (node->kind == NODE_VIEW && window_is_scattered(node->window, node->shape));
}

/* `shape` is the node's, unless that is a fill. */
static Value *copy_for(Grouping *g, Group *reader, const Node *node, Shape shape, Slot *wish)
{
    Value *copy = CLONE(g->job, &((Value){node, shape, reader->scope, .wish = wish, .axes = ALL_AXES}), 1);
    add_use(g, copy, reader, NULL);
    Group *group = shared_nest(g, reader->scope, reader->depth + 1, shape, value_of(g, node));
    store(g, copy, group, need(g, node, group->points), group->points);
    return copy;
}

/* If the view only rearranges its operand, the slot as the operand would see it. Else NULL. */
static Slot *slot_beneath(Job *job, const Node *view, const Slot *slot)
{
    Shape shape = view->shape, array = view->args[0]->shape;
    int64_t extents[MAX_AXES], layout[MAX_AXES], cells = 1;
    int rank = 0;
    /* From the inside out, each of the view's axes must step over all those before it. */
    for (int axis = 0; axis < shape.rank; axis++) {
        if (shape.extents[axis] == 1 || view->window.strides[axis] != cells) continue;
        rank++;
        extents[MAX_AXES - rank] = shape.extents[axis];
        layout[MAX_AXES - rank] = slot->strides[axis];
        cells *= shape.extents[axis];
        axis = -1;
    }
    if (cells != shape_cells(shape) || cells != shape_cells(array) || view->window.lookups.count) return NULL;
    Position position = {0, array.rank, array.extents,
                         row_major_strides(array, NEW_ARRAY(job, int64_t, array.rank))};
    if (!position_in_layout(&position, (Shape){rank, extents + MAX_AXES - rank}, layout + MAX_AXES - rank))
        return NULL;
    return CLONE(job, &((Slot){slot->buffer, slot->offset, position.strides, .promised = true}), 1);
}

/* `reader` needs the node's cells to be in `slot`. */
static void deliver(Grouping *g, Group *reader, const Node *node, Shape shape, Slot *slot)
{
    Value *value = value_of(g, node);
    if (shape_cells(shape) == 0) return;
    bool shallow = slot->nesting < MAX_NESTING; /* pieces find their memory recursively */
    if (is_made(value) && !value->wish && value->scope == reader->scope && shallow) value->wish = slot;
    if (value->wish == slot)
        add_use(g, value, reader, NULL);
    else
        value = copy_for(g, reader, node, shape, slot);
    PUSH(g->job, reader->owed, value);
}

/* `heir`, which `group` stores, starts as the node's cells and would like their memory. */
static void inherit(Grouping *g, Value *heir, Group *group, const Node *node)
{
    Value *base = value_of(g, node);
    bool in_memory = is_made(base) || base->node->kind == NODE_PARAMETER || base->node->kind == NODE_CARRIED;
    if (!in_memory || base->scope != group->scope) {
        heir->base = copy_for(g, group, node, node->shape, heir->wish);
        return;
    }
    /* A piece is handed over without asking whether its last tenant still has readers. */
    bool may_share = heir->wish && (!heir->wish->assembly || base->users == 1);
    if (is_made(base) && !base->wish && may_share) base->wish = heir->wish;
    add_use(g, base, group, NULL);
    heir->base = base;
}

/* Updates */

static bool assemble(Grouping *g, Value *value)
{
    Parts parts = {0};
    Value *link = value;
    for (; link->node->kind == NODE_UPDATE; link = value_of(g, link->node->args[0])) {
        const Node *written = link->node->args[1];
        PUSH(g->job, parts, (Part){written->shape, link->node->window, written});
        link->on_fill = false; /* one try for the chain */
    }
    int nesting = value->wish ? value->wish->nesting + 1 : 1;
    for (int low = 0, high = parts.count - 1; low < high; low++, high--) {
        Part first = parts.at[high];
        parts.at[high] = parts.at[low];
        parts.at[low] = first;
    }
    if (!cover_array(g->job, link->node, &parts)) return false;

    Group *group = new_group(g, GROUP_ASSEMBLY, value->scope, deepest_reader(value));
    store(g, value, group, NULL, NULL);
    EACH(part, parts) {
        Slot piece = {.promised = true, .assembly = value, .window = part->window, .nesting = nesting};
        deliver(g, group, part->source, part->shape, CLONE(g->job, &piece, 1));
    }
    return true;
}

static void place_update(Grouping *g, Value *value)
{
    if (value->on_fill && assemble(g, value)) return;
    const Node *node = value->node, *written = node->args[1];
    int depth = deepest_reader(value) + 1;
    Group *group = window_picked_axes(node->window)
                       ? new_nest(g, value->scope, depth, site_open(g->job, written->shape, ALL_AXES))
                       : shared_nest(g, value->scope, depth, written->shape, value_of(g, written));
    value_of(g, written)->apart |= window_is_scattered(node->window, written->shape);
    EACH(lookup, node->window.lookups) need(g, lookup->index, group->points);
    value->added = node->added;
    store(g, value, group, need(g, written, group->points),
          site_through(g->job, group->points, written->shape, node->window));
    inherit(g, value, group, node->args[0]);
    value->base->overwriter = value;
}

/* Loops */

/* Whether the passes write every cell of a state before anything reads it. */
static bool is_overwritten(const Grouping *g, const GraphLoop *loop, const LoopState *state)
{
    const Node *next = state->next;
    if (loop->limit || next->kind != NODE_UPDATE || next->args[0] != state->carried || next->added ||
        next->window.lookups.count != 1 || value_of(g, next)->users != 1 ||
        value_of(g, state->carried)->users != 1)
        return false;
    Lookup lookup = next->window.lookups.at[0];
    Shape part = next->args[1]->shape;
    if (lookup.index != loop->counter && lookup.index->args[0] != loop->counter) return false;
    int64_t counts[MAX_AXES + 1] = {loop->count}, strides[MAX_AXES + 1] = {lookup.stride};
    for (int axis = 0; axis < part.rank; axis++) {
        counts[axis + 1] = part.extents[axis];
        strides[axis + 1] = next->window.strides[axis];
    }
    return lookup.index->kind != NODE_CHECK && loop->count * shape_cells(part) == shape_cells(next->shape) &&
           position_is_injective((Position){0, part.rank + 1, counts, strides});
}

static Group *end_of(Grouping *g, const GraphLoop *scope)
{
    return scope ? loop_group(g, scope)->end : g->end;
}

/* Makes a group run although nothing reads what it stores. */
static void keep(Grouping *g, Group *group, Use *source)
{
    Value *effect = CLONE(g->job, &((Value){.scope = group->scope}), 1);
    add_use(g, effect, end_of(g, group->scope), NULL);
    store(g, effect, group, source, NULL);
}

/* First asked for once all users of the loop's results have their groups. */
static Group *loop_group(Grouping *g, const GraphLoop *loop)
{
    Group **known = (Group **)map_pointer_slot(g->job, &g->loops, loop);
    if (*known) return *known;
    int depth = 1;
    EACH(state, loop->states) depth = MAX(depth, deepest_reader(value_of(g, state->final)) + 1);
    Group *group = *known = new_group(g, GROUP_LOOP, loop->scope, depth);
    group->loop = loop;
    group->end = new_group(g, GROUP_END, loop, 0);
    group->counter.count = loop->count;
    keep(g, group, NULL);
    if (loop->limit) {
        Slot limit = {group->counter.limit = temporary_buffer(g->job, TYPE_I64, 1), .promised = true};
        deliver(g, group, loop->limit, loop->limit->shape, CLONE(g->job, &limit, 1));
    }
    EACH(state, loop->states) {
        Value *final = value_of(g, state->final), *carried = value_of(g, state->carried);
        if (g->checks_only || shape_cells(final->shape) == 0) continue;
        store(g, final, group, NULL, NULL);
        if (!is_overwritten(g, loop, state)) inherit(g, final, group, state->initial);
        carried->wish = CLONE(g->job, &((Slot){.promised = true}), 1);
        deliver(g, group->end, state->next, carried->shape, carried->wish);
    }
    return group;
}

/* Views and checks */

static int64_t cells_along(Shape shape, uint64_t axes)
{
    int64_t cells = 1;
    for (int axis = 0; axis < shape.rank; axis++)
        if (has_axis(axes, axis)) cells *= shape.extents[axis];
    return cells;
}

/* An update of the view's operand that the view should be copied out ahead of, or NULL. That is cheaper
 * than keeping the whole of the old array. */
static const Value *threat_to(const Grouping *g, const Value *view)
{
    const Value *operand = value_of(g, view->node->args[0]), *update = operand->overwriter;
    bool small = cells_along(view->shape, node_varying_axes(view->node)) < shape_cells(operand->shape);
    return update && small && update->scope == view->scope ? update : NULL;
}

static bool comes_too_late(const Use *use, const Site *inner, const Value *update)
{
    if (use->reader == update->group) return !site_may_overwrite(update->site, inner);
    return use->reader->depth < update->group->depth;
}

static void place_view(Grouping *g, Value *value)
{
    const Node *node = value->node;
    const Value *update = threat_to(g, value);
    bool gathers = window_is_scattered(node->window, node->shape), stored = false, whole = false;
    EACH(at, value->uses) {
        Use *use = *at;
        const Site *inner =
            use->site && !gathers ? site_through(g->job, use->site, node->shape, node->window) : NULL;
        if (inner && !(update && comes_too_late(use, inner, update)))
            compute_at(g, use, inner);
        else
            stored = true;
        whole |= !use->site;
    }
    if (!stored) return;
    int depth = MAX(deepest_reader(value), update ? update->group->depth : 0) + 1;
    if (!whole) value->axes = node_varying_axes(node);
    Group *group = new_nest(g, value->scope, depth, site_open(g->job, node->shape, value->axes));
    Use *source = own_use(g, value, group);
    compute_at(g, source, site_through(g->job, group->points, node->shape, node->window));
    store(g, value, group, source, group->points);
}

static void place_check(Grouping *g, Value *value)
{
    /* Early checks are made in a program of their own, which goes first. */
    bool done = is_early_check(value) != g->checks_only || shape_cells(value->shape) == 0;
    Value *index = value_of(g, value->node->args[0]);
    index->apart |= index->after_fold;
    EACH(at, value->uses) {
        Use *use = *at;
        compute_at(g, use, use->site);
        done |= use->reader->kind == GROUP_NEST && site_cells(use->site) == shape_cells(value->shape);
    }
    if (done) return;
    Group *group = new_nest(g, value->scope, 1, site_open(g->job, value->shape, ALL_AXES));
    Use *source = own_use(g, value, group);
    compute_at(g, source, group->points);
    keep(g, group, source);
}

/* Arithmetic */

static bool has_terms(const Node *node)
{
    return node->kind == NODE_FOLD && shape_cells(node->args[0]->shape) != 0;
}

/* Whether a use can compute the value with no cell computed twice. */
static bool can_compute(Grouping *g, const Use *use, bool stored)
{
    const Value *value = use->value;
    const Site *site = use->site;
    if (!site || value->apart || use->reader->kind != GROUP_NEST) return false;
    int64_t points = site_points(site);
    if (site_cells(site) != points) return false;
    if (stored && (site->in_term || points != shape_cells(value->shape))) return false;
    if (value->ends_fold && (site->in_term || use->reader->fold)) return false;
    if (value->node->kind == NODE_POINTWISE && value->flat && !stored) return true;
    return site_aligns(g->job, site, value->shape);
}

static bool compute(Grouping *g, Use *use)
{
    const Node *node = use->value->node;
    const Site *inner = has_terms(node) ? site_of_terms(g->job, use->site, node) : use->site;
    if (!inner) return false;
    if (has_terms(node)) use->reader->fold = node;
    compute_at(g, use, inner);
    return true;
}

/* One instruction on one array that is in memory anyway, such as x - mean. */
static bool is_cheap(const Grouping *g, const Node *node)
{
    int arrays = 0;
    for (int i = 0; i < MAX_OPERANDS && node->args[i]; i++) {
        const Value *operand = value_of(g, node->args[i]);
        bool is_view = operand->node->kind == NODE_VIEW;
        if (is_view && cells_along(node->shape, node_varying_axes(operand->node)) < shape_cells(node->shape))
            continue;
        if (is_view) operand = value_of(g, operand->node->args[0]);
        if (operand->node->kind == NODE_POINTWISE && operand->users == 1) return false;
        arrays++;
    }
    return arrays == 1 &&
           (node->op == OP_ADD || node->op == OP_SUB || node->op == OP_MUL || node->op == OP_NEG);
}

static bool is_worth_recomputing(Grouping *g, const Value *value)
{
    if (value->uses.count > MAX_RECOMPUTED || value->ends_fold) return false;
    int64_t points = 0;
    EACH(use, value->uses) {
        if (!can_compute(g, *use, false)) return false;
        points += site_points((*use)->site);
    }
    return points <= shape_cells(value->shape) || is_cheap(g, value->node);
}

static void place_arithmetic(Grouping *g, Value *value)
{
    if (is_worth_recomputing(g, value)) {
        EACH(use, value->uses) compute(g, *use);
        return;
    }
    int depth = deepest_reader(value), ties = 0;
    Use *first = NULL;
    EACH(use, value->uses)
        if ((*use)->reader->depth == depth) first = *use, ties++;
    bool stored = value->uses.count > 1;
    if (ties == 1 && can_compute(g, first, stored) && compute(g, first)) {
        if (stored) store(g, value, first->reader, first, first->site);
        return;
    }
    Group *group = value->node->kind == NODE_FOLD
                       ? new_nest(g, value->scope, depth + 1, site_open(g->job, value->shape, ALL_AXES))
                       : shared_nest(g, value->scope, depth + 1, value->shape, value);
    Use *source = own_use(g, value, group);
    compute(g, source);
    store(g, value, group, source, group->points);
}

static void place(Grouping *g, Value *value)
{
    const Node *node = value->node;
    bool counts_unused = node->kind == NODE_CHECK || (node->kind == NODE_FINAL && !g->checks_only);
    if (!value->uses.count && !counts_unused) return;
    switch (node->kind) {
    case NODE_PARAMETER:
    case NODE_CONSTANT:
    case NODE_COUNTER:
    case NODE_CARRIED: break;
    case NODE_VIEW: place_view(g, value); break;
    case NODE_POINTWISE:
    case NODE_FOLD: place_arithmetic(g, value); break;
    case NODE_UPDATE: place_update(g, value); break;
    case NODE_CHECK: place_check(g, value); break;
    case NODE_FINAL: loop_group(g, node->loop); break;
    }
}

static void deliver_output(Grouping *g, const Node *node, Slot *slot)
{
    /* What will be in memory anyway, such as a stack that is reshaped, may as well be in the result. */
    if (node->kind == NODE_VIEW && slot->buffer->kind == BUFFER_RESULT && shape_cells(node->shape)) {
        const Value *operand = value_of(g, node->args[0]);
        bool stored =
            is_made(operand) && operand->node->kind != NODE_POINTWISE && operand->node->kind != NODE_FOLD;
        Slot *beneath = stored && !operand->wish ? slot_beneath(g->job, node, slot) : NULL;
        if (beneath) {
            node = node->args[0];
            slot = beneath;
        }
    }
    deliver(g, g->end, node, node->shape, slot);
}

void form_groups(Grouping *g)
{
    const Graph *graph = g->graph;
    g->end = new_group(g, GROUP_END, NULL, 0);
    EACH(node, graph->nodes)
        if ((*node)->kind == NODE_PARAMETER) value_of(g, *node)->wish = &g->arguments[(*node)->argument];
    for (int i = 0; i < graph->outputs.count && !g->checks_only; i++) {
        const Node *output = graph->outputs.at[i];
        if (output) deliver_output(g, output, &g->arguments[i]);
    }
    for (int id = graph->nodes.count - 1; id >= 0; id--) place(g, &g->values[id]);
}
