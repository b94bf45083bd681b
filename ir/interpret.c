/* Evaluates nodes in order, a loop's body once for each pass. A value is a strided array in counted
 * storage, so a broadcast costs nothing. Storage is freed after its last use, which is why it comes
 * from the heap and not the arena, and an update whose base has no other use changes it in place. */
#include "ir/interpret.h"

#include "ir/cell.h"
#include "ir/evaluate.h"

#include <stdlib.h>

typedef struct {
    int64_t users;
    Bits cells[];
} Storage;

typedef struct {
    Array array;
    Storage *storage; /* NULL if the cells are an argument's or a constant's */
} Value;

typedef struct Slot Slot;
typedef LIST(Slot *) Slots;

/* What the interpreter knows of a node. A loop as a whole goes by the slot of its first FINAL. */
struct Slot {
    const Node *node;
    Value *value;
    Slot *last_user;  /* in its own scope, where an inner loop is one user; NULL if it outlives them all */
    bool used_inside; /* in the body of last_user's loop, not just to start it */
    Slots dying;      /* those whose last user this is */
    Slots body, finals;
};

typedef struct {
    Job *job;
    const Graph *graph;
    void *const *arguments;
    Nodes roots;
    Map slots; /* by node, and by loop */
    Slots top;
    LIST(Value *) values, spare;
    Formula formulas[OP_COUNT][TYPE_COUNT][TYPE_COUNT];
    LIST(const Array *) indices;
    bool bad_index;
} Machine;

static Slot *slot_of(const Machine *m, const void *node_or_loop)
{
    return map_find_pointer(&m->slots, node_or_loop);
}

static Value *value_of(const Machine *m, const Node *node)
{
    return slot_of(m, node)->value;
}

static Value *new_value(Machine *m, Value model)
{
    if (!m->spare.count) {
        Value *fresh = NEW(m->job, Value);
        PUSH(m->job, m->values, fresh);
        PUSH(m->job, m->spare, fresh);
    }
    Value *value = m->spare.at[--m->spare.count];
    *value = model;
    if (value->storage) value->storage->users++;
    return value;
}

static void release(Value *value)
{
    if (value->storage && --value->storage->users == 0) free(value->storage);
    value->storage = NULL;
}

static void drop(Machine *m, Value **value)
{
    if (!*value) return;
    release(*value);
    PUSH(m->job, m->spare, *value);
    *value = NULL;
}

static Value *borrowed(Machine *m, const void *cells, Shape shape)
{
    return new_value(m, (Value){array_of(cells, shape, NULL)});
}

/* Row-major and unwritten. Axes of one cell get no stride, so it also serves as a broadcast. */
static Value *new_array(Machine *m, Type type, Shape shape)
{
    Value *value = borrowed(m, NULL, shape);
    for (int axis = 0; axis < shape.rank; axis++)
        if (shape.extents[axis] == 1) value->array.strides[axis] = 0;
    size_t bytes = (size_t)array_bytes(type, shape);
    value->storage = malloc(sizeof(Storage) + bytes);
    if (!value->storage) fail(m->job, NOWHERE, "out of memory for an array of %zu bytes", bytes);
    value->storage->users = 1;
    value->array.cells = value->storage->cells;
    return value;
}

static Value *copy_of(Machine *m, const Node *node)
{
    Value *copy = new_array(m, node->type, node->shape);
    evaluate_copy(node->type, node->shape, &value_of(m, node)->array, &copy->array);
    return copy;
}

static bool is_row_major(const Array *array, Shape shape)
{
    return window_is_whole((Window){0, array->strides}, shape);
}

/* The node's shape, with one cell along each axis on which nothing that it reads varies. */
static Shape varying_shape(const Machine *m, const Node *node, int64_t *extents)
{
    for (int axis = 0; axis < node->shape.rank; axis++) {
        bool varies = node->kind == NODE_VIEW && node->window.strides[axis];
        for (int i = 0; node->kind != NODE_VIEW && i < MAX_OPERANDS && node->args[i]; i++)
            varies |= value_of(m, node->args[i])->array.strides[axis] != 0;
        EACH(lookup, node->window.lookups) varies |= value_of(m, lookup->index)->array.strides[axis] != 0;
        extents[axis] = varies ? node->shape.extents[axis] : MIN(node->shape.extents[axis], 1);
    }
    return (Shape){node->shape.rank, extents};
}

