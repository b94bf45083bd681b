/* Puts groups in order, depth first, and finds memory for what they store.
 *
 * A wish is only a wish: a value takes a slot if the tenant has no readers left, or only ones in the same
 * nest that it cannot disturb. Otherwise it takes a temporary, and is copied when the slot is due. To make
 * that rare, the tenant's readers are asked to go first wherever their depth shows that they can. */
#include "gen/nests/nests.h"

#include "gen/nests/group.h"

#include <stdlib.h>

typedef struct {
    Job *job;
    Grouping *g;
    Steps *steps;
} Orderer;

static void run_to(Orderer *o, Group *end);

static void add_nest(Orderer *o, Nest *nest)
{
    PUSH(o->job, *o->steps, (Step){STEP_NEST, nest});
}

static Slot *new_temporary(Job *job, const Value *value, uint64_t axes)
{
    int64_t cells = 1, *strides = NEW_ARRAY(job, int64_t, value->shape.rank);
    for (int axis = value->shape.rank - 1; axis >= 0; axis--) {
        if (!has_axis(axes, axis)) continue;
        strides[axis] = cells;
        cells *= value->shape.extents[axis];
    }
    return CLONE(job, &((Slot){temporary_buffer(job, value->node->type, cells), 0, strides}), 1);
}

static void move_in(Value *value, Slot *slot)
{
    value->slot = slot;
    slot->tenant = value;
}

static bool reaches(Orderer *o, const Site *site, const Value *value, const Slot *slot)
{
    Position position;
    return !site || locate(o->job, site, value->shape, slot, &position);
}

/* The value is complete. Gives it a row-major copy if some reader cannot follow its layout. */
static void publish(Orderer *o, Value *value)
{
    EACH(use, value->uses) {
        if ((*use)->inner || (*use)->value != value || reaches(o, (*use)->site, value, value->slot)) continue;
        value->dense = new_temporary(o->job, value, ALL_AXES);
        add_nest(o, express_copy(o->job, value, value->slot, value->dense));
        return;
    }
}

static bool may_take(Orderer *o, const Value *value, const Slot *slot)
{
    const Value *tenant = slot->tenant;
    if (buffer_is_read_only(slot->buffer) || !reaches(o, value->site, value, slot)) return false;
    if (!tenant) return true;
    if (tenant->pinned || (tenant->group && !tenant->group->done)) return false;
    EACH(at, tenant->uses) {
        const Use *use = *at;
        if (use->inner || use->reader->done) continue;
        if (use->reader != value->group || use->value != tenant) return false;
        /* A base is copied before the nest runs, whether it is this value's or another's. */
        if (tenant != value->base && (value->base || !use->site)) return false;
        if (use->site && !(value->site && site_may_overwrite(value->site, use->site))) return false;
    }
    return true;
}

static void house(Orderer *o, Value *value);

static void lay_out_pieces(Orderer *o, const Value *assembly)
{
    const Slot *whole = assembly->slot;
    EACH(piece, assembly->group->owed) {
        Slot *slot = (*piece)->wish;
        Shape shape = (*piece)->shape;
        Position position = {slot->window.offset, shape.rank, shape.extents,
                             duplicate(o->job, slot->window.strides, (size_t)shape.rank, sizeof(int64_t))};
        if (!position_in_layout(&position, assembly->shape, whole->strides))
            fail_internal(o->job, "a piece is not a box");
        slot->buffer = whole->buffer;
        slot->offset = whole->offset + position.offset;
        slot->strides = position.strides;
    }
}

static Slot *choose_slot(Orderer *o, Value *value)
{
    Slot *wish = value->wish;
    if (wish && wish->assembly) house(o, wish->assembly);
    if (wish && may_take(o, value, wish)) return wish;
    Slot *old = value->base ? value->base->slot : NULL;
    if (old && old->tenant == value->base && !(wish && old->promised) && may_take(o, value, old)) return old;
    return new_temporary(o->job, value, value->axes);
}

static void house(Orderer *o, Value *value)
{
    if (value->slot) return;
    move_in(value, choose_slot(o, value));
    if (value->base && value->base->slot != value->slot)
        add_nest(o, express_copy(o->job, value, value->base->slot, value->slot));
    if (value->group->kind == GROUP_ASSEMBLY) lay_out_pieces(o, value);
}

static void run_loop(Orderer *o, Group *group)
{
    const GraphLoop *loop = group->loop;
    if (!loop->limit && loop->count <= 0) return;
    Step step = {STEP_LOOP, .counter = &group->counter};
    Orderer inside = {o->job, o->g, &step.body};
    EACH(state, loop->states) {
        Value *carried = value_of(o->g, state->carried);
        const Slot *outside = value_of(o->g, state->final)->slot;
        if (!outside) continue;
        *carried->wish = (Slot){outside->buffer, outside->offset, outside->strides, .promised = true};
        move_in(carried, carried->wish);
        publish(&inside, carried);
    }
    run_to(&inside, group->end);
    if (step.body.count) PUSH(o->job, *o->steps, step);
}

/* Whoever overwrites an assembly must wait for the readers of its pieces too. */
static void join_pieces(Orderer *o, Group *group)
{
    EACH(piece, group->owed) {
        (*piece)->pinned = true;
        EACH(use, (*piece)->uses)
            if (!(*use)->reader->done) PUSH(o->job, group->stores.at[0]->uses, *use);
    }
}

