/* Writes a group as a nest: depth first from each store, with a stack, as chains can be long. */
#include "gen/nests/group.h"
#include "ir/cell.h"

enum { CHECKED_ONE_BY_ONE = 8 }; /* more indices than this are folded to the worst first */

typedef struct {
    Job *job;
    const Grouping *g;
    Nest *nest;
    int order[MAX_AXES];
} Writer;

static int add(Writer *w, Expr expr, int a, int b, int c)
{
    expr.args[0] = a;
    expr.args[1] = b;
    expr.args[2] = c;
    PUSH(w->job, w->nest->exprs, expr);
    return w->nest->exprs.count - 1;
}

static int add_unary(Writer *w, Expr expr, int a)
{
    return add(w, expr, a, NO_EXPR, NO_EXPR);
}

static int add_leaf(Writer *w, Expr expr)
{
    return add_unary(w, expr, NO_EXPR);
}

static int add_check(Writer *w, int index, int64_t extent)
{
    if (w->nest->exprs.at[index].type != TYPE_I64)
        index = add_unary(w, (Expr){EXPR_APPLY, TYPE_I64, .op = OP_CONVERT}, index);
    return add_unary(w, (Expr){EXPR_CHECK, TYPE_I64, .extent = extent}, index);
}

bool locate(Job *job, const Site *site, Shape shape, const Slot *slot, Position *position)
{
    *position = site_position(job, site);
    int64_t dense[MAX_AXES];
    row_major_strides(shape, dense);
    bool as_it_is = true;
    for (int axis = 0; axis < shape.rank; axis++)
        as_it_is &= shape.extents[axis] == 1 || slot->strides[axis] == dense[axis];
    if (!as_it_is && !position_in_layout(position, shape, slot->strides)) return false;
    position->offset += slot->offset;
    return true;
}

static Shift shift_of(Writer *w, const SiteLookup *lookup, int64_t stride)
{
    int index = find_use(w->g, lookup->lookup.index, lookup->at)->expr;
    const Expr *expr = &w->nest->exprs.at[index];
    if (expr->kind == EXPR_COUNTER) return (Shift){expr->counter, NO_EXPR, stride};
    if (expr->kind != EXPR_CHECK) /* it has been through memory */
        index = add_check(w, index, lookup_extent(lookup->lookup));
    return (Shift){NULL, index, stride};
}

static Access *access_to(Writer *w, const Value *value, const Site *site)
{
    const Slot *slot = value->slot;
    Position position;
    if (!locate(w->job, site, value->shape, slot, &position)) {
        slot = value->dense;
        locate(w->job, site, value->shape, slot, &position);
    }
    Access *access = NEW(w->job, Access);
    *access = (Access){slot->buffer, position.offset};
    int rank = w->nest->rank;
    for (int axis = 0; axis < rank; axis++) access->strides[axis] = position.strides[w->order[axis]];
    for (int i = 0; i < site->lookups.count; i++) {
        Shift shift = shift_of(w, &site->lookups.at[i], position.strides[rank + i]);
        /* A check stays even if it can only be 0, to say that the points may share a cell. */
        if (shift.stride || !shift.counter) PUSH(w->job, access->shifts, shift);
    }
    return access;
}

static int load(Writer *w, const Use *use)
{
    const Node *node = use->value->node;
    if (node->kind == NODE_COUNTER) {
        const Group *loop = map_find_pointer(&w->g->loops, node->loop);
        return add_leaf(w, (Expr){EXPR_COUNTER, TYPE_I64, .counter = &loop->counter});
    }
    if (node->kind == NODE_CONSTANT && site_cells(use->site) == 1 && !use->site->lookups.count) {
        Bits bits = cell_load(node->type, node->data, use->site->offset);
        return add_leaf(w, (Expr){EXPR_CONSTANT, node->type, .bits = bits});
    }
    return add_leaf(w, (Expr){EXPR_LOAD, node->type, .access = access_to(w, use->value, use->site)});
}

static int compute(Writer *w, const Use *use)
{
    const Node *node = use->value->node;
    if (shape_cells(node->args[0]->shape) == 0) { /* a fold of nothing, or a lookup that must fail */
        bool one = node->kind == NODE_FOLD && node->fold.kind == FOLD_PRODUCT;
        return add_leaf(w, (Expr){EXPR_CONSTANT, node->type, .bits = bits_of_integer(node->type, one)});
    }
    int args[MAX_OPERANDS];
    for (int i = 0; i < MAX_OPERANDS; i++)
        args[i] = node->args[i] ? find_use(w->g, node->args[i], use->inner)->expr : NO_EXPR;
    if (node->kind == NODE_VIEW) return args[0];
    if (node->kind == NODE_CHECK) return add_check(w, args[0], node->extent);
    ExprKind kind = node->kind == NODE_FOLD ? EXPR_FOLD : EXPR_APPLY;
    return add(w, (Expr){kind, node->type, .op = node->op}, args[0], args[1], args[2]);
}

