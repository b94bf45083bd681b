#include "ir/op.h"

#include <float.h>
#include <inttypes.h>
#include <string.h>

/* A bit for each type. */
enum {
    FLOATS = 1 << TYPE_F32 | 1 << TYPE_F64,
    WORDS = 1 << TYPE_I32 | 1 << TYPE_I64,
    NUMBERS = FLOATS | WORDS | 1 << TYPE_U8,
    ANY = NUMBERS | 1 << TYPE_BOOL,
    LOGICAL = ANY & ~FLOATS,
};

#define OP_ROW(id, name, operands, types) {name, operands, types},
static const struct {
    const char *name;
    int operands, types;
} ops[OP_COUNT] = {PRIMITIVE_OPS(OP_ROW) COMPOUND_OPS(OP_ROW)};

const char *op_name(Op op)
{
    return ops[op].name;
}

int op_operands(Op op)
{
    return ops[op].operands;
}

bool op_applies(Op op, Type operand, Type result)
{
    if (!(ops[op].types >> operand & 1)) return false;
    if (op == OP_CONVERT) return true;
    if (op == OP_SATURATE) return !type_is_float(result);
    if (op == OP_BITCAST) return operand != result && type_of_bits(operand) == type_of_bits(result);
    return result == (op_compares(op) ? TYPE_BOOL : operand);
}

const char *type_name(Type type)
{
    static const char *const names[TYPE_COUNT] = {"bool", "u8", "i32", "i64", "f32", "f64"};
    return names[type];
}

const char *fold_name(FoldKind kind)
{
    static const char *const names[] = {"sum", "prod", "dot", "max", "min", "argmax", "argmin"};
    return names[kind];
}

Bits bits_of_double(Type type, double value)
{
    if (!type_is_float(type)) return bits_of_integer(type, (int64_t)value);
    float narrow = (float)value;
    Bits bits = 0;
    memcpy(&bits, type == TYPE_F32 ? (void *)&narrow : (void *)&value, (size_t)type_size(type));
    return bits;
}

Bits bits_of_integer(Type type, int64_t value)
{
    if (type == TYPE_F32) return bits_of_double(type, (float)value); /* rounds once */
    if (type == TYPE_F64) return bits_of_double(type, (double)value);
    if (type == TYPE_BOOL) return value != 0;
    return (Bits)value & all_bits(type);
}

double bits_to_double(Type type, Bits bits)
{
    if (!type_is_float(type)) return (double)bits_to_integer(type, bits);
    float narrow = 0;
    double wide = 0;
    memcpy(&narrow, &bits, sizeof narrow);
    memcpy(&wide, &bits, sizeof wide);
    return type == TYPE_F32 ? narrow : wide;
}

int64_t bits_to_integer(Type type, Bits bits)
{
    return type == TYPE_I32 ? (int32_t)bits : (int64_t)bits;
}

void put_cell(Text *out, Type type, Bits bits)
{
    if (type_is_float(type))
        put(out, "%.*g", type == TYPE_F32 ? FLT_DECIMAL_DIG : DBL_DECIMAL_DIG, bits_to_double(type, bits));
    else
        put(out, "%" PRId64, bits_to_integer(type, bits));
}