static Selection selection_of(Machine *m, const Node *node, const Value *row_major)
{
    m->indices.count = 0;
    EACH(lookup, node->window.lookups) PUSH(m->job, m->indices, &value_of(m, lookup->index)->array);
    return (Selection){row_major->array, &node->window, m->indices.at};
}

static Value *run_view(Machine *m, const Node *node)
{
    const Node *operand = node->args[0];
    int64_t extents[MAX_AXES];
    Shape shape = varying_shape(m, node, extents);
    Slot *source = slot_of(m, operand);
    Value view = *source->value;
    Position position = {node->window.offset, shape.rank, extents, view.array.strides};
    memcpy(position.strides, node->window.strides, (size_t)shape.rank * sizeof(int64_t));
    if (!node->window.lookups.count &&
        position_in_layout(&position, operand->shape, source->value->array.strides)) {
        view.array.offset += position.offset;
        if (!view.storage || shape_cells(shape) >= shape_cells(operand->shape)) return new_value(m, view);
        /* A part is copied, or it would keep the whole from being updated in place. */
        Value *part = new_array(m, node->type, shape);
        evaluate_copy(node->type, shape, &view.array, &part->array);
        return part;
    }
    if (!is_row_major(&source->value->array, operand->shape)) {
        Value *copy = copy_of(m, operand);
        drop(m, &source->value);
        source->value = copy;
    }
    Value *result = new_array(m, node->type, shape);
    Selection from = selection_of(m, node, source->value);
    evaluate_gather(node->type, shape, &from, &result->array);
    return result;
}

static Value *run_pointwise(Machine *m, const Node *node)
{
    const Array *operands[MAX_OPERANDS] = {0};
    for (int i = 0; i < op_operands(node->op); i++) operands[i] = &value_of(m, node->args[i])->array;
    Type type = node->args[op_operands(node->op) - 1]->type;
    Formula *formula = &m->formulas[node->op][type][node->type];
    if (!formula->count) *formula = formula_of(m->job, node->op, type, node->type);
    int64_t extents[MAX_AXES];
    Shape shape = varying_shape(m, node, extents);
    Value *result = new_array(m, node->type, shape);
    evaluate_formula(*formula, shape, operands, &result->array);
    return result;
}

static Value *run_fold(Machine *m, const Node *node)
{
    Value *result = new_array(m, node->type, node->shape);
    Value *totals = new_array(m, TYPE_I64, (Shape){2, (int64_t[]){node->fold.lanes, ROW_CELLS}});
    const Value *a = value_of(m, node->args[0]), *b = node->args[1] ? value_of(m, node->args[1]) : a;
    evaluate_fold(node, &a->array, &b->array, totals->storage->cells, &result->array);
    drop(m, &totals);
    return result;
}

static Value *run_update(Machine *m, const Slot *slot)
{
    const Node *node = slot->node;
    const Slot *base = slot_of(m, node->args[0]);
    const Value *old = base->value;
    bool in_place = base->last_user == slot && old->storage && old->storage->users == 1 &&
                    node->args[1] != node->args[0] && is_row_major(&old->array, node->shape);
    EACH(lookup, node->window.lookups) in_place &= lookup->index != node->args[0];
    Value *result = in_place ? new_value(m, *old) : copy_of(m, base->node);
    Selection to = selection_of(m, node, result);
    evaluate_scatter(node->type, node->args[1]->shape, &value_of(m, node->args[1])->array, &to, node->added);
    return result;
}

static Value *run_check(Machine *m, const Node *node)
{
    int64_t extents[MAX_AXES];
    Shape shape = varying_shape(m, node, extents);
    Value *result = new_array(m, TYPE_I64, shape);
    m->bad_index |= !evaluate_check(node, shape, &value_of(m, node->args[0])->array, &result->array);
    return result;
}