static void run(Orderer *o, Group *group)
{
    EACH(value, group->stores)
        if ((*value)->node) house(o, *value);
    EACH(at, group->owed) {
        const Value *value = *at;
        if (value->slot != value->wish) add_nest(o, express_copy(o->job, value, value->slot, value->wish));
    }
    if (group->kind == GROUP_NEST) add_nest(o, express_group(o->g, group));
    if (group->kind == GROUP_LOOP) run_loop(o, group);
    group->done = true;
    if (group->kind == GROUP_ASSEMBLY) join_pieces(o, group);
    EACH(value, group->stores)
        if ((*value)->node) publish(o, *value);
}

typedef struct {
    Group *group;
    enum { WAIT_FOR_OPERANDS, WAIT_FOR_READERS, READY } stage;
} Visit;

typedef LIST(Visit) Visits;

static bool overwrites_at_end(const Use *use)
{
    return use->reader->kind == GROUP_END && use->value->wish && use->value->wish->tenant;
}

static bool needs_nothing(const Use *use)
{
    return use->value->group->kind == GROUP_NEST && !use->value->group->reads.count;
}

/* The largest operand goes last, so it is made just before it is used; and overwriting goes late. So do
 * a padded array's borders, or every layer's would be filled before the first layer ran. */
static int by_turn(const void *a, const void *b)
{
    const Use *x = *(Use *const *)a, *y = *(Use *const *)b;
    if (overwrites_at_end(x) != overwrites_at_end(y)) return overwrites_at_end(x) ? 1 : -1;
    if (x->reader->kind == GROUP_ASSEMBLY && needs_nothing(x) != needs_nothing(y))
        return needs_nothing(x) ? 1 : -1;
    int64_t x_cells = shape_cells(x->value->shape), y_cells = shape_cells(y->value->shape);
    if (x_cells != y_cells) return x_cells < y_cells ? -1 : 1;
    return y->number - x->number; /* the graph's order, as uses were made backwards */
}

static void ask_operands(Job *job, Visits *stack, const Group *group)
{
    Uses reads = group->reads;
    if (reads.count) qsort((void *)reads.at, (size_t)reads.count, sizeof(Use *), by_turn);
    for (int i = reads.count - 1; i >= 0; i--) PUSH(job, *stack, (Visit){reads.at[i]->value->group});
}

static void ask_readers(Job *job, Visits *stack, const Group *writer, Value *tenant)
{
    if (!tenant || tenant->hurried || writer->kind == GROUP_ASSEMBLY) return;
    tenant->hurried = true;
    EACH(use, tenant->uses)
        if (!(*use)->inner && (*use)->reader->depth >= writer->depth)
            PUSH(job, *stack, (Visit){(*use)->reader});
}

static void run_to(Orderer *o, Group *end)
{
    Visits stack = {0};
    PUSH(o->job, stack, (Visit){end});
    while (stack.count) {
        Visit *visit = &LAST(stack);
        Group *group = visit->group;
        switch (visit->stage++) {
        case WAIT_FOR_OPERANDS:
            if (group->started)
                stack.count--;
            else
                ask_operands(o->job, &stack, group);
            group->started = true;
            break;
        case WAIT_FOR_READERS:
            EACH(value, group->stores) {
                ask_readers(o->job, &stack, group, (*value)->base);
                if ((*value)->wish) ask_readers(o->job, &stack, group, (*value)->wish->tenant);
            }
            break;
        case READY:
            stack.count--;
            run(o, group);
            break;
        }
    }
}

static Slot *constant_slot(Job *job, const Node *node)
{
    Buffer buffer = {BUFFER_CONSTANT, node->type, shape_cells(node->shape), .data = node->data};
    int64_t *strides = row_major_strides(node->shape, NEW_ARRAY(job, int64_t, node->shape.rank));
    return CLONE(job, &((Slot){CLONE(job, &buffer, 1), 0, strides}), 1);
}

/* Returns whether the graph has early checks. */
static bool append_steps(const Graph *graph, Buffers arguments, bool checks_only, Steps *steps)
{
    Job *job = graph->job;
    Grouping g = {job, graph, .arguments = NEW_ARRAY(job, Slot, arguments.count), .checks_only = checks_only};
    for (int i = 0; i < arguments.count; i++)
        g.arguments[i] = (Slot){arguments.at[i], 0, arguments.at[i]->argument->strides, .promised = true};
    survey_graph(&g);
    form_groups(&g);

    Orderer o = {job, &g, steps};
    bool early_checks = false;
    EACH(node, graph->nodes) {
        Value *value = value_of(&g, *node);
        early_checks |= is_early_check(value);
        if (value->slot || !value->uses.count) continue;
        if ((*node)->kind == NODE_CONSTANT) move_in(value, constant_slot(job, *node));
        if ((*node)->kind != NODE_PARAMETER) continue;
        move_in(value, value->wish);
        publish(&o, value);
    }
    run_to(&o, g.end);
    return early_checks;
}

Program build_nests(const Graph *graph)
{
    static const BufferKind kinds[] = {
        [ROLE_INPUT] = BUFFER_INPUT, [ROLE_MUTABLE] = BUFFER_MUTABLE, [ROLE_RESULT] = BUFFER_RESULT};
    Job *job = graph->job;
    Program program = {0};
    EACH(argument, graph->signature.arguments) {
        Buffer buffer = {kinds[argument->role], argument->type, argument_span(argument), argument};
        PUSH(job, program.arguments, CLONE(job, &buffer, 1));
    }
    Steps work = {0};
    if (append_steps(graph, program.arguments, false, &work))
        append_steps(graph, program.arguments, true, &program.steps);
    EACH(step, work) PUSH(job, program.steps, *step);
    return program;
}
