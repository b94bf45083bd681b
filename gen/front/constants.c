/* Arrays whose cells are known while generating. They stay lazy nodes until a value is really needed: by
 * `sin`, as an index to check, or when a kernel uses an array of the top level, which has its own graph. */
#include "gen/front/array.h"
#include "gen/front/library.h"
#include "gen/front/python.h"
#include "gen/passes/passes.h"
#include "ir/interpret.h"

#include <inttypes.h>
#include <math.h>

/* A constant's weight is the bytes of the largest array on the way to it. Other nodes weigh one of these. */
enum { OF_ARGUMENTS = -2, OF_A_LOOP = -1 };
/* The terms of a fold are never stored, but they take time, so they weigh a little. */
enum { TERMS_A_BYTE = 16 };

static int64_t join_weights(int64_t a, int64_t b)
{
    return a < 0 || b < 0 ? MIN(a, b) : MAX(a, b);
}

static int64_t weigh(const int64_t *weights, const Node *node)
{
    if (node->kind == NODE_PARAMETER || node->kind == NODE_FINAL) return OF_ARGUMENTS;
    if (node->kind == NODE_COUNTER) return node->loop->limit ? OF_ARGUMENTS : OF_A_LOOP;
    if (node->kind == NODE_CARRIED)
        return MIN(OF_A_LOOP, weights[node->loop->states.at[node->slot].initial->id]);
    int64_t weight =
        node->kind == NODE_VIEW || node->kind == NODE_CONSTANT ? 0 : array_bytes(node->type, node->shape);
    if (node->kind == NODE_FOLD) weight = MAX(weight, shape_cells(node->args[0]->shape) / TERMS_A_BYTE);
    for (int i = 0; i < MAX_OPERANDS && node->args[i]; i++)
        weight = join_weights(weight, weights[node->args[i]->id]);
    EACH(lookup, node->window.lookups) weight = join_weights(weight, weights[lookup->index->id]);
    return weight;
}

static int64_t weight_of(Evaluator *ev, const Node *node)
{
    Trace *trace = ev->trace;
    while (trace->weights.count <= node->id) {
        int64_t weight = weigh(trace->weights.at, trace->graph->nodes.at[trace->weights.count]);
        PUSH(ev->job, trace->weights, weight);
    }
    return trace->weights.at[node->id];
}

bool depends_on_arguments(Evaluator *ev, const Node *node)
{
    return weight_of(ev, node) == OF_ARGUMENTS;
}

/* A fold of constants may be worked out before the pass that orders folds, so a long one is ordered now. */
Node *new_fold(Evaluator *ev, FoldKind kind, int axes, Node *a, Node *b)
{
    bool is_long = shape_cells((Shape){axes, a->shape.extents + a->shape.rank - axes}) > LONGEST_CHAIN;
    bool constant = is_long && weight_of(ev, a) >= 0 && (!b || weight_of(ev, b) >= 0);
    return (constant ? fold_in_order : graph_fold)(graph_of(ev), kind, axes, a, b);
}

const void *constant_cells(Evaluator *ev, const Node *node)
{
    if (node->kind == NODE_CONSTANT) return node->data;
    int64_t weight = weight_of(ev, node);
    if (weight < 0) return NULL;
    expect_bytes(ev, MAX(weight, array_bytes(node->type, node->shape)), 1);
    const void *cells = interpret_constant(ev->job, graph_of(ev), node);
    expect_bytes(ev, 0, 1);
    return cells;
}

Node *import_constant(Evaluator *ev, Storage *storage)
{
    if (storage->trace != &ev->top_level) refuse(ev, "this array belongs to another kernel");
    Node *node = storage->node;
    bool plain_view = node_is_plain_view(node) && node->args[0]->kind == NODE_CONSTANT;
    if (node->kind != NODE_CONSTANT && !plain_view) {
        Trace *kernel = ev->trace;
        ev->trace = &ev->top_level;
        node = storage->node =
            graph_constant(graph_of(ev), node->type, node->shape, constant_cells(ev, node));
        ev->trace = kernel;
    }
    const Node *cells = plain_view ? node->args[0] : node;
    Node *copy = graph_constant(graph_of(ev), cells->type, cells->shape, cells->data);
    return plain_view ? graph_view(graph_of(ev), copy, node->shape, node->window) : copy;
}

