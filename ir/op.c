#include "ir/op.h"

#include <string.h>

#define OP_ROW(id, name, operands) {name, operands},
static const struct {
    const char *name;
    int operands;
} ops[OP_COUNT] = {PRIMITIVE_OPS(OP_ROW) COMPOUND_OPS(OP_ROW)};

const char *op_name(Op op)
{
    return ops[op].name;
}

int op_operands(Op op)
{
    return ops[op].operands;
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
    return (Bits)value & UINT64_MAX >> (64 - 8 * type_size(type));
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