static Value *run_parameter(Machine *m, const Node *node)
{
    if (!m->arguments) fail_internal(m->job, "a constant depends on a parameter");
    const int64_t *strides = m->graph->signature.arguments.at[node->argument].strides;
    return new_value(m, (Value){array_of(m->arguments[node->argument], node->shape, strides)});
}

static void run_slots(Machine *m, Slots slots);

static const LoopState *state_of(const Slot *final)
{
    return &final->node->loop->states.at[final->node->slot];
}

/* Between passes, the FINAL nodes hold the state. */
static void run_loop(Machine *m, const Slot *slot)
{
    const GraphLoop *loop = slot->node->loop;
    int64_t count = loop->count;
    if (loop->limit) {
        const Array *limit = &value_of(m, loop->limit)->array;
        count = (int64_t)cell_load(TYPE_I64, limit->cells, limit->offset);
    }
    EACH(final, slot->finals) (*final)->value = new_value(m, *value_of(m, state_of(*final)->initial));
    EACH(dying, slot->dying)
        if (!(*dying)->used_inside) drop(m, &(*dying)->value);
    for (int64_t pass = 0; pass < count && !m->bad_index; pass++) {
        Value *counter = slot_of(m, loop->counter)->value = new_array(m, TYPE_I64, (Shape){0});
        counter->storage->cells[0] = (Bits)pass;
        EACH(final, slot->finals) {
            slot_of(m, state_of(*final)->carried)->value = (*final)->value;
            (*final)->value = NULL;
        }
        run_slots(m, slot->body);
        if (m->bad_index) return;
        EACH(final, slot->finals) (*final)->value = new_value(m, *value_of(m, state_of(*final)->next));
        EACH(inner, slot->body) drop(m, &(*inner)->value);
    }
}

static void run_slots(Machine *m, Slots slots)
{
    for (int i = 0; i < slots.count && !m->bad_index; i++) {
        Slot *slot = slots.at[i];
        const Node *node = slot->node;
        switch (node->kind) {
        case NODE_PARAMETER: slot->value = run_parameter(m, node); break;
        case NODE_CONSTANT: slot->value = borrowed(m, node->data, node->shape); break;
        case NODE_VIEW: slot->value = run_view(m, node); break;
        case NODE_POINTWISE: slot->value = run_pointwise(m, node); break;
        case NODE_FOLD: slot->value = run_fold(m, node); break;
        case NODE_UPDATE: slot->value = run_update(m, slot); break;
        case NODE_CHECK: slot->value = run_check(m, node); break;
        case NODE_COUNTER:
        case NODE_CARRIED: break;
        case NODE_FINAL:
            if (slot->finals.count) run_loop(m, slot);
            break;
        }
        EACH(dying, slot->dying) drop(m, &(*dying)->value);
    }
}

static void note_use(Machine *m, const Node *operand, Slot *user, bool inside)
{
    for (; user->node->scope != operand->scope; inside = true) user = slot_of(m, user->node->scope);
    Slot *slot = slot_of(m, operand);
    if (slot->last_user && slot->last_user->node->id > user->node->id) return;
    slot->used_inside = inside || (slot->last_user == user && slot->used_inside);
    slot->last_user = user;
}

static void add_slot(Machine *m, const Node *node)
{
    void **known = map_pointer_slot(m->job, &m->slots, node);
    if (!*known) *known = CLONE(m->job, &(Slot){node}, 1);
}

static void find_last_users(Machine *m, Nodes nodes)
{
    Nodes operands = {0}, lasting = {0};
    EACH(item, nodes) {
        const Node *node = *item;
        if (node->kind == NODE_FINAL) {
            const LoopState *state = &node->loop->states.at[node->slot];
            note_use(m, state->initial, slot_of(m, node->loop), false);
            if (node->loop->limit) note_use(m, node->loop->limit, slot_of(m, node->loop), false);
            if (state->next->scope == node->loop)
                PUSH(m->job, lasting, state->next);
            else
                note_use(m, state->next, slot_of(m, node->loop), true);
        }
        operands.count = 0;
        if (!node->loop) node_operands(m->job, node, &operands);
        EACH(operand, operands) note_use(m, *operand, slot_of(m, node), false);
    }
    EACH(node, lasting) slot_of(m, *node)->last_user = NULL;
    EACH(root, m->roots)
        if (*root) slot_of(m, *root)->last_user = NULL;
}