void *allocate_cells(Evaluator *ev, Type type, Shape shape)
{
    check_shape(ev, type, shape);
    expect_bytes(ev, shape_cells(shape), type_size(type));
    return allocate(ev->job, (size_t)shape_cells(shape), (size_t)type_size(type));
}

Value number_in_cell(Type type, const void *cells, int64_t position)
{
    Bits bits = cell_load(type, cells, position);
    if (type_is_float(type)) return FLOAT_VALUE(bits_to_double(type, bits));
    return type == TYPE_BOOL ? BOOL_VALUE(bits) : INT_VALUE(bits_to_integer(type, bits));
}

Bits bits_of_number(Evaluator *ev, Type type, Value number)
{
    if (type == TYPE_BOOL) return to_bool(ev, number);
    if (type_is_float(type)) return bits_of_double(type, to_real(ev, number, "a cell"));
    if (number.kind == VALUE_FLOAT) {
        if (!(number.real >= -0x1p63 && number.real < 0x1p63))
            refuse(ev, "this float does not fit in %s", type_name(type));
        number = INT_VALUE((int64_t)number.real);
    }
    Bits bits = bits_of_integer(type, number.integer);
    if (bits_to_integer(type, bits) != number.integer)
        refuse(ev, "the integer %" PRId64 " does not fit in %s", number.integer, type_name(type));
    return bits;
}

static Value builtin_full(Evaluator *ev, Value *args)
{
    Shape shape = to_shape(ev, args[0]);
    Type type = is_given(args[2]) ? to_type(ev, args[2]) : promote(ev, &args[1], 1);
    check_shape(ev, type, shape);
    Value array = new_array(ev, graph_filled(graph_of(ev), type, shape, 0));
    assign_to_array(ev, array.array, (Value){VALUE_ELLIPSIS}, args[1], false);
    return array;
}

static Value builtin_arange(Evaluator *ev, Value *args)
{
    Value bounds[] = {is_given(args[1]) ? args[0] : INT_VALUE(0), args[is_given(args[1])],
                      is_given(args[2]) ? args[2] : INT_VALUE(1)};
    double reals[3];
    for (int i = 0; i < 3; i++)
        reals[i] = to_real(ev, bounds[i] = known_number(ev, bounds[i]), "a bound or step");
    Type type = is_given(args[3]) ? to_type(ev, args[3]) : MAX(promote(ev, bounds, 3), TYPE_I64);
    double length = ceil((reals[1] - reals[0]) / reals[2]);
    if (reals[2] == 0 || isnan(length) || type == TYPE_BOOL) refuse(ev, "there is no such range");
    int64_t count = (int64_t)fmin(fmax(length, 0), 0x1p62);
    Shape shape = {1, &count};
    void *cells = allocate_cells(ev, type, shape);

    /* As in NumPy, the first two cells are rounded to the type, and their difference is the step. */
    Bits first = count > 0 ? bits_of_number(ev, type, bounds[0]) : 0;
    Bits second = count > 1 ? bits_of_number(ev, type, binary(ev, OPERATOR_ADD, bounds[0], bounds[2])) : 0;
    double start = bits_to_double(type, first), step = bits_to_double(type, second) - start;
    for (int64_t i = 0; i < count; i++) {
        double real = type == TYPE_F32 ? (float)start + (float)i * (float)step : start + (double)i * step;
        cell_store(type, cells, i,
                   i > 1 && type_is_float(type) ? bits_of_double(type, real)
                                                : first + (Bits)i * (second - first));
    }
    return new_array(ev, graph_constant(graph_of(ev), type, shape, cells));
}

const Builtin constant_builtins[] = {
    {"full", "shape fill_value dtype=", builtin_full},
    {"arange", "start stop= step= dtype=", builtin_arange},
    {0},
};
