/* Pointwise operations, with broadcasting. */
#include "gen/front/array.h"
#include "gen/front/library.h"
#include "gen/front/python.h"

#include <math.h>
#include <string.h>

Node *apply(Evaluator *ev, Op op, Node *a, Node *b)
{
    return graph_pointwise(graph_of(ev), op, op_compares(op) ? TYPE_BOOL : a->type, a, b, NULL);
}

Node *filled_like(Evaluator *ev, const Node *model, int64_t value)
{
    return graph_filled(graph_of(ev), model->type, model->shape, bits_of_integer(model->type, value));
}

bool broadcast_into(int64_t *extents, int *rank, Shape other)
{
    int added = MAX(other.rank - *rank, 0);
    memmove(extents + added, extents, (size_t)*rank * sizeof *extents);
    for (int axis = 0; axis < added; axis++) extents[axis] = 1;
    *rank += added;
    for (int axis = 0; axis < other.rank; axis++) {
        int64_t *extent = &extents[axis + *rank - other.rank];
        if (*extent == 1) *extent = other.extents[axis];
        if (other.extents[axis] != 1 && other.extents[axis] != *extent) return false;
    }
    return true;
}

static void broadcast_together(Evaluator *ev, Node **nodes, int count)
{
    int64_t extents[MAX_RANK];
    Shape shape = {0, extents};
    for (int i = 0; i < count; i++) {
        if (broadcast_into(extents, &shape.rank, nodes[i]->shape)) continue;
        Text shapes = {ev->job};
        for (int j = 0; j < count; j++)
            put(&shapes, "%s%s",
                !j              ? ""
                : j < count - 1 ? ", "
                                : " and ",
                describe_shape(ev, nodes[j]->shape));
        refuse(ev, "the shapes %s cannot be broadcast together", shapes.bytes);
    }
    check_shape(ev, TYPE_BOOL, shape);
    for (int i = 0; i < count; i++) nodes[i] = graph_broadcast(graph_of(ev), nodes[i], shape);
}

static Value combine(Evaluator *ev, Op op, const Value *operands, Type type)
{
    Node *nodes[2] = {to_node(ev, operands[0], type)};
    nodes[1] = to_node(ev, operands[1], type);
    broadcast_together(ev, nodes, 2);
    if (type == TYPE_BOOL && op == OP_SUB) refuse(ev, "bools cannot be subtracted: use ^");
    if (type == TYPE_BOOL && (op == OP_ADD || op == OP_MAXIMUM)) op = OP_OR;
    if (type == TYPE_BOOL && (op == OP_MUL || op == OP_MINIMUM)) op = OP_AND;
    return new_result(ev, apply(ev, op, nodes[0], nodes[1]), operands, 2);
}

/* The type in which NumPy takes a square root or the like. */
static Type float_type(Evaluator *ev, Type type)
{
    if (type <= TYPE_U8)
        refuse(ev, "NumPy would give f16 for %s, which kiln lacks: use astype", type_name(type));
    return type == TYPE_F32 ? type : TYPE_F64;
}

static Node *integer_power(Evaluator *ev, Node *base, uint64_t exponent)
{
    if (!exponent) return filled_like(ev, base, 1);
    Node *power = NULL;
    for (; exponent; exponent /= 2) {
        if (exponent % 2) power = power ? apply(ev, OP_MUL, power, base) : base;
        if (exponent > 1) base = apply(ev, OP_MUL, base, base);
    }
    return power;
}

typedef enum { OF_SIN, OF_COS, OF_POWER } ConstantFunction;

/* Functions that no kernel can run, of constants, by the host's libm. */
static Value of_constants(Evaluator *ev, ConstantFunction function, const Value *operands, Type type)
{
    int count = function == OF_POWER ? 2 : 1;
    Node *nodes[2];
    const void *cells[2];
    for (int i = 0; i < count; i++) nodes[i] = to_node(ev, operands[i], type);
    broadcast_together(ev, nodes, count);
    for (int i = 0; i < count; i++)
        if (!(cells[i] = constant_cells(ev, nodes[i])))
            refuse(
                ev, "%s",
                function == OF_POWER
                    ? "an exponent must be a constant integer, 0.5 or -0.5, unless the base is constant too"
                    : "the argument must be constant");
    Shape shape = nodes[0]->shape;
    void *results = allocate_cells(ev, type, shape);
    for (int64_t at = 0, total = shape_cells(shape); at < total; at++) {
        Value x = number_in_cell(type, cells[0], at), y = number_in_cell(type, cells[count - 1], at);
        if (type_is_float(type)) {
            double result = function == OF_SIN   ? sin(x.real)
                            : function == OF_COS ? cos(x.real)
                                                 : pow(x.real, y.real);
            cell_store(type, results, at, bits_of_double(type, result));
            continue;
        }
        if (y.integer < 0) refuse(ev, "integers cannot be raised to a negative power");
        uint64_t power = 1;
        for (uint64_t base = (uint64_t)x.integer; y.integer; y.integer /= 2, base *= base)
            power *= y.integer % 2 ? base : 1;
        cell_store(type, results, at, power);
    }
    return new_result(ev, graph_constant(graph_of(ev), type, shape, results), operands, count);
}

