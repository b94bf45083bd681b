/* NumPy 2's promotion. Python's numbers are weak: they take the type of the arrays beside them, unless they
 * are of a higher kind (bool, then integer, then float). */
#include "gen/front/loops.h"

Type number_type(Value number)
{
    if (number.kind == VALUE_VARYING) return number.varying->node->type;
    return number.kind == VALUE_BOOL ? TYPE_BOOL : number.kind == VALUE_INT ? TYPE_I64 : TYPE_F64;
}

static int kind_of(Type type)
{
    return type_is_float(type) ? 2 : type != TYPE_BOOL;
}

static Type join_types(Type a, Type b)
{
    return MAX(a, b) == TYPE_F32 && (MIN(a, b) == TYPE_I32 || MIN(a, b) == TYPE_I64) ? TYPE_F64 : MAX(a, b);
}

Type promote(Evaluator *ev, Value *operands, int count)
{
    Type strong = TYPE_BOOL, weak = TYPE_BOOL;
    for (int i = 0; i < count; i++) {
        if (is_number(operands[i])) {
            weak = MAX(weak, number_type(operands[i]));
        } else {
            operands[i] = (Value){VALUE_ARRAY, .array = to_array(ev, operands[i])};
            strong = join_types(strong, array_type(operands[i].array));
        }
    }
    return kind_of(weak) > kind_of(strong) ? weak : strong;
}

Node *convert(Evaluator *ev, Node *node, Type type)
{
    if (node->type == type) return node;
    if (type == TYPE_BOOL) return apply(ev, OP_NE, node, filled_like(ev, node, 0));
    Op op = type_is_float(node->type) && !type_is_float(type) ? OP_SATURATE : OP_CONVERT;
    return graph_pointwise(graph_of(ev), op, type, node, NULL, NULL);
}

bool number_fits(Value number, Type type)
{
    if (!is_number(number) || number_type(number) != TYPE_I64 || (type != TYPE_U8 && type != TYPE_I32))
        return true;
    double low = number.kind == VALUE_INT ? (double)number.integer : number.varying->low;
    double high = number.kind == VALUE_INT ? low : number.varying->high;
    return type == TYPE_U8 ? low >= 0 && high <= UINT8_MAX : low >= INT32_MIN && high <= INT32_MAX;
}

Node *to_node(Evaluator *ev, Value value, Type type)
{
    if (value.kind == VALUE_VARYING) {
        if (!number_fits(value, type) && !is_open_ended(value.varying)) need_number(ev, value.varying);
        return convert(ev, value.varying->node, type);
    }
    if (is_number(value))
        return graph_filled(graph_of(ev), type, (Shape){0}, bits_of_number(ev, type, value));
    return convert(ev, read_array(ev, to_array_of(ev, value, type)), type);
}

Node *narrow_result(Evaluator *ev, Node *result, Type target)
{
    if (kind_of(result->type) > kind_of(target) || (target == TYPE_U8 && result->type > TYPE_U8))
        refuse(ev, "a result of type %s cannot be stored in place in %s: use astype", type_name(result->type),
               type_name(target));
    return convert(ev, result, target);
}