/* Evaluates `nodes`, which hold all that they need, and keeps the values of the roots. */
static void run(Machine *m, Nodes nodes)
{
    EACH(node, nodes) {
        add_slot(m, *node);
        if ((*node)->kind != NODE_FINAL) continue;
        Slot **loop = (Slot **)map_pointer_slot(m->job, &m->slots, (*node)->loop);
        if (!*loop) *loop = slot_of(m, *node);
        PUSH(m->job, (*loop)->finals, slot_of(m, *node));
    }
    find_last_users(m, nodes);
    EACH(node, nodes) {
        Slot *slot = slot_of(m, *node);
        Slots *order = (*node)->scope ? &slot_of(m, (*node)->scope)->body : &m->top;
        PUSH(m->job, *order, slot);
        if (slot->last_user) PUSH(m->job, slot->last_user->dying, slot);
    }
    run_slots(m, m->top);
}

/* Copies the roots to `targets`, from storage that none of those can be. */
static void write_roots(Machine *m, const Array *targets)
{
    for (int i = 0; i < m->roots.count; i++) {
        const Node *root = m->roots.at[i];
        if (root && m->arguments && !value_of(m, root)->storage) slot_of(m, root)->value = copy_of(m, root);
    }
    for (int i = 0; i < m->roots.count; i++) {
        const Node *root = m->roots.at[i];
        if (root) evaluate_copy(root->type, root->shape, &value_of(m, root)->array, &targets[i]);
    }
}

typedef struct {
    Machine *machine;
    const Array *targets;
} Request;

static void serve(Job *job, void *data)
{
    const Request *request = data;
    Machine *m = request->machine;
    run(m, m->arguments ? graph_live_nodes(m->graph) : nodes_needed(job, m->roots));
    if (!m->bad_index) write_roots(m, request->targets);
}

static bool evaluate(Job *job, const Graph *graph, void *const *arguments, Nodes roots, const Array *targets)
{
    Mark mark = job_mark(job);
    Machine m = {job, graph, arguments, roots};
    bool finished = attempt(job, serve, &(Request){&m, targets});
    EACH(value, m.values) release(*value);
    job_release(job, mark);
    if (!finished) fail_again(job);
    return !m.bad_index;
}

bool interpret(Job *job, const Graph *graph, void *const *arguments)
{
    if (!graph->outputs.count) return true;
    Array *targets = NEW_ARRAY(job, Array, graph->outputs.count);
    for (int i = 0; i < graph->outputs.count; i++) {
        const Argument *argument = &graph->signature.arguments.at[i];
        targets[i] = array_of(arguments[i], argument->shape, argument->strides);
    }
    return evaluate(job, graph, arguments, graph->outputs, targets);
}

const void **interpret_constants(Job *job, const Graph *graph, Nodes nodes)
{
    const void **cells = NEW_ARRAY(job, const void *, nodes.count);
    Array *targets = NEW_ARRAY(job, Array, nodes.count);
    for (int i = 0; i < nodes.count; i++) {
        const Node *node = nodes.at[i];
        cells[i] = allocate(job, (size_t)shape_cells(node->shape), (size_t)type_size(node->type));
        targets[i] = array_of(cells[i], node->shape, NULL);
    }
    if (!evaluate(job, graph, NULL, nodes, targets))
        fail(job, nodes.at[0]->place, "a constant index is out of range");
    return cells;
}

const void *interpret_constant(Job *job, const Graph *graph, const Node *node)
{
    if (node->kind == NODE_CONSTANT) return node->data;
    return interpret_constants(job, graph, (Nodes){(Node *[]){(Node *)node}, 1})[0];
}