static Value power_of(Evaluator *ev, const Value *operands, Type type)
{
    if (type == TYPE_BOOL || (operands[0].kind == VALUE_ARRAY && array_type(operands[0].array) == TYPE_BOOL))
        refuse(ev, "bools have no powers here, since NumPy may give i8: use astype");
    Value given = known_number(ev, operands[1]);
    double exponent = is_number(given) ? to_real(ev, given, "an exponent") : NAN;
    bool root = fabs(exponent) == 0.5;
    if (!root && !(exponent == trunc(exponent) && fabs(exponent) < 0x1p53))
        return of_constants(ev, OF_POWER, operands, type);
    if (!type_is_float(type)) bits_of_number(ev, type, given);
    if (exponent < 0 && !type_is_float(type)) refuse(ev, "integers cannot be raised to a negative power");
    Node *node = to_node(ev, operands[0], type);
    node = root ? apply(ev, OP_SQRT, node, NULL) : integer_power(ev, node, (uint64_t)fabs(exponent));
    return new_result(ev, exponent < 0 ? apply(ev, OP_DIV, filled_like(ev, node, 1), node) : node, operands,
                      1);
}

Value array_binary(Evaluator *ev, Operator op, Value left, Value right)
{
    static const struct {
        Operator spelled;
        Op op;
    } meanings[] = {{OPERATOR_ADD, OP_ADD},    {OPERATOR_SUB, OP_SUB},     {OPERATOR_MUL, OP_MUL},
                    {OPERATOR_DIV, OP_DIV},    {OPERATOR_LT, OP_LT},       {OPERATOR_LE, OP_LE},
                    {OPERATOR_GT, OP_LT},      {OPERATOR_GE, OP_LE},       {OPERATOR_EQ, OP_EQ},
                    {OPERATOR_NE, OP_NE},      {OPERATOR_BIT_AND, OP_AND}, {OPERATOR_BIT_OR, OP_OR},
                    {OPERATOR_BIT_XOR, OP_XOR}};
    if (op == OPERATOR_MATMUL) return matmul(ev, left, right);
    bool swapped = op == OPERATOR_GT || op == OPERATOR_GE;
    Value operands[] = {swapped ? right : left, swapped ? left : right};
    Type type = promote(ev, operands, 2);
    if (op == OPERATOR_POW) return power_of(ev, operands, type);
    if (op == OPERATOR_DIV && !type_is_float(type)) type = TYPE_F64;
    if (is_comparison(op))
        type = number_fits(left, type) && number_fits(right, type) ? MAX(type, TYPE_U8) : TYPE_I64;
    bool bitwise = op >= OPERATOR_BIT_OR && op <= OPERATOR_BIT_AND;
    for (int i = 0; i < COUNT_OF(meanings) && !(bitwise && type_is_float(type)); i++)
        if (meanings[i].spelled == op) return combine(ev, meanings[i].op, operands, type);
    refuse_operands(ev, op, left, right);
}

Value array_unary(Evaluator *ev, Operator op, Value operand)
{
    Node *node = read_array(ev, to_array(ev, operand));
    if (op == OPERATOR_INVERT ? type_is_float(node->type) : node->type == TYPE_BOOL)
        refuse(ev, "'%s' does not work on %s", operator_spelling(op), describe(ev, operand));
    if (op != OPERATOR_ADD) node = apply(ev, op == OPERATOR_SUB ? OP_NEG : OP_NOT, node, NULL);
    return new_result(ev, node, &operand, 1);
}

static Value builtin_operator(Evaluator *ev, Value *args, int op)
{
    return array_binary(ev, (Operator)op, args[0], args[1]);
}

static Value builtin_extreme(Evaluator *ev, Value *args, int op)
{
    return combine(ev, (Op)op, args, promote(ev, args, 2));
}