static void push_unwritten(Writer *w, Uses *stack, const Node *node, const Site *site)
{
    Use *use = node ? find_use(w->g, node, site) : NULL;
    if (use && use->expr == NO_EXPR) PUSH(w->job, *stack, use);
}

static void push_indices(Writer *w, Uses *stack, const Site *site)
{
    EACH(lookup, site->lookups) push_unwritten(w, stack, lookup->lookup.index, lookup->at);
}

static void write_all(Writer *w, Uses *stack)
{
    while (stack->count) {
        Use *use = LAST(*stack);
        int waiting = stack->count;
        if (use->expr == NO_EXPR && use->inner) {
            const Node *node = use->value->node;
            for (int i = MAX_OPERANDS - 1; i >= 0; i--) push_unwritten(w, stack, node->args[i], use->inner);
            EACH(lookup, node->window.lookups) push_unwritten(w, stack, lookup->index, use->site);
        }
        if (use->expr == NO_EXPR) push_indices(w, stack, use->site);
        if (stack->count > waiting) continue;
        if (use->expr == NO_EXPR) use->expr = use->inner ? compute(w, use) : load(w, use);
        stack->count--;
    }
}

/* The store is returned, not added: loads come first. */
static Expr store_of(Writer *w, const Value *value)
{
    Type type = value->node->type;
    int stored = value->source->expr;
    if (value->added) {
        int old = add_leaf(w, (Expr){EXPR_LOAD, type, .access = access_to(w, value, value->site)});
        stored =
            add(w, (Expr){EXPR_APPLY, type, .op = type == TYPE_BOOL ? OP_OR : OP_ADD}, old, stored, NO_EXPR);
    }
    return (Expr){EXPR_STORE, type, {stored}, .access = access_to(w, value, value->site)};
}

/* The nest ends in a check that nothing uses. An index i is good if both i and ~i are below the extent,
 * so one check of their maximum does for all, and that can be found with vectors. */
static void check_only_the_worst(Writer *w, const Use *use)
{
    Nest *nest = w->nest;
    const Node *check = use->value->node;
    int index = find_use(w->g, check->args[0], use->inner)->expr;
    nest->exprs.count--;
    Type type = nest->exprs.at[index].type;
    if (type == TYPE_I32 || type == TYPE_I64) {
        int flipped = add_unary(w, (Expr){EXPR_APPLY, type, .op = OP_NOT}, index);
        index = add(w, (Expr){EXPR_APPLY, type, .op = OP_GREATER_OF}, index, flipped, NO_EXPR);
    }
    nest->kept = 0;
    nest->fold = (Fold){FOLD_MAX, .lanes = 1};
    add_check(w, add_unary(w, (Expr){EXPR_FOLD, type}, index), check->extent);
    nest_prune(w->job, nest);
}

Nest *express_group(const Grouping *g, const Group *group)
{
    const Space *space = group->points->space;
    Writer w = {g->job, g, NEW(g->job, Nest)};
    Nest *nest = w.nest;
    space_order(space, w.order);
    nest->rank = space->axes.count;
    for (int axis = 0; axis < nest->rank; axis++) {
        nest->extents[axis] = space->axes.at[w.order[axis]].extent;
        nest->kept += !space->axes.at[w.order[axis]].folded;
    }
    nest->fold = group->fold ? group->fold->fold : (Fold){.lanes = 1};
    nest->place = (group->fold ? group->fold : group->stores.at[0]->source->value->node)->place;

    Uses stack = {0};
    LIST(Expr) stores = {0};
    EACH(at, group->stores) {
        const Value *value = *at;
        PUSH(w.job, stack, value->source);
        if (value->site) push_indices(&w, &stack, value->site);
        write_all(&w, &stack);
        if (value->site) PUSH(w.job, stores, store_of(&w, value));
    }
    EACH(store, stores) add_unary(&w, *store, store->args[0]);
    if (!stores.count && !group->fold && site_points(group->points) > CHECKED_ONE_BY_ONE)
        check_only_the_worst(&w, group->stores.at[0]->source);
    nest_normalize(nest);
    return nest;
}

static Access *whole_access(Job *job, Shape shape, const Slot *slot)
{
    Access *access = NEW(job, Access);
    *access = (Access){slot->buffer, slot->offset};
    for (int axis = 0; axis < shape.rank; axis++) access->strides[axis] = slot->strides[axis];
    return access;
}

Nest *express_copy(Job *job, const Value *value, const Slot *from, const Slot *to)
{
    Shape shape = value->shape;
    Type type = value->node->type;
    Writer w = {job, NULL, NEW(job, Nest)};
    *w.nest = (Nest){shape.rank, shape.rank, .fold.lanes = 1, .place = value->node->place};
    for (int axis = 0; axis < shape.rank; axis++) w.nest->extents[axis] = shape.extents[axis];
    int cell = add_leaf(&w, (Expr){EXPR_LOAD, type, .access = whole_access(job, shape, from)});
    add_unary(&w, (Expr){EXPR_STORE, type, .access = whole_access(job, shape, to)}, cell);
    nest_normalize(w.nest);
    return w.nest;
}