static Value builtin_function(Evaluator *ev, Value *args, int op)
{
    Type type = promote(ev, args, 1);
    Node *node = to_node(ev, args[0], op == OP_ABS ? type : float_type(ev, type));
    return new_result(ev, op == OP_ABS && type <= TYPE_U8 ? node : apply(ev, (Op)op, node, NULL), args, 1);
}

static Value builtin_wave(Evaluator *ev, Value *args, int function)
{
    return of_constants(ev, (ConstantFunction)function, args, float_type(ev, promote(ev, args, 1)));
}

static Value builtin_where(Evaluator *ev, Value *args)
{
    Type type = promote(ev, args + 1, 2);
    Node *nodes[3];
    for (int i = 0; i < 3; i++) nodes[i] = to_node(ev, args[i], i ? type : TYPE_BOOL);
    broadcast_together(ev, nodes, 3);
    Node *chosen = graph_pointwise(graph_of(ev), OP_SELECT, type, nodes[0], nodes[1], nodes[2]);
    return chosen->shape.rank ? new_result(ev, chosen, args, 3) : new_array(ev, chosen);
}

static Value builtin_multiply_add(Evaluator *ev, Value *args)
{
    Type type = promote(ev, args, 3);
    Node *nodes[3];
    for (int i = 0; i < 3; i++) nodes[i] = to_node(ev, args[i], type);
    broadcast_together(ev, nodes, 3);
    return new_result(ev, graph_pointwise(graph_of(ev), OP_FMA, type, nodes[0], nodes[1], nodes[2]), args, 3);
}

typedef enum { AS_TYPE, AS_COPY, AS_ARRAY } Conversion;

static Value builtin_convert(Evaluator *ev, Value *args, int conversion)
{
    bool typed = is_given(args[1]) || conversion == AS_TYPE;
    const Array *array = typed && conversion != AS_TYPE ? to_array_of(ev, args[0], to_type(ev, args[1]))
                                                        : to_array(ev, args[0]);
    Type type = typed ? to_type(ev, args[1]) : array_type(array);
    if (conversion == AS_ARRAY && type == array_type(array) && !array->scalar)
        return (Value){VALUE_ARRAY, .array = array};
    Node *node = is_number(args[0]) ? to_node(ev, args[0], type) : convert(ev, read_array(ev, array), type);
    return array->shape.rank || (conversion == AS_TYPE && array->scalar) ? new_result(ev, node, args, 1)
                                                                         : new_array(ev, node);
}

static Value builtin_result_type(Evaluator *ev, Value *args)
{
    return type_value(promote(ev, args[0].sequence->items.at, args[0].sequence->items.count));
}

const Builtin pointwise_builtins[] = {
    {"add", "x1 x2", .run_as = builtin_operator, OPERATOR_ADD},
    {"subtract", "x1 x2", .run_as = builtin_operator, OPERATOR_SUB},
    {"multiply", "x1 x2", .run_as = builtin_operator, OPERATOR_MUL},
    {"divide", "x1 x2", .run_as = builtin_operator, OPERATOR_DIV},
    {"power", "x1 x2", .run_as = builtin_operator, OPERATOR_POW},
    {"matmul", "x1 x2", .run_as = builtin_operator, OPERATOR_MATMUL},
    {"maximum", "x1 x2", .run_as = builtin_extreme, OP_MAXIMUM},
    {"minimum", "x1 x2", .run_as = builtin_extreme, OP_MINIMUM},
    {"abs", "x", .run_as = builtin_function, OP_ABS},
    {"sqrt", "x", .run_as = builtin_function, OP_SQRT},
    {"exp", "x", .run_as = builtin_function, OP_EXP},
    {"log", "x", .run_as = builtin_function, OP_LOG},
    {"tanh", "x", .run_as = builtin_function, OP_TANH},
    {"erf", "x", .run_as = builtin_function, OP_ERF},
    {"_decay", "x", .run_as = builtin_function, OP_DECAY},
    {"_damping", "x", .run_as = builtin_function, OP_DAMPING},
    {"_gelu", "x", .run_as = builtin_function, OP_GELU},
    {"sin", "x", .run_as = builtin_wave, OF_SIN},
    {"cos", "x", .run_as = builtin_wave, OF_COS},
    {"where", "condition x y", builtin_where},
    {"_multiply_add", "a b c", builtin_multiply_add},
    {"astype", "x dtype", .run_as = builtin_convert, AS_TYPE},
    {"array", "object dtype=", .run_as = builtin_convert, AS_COPY},
    {"asarray", "a dtype=", .run_as = builtin_convert, AS_ARRAY},
    {"result_type", "*arrays", builtin_result_type},
    {0},
};
