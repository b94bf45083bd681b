/* f32 arithmetic goes through f64, which is wide enough that rounding twice gives the same as rounding
 * once for + - * / and sqrt. Moves and changes of sign work on the bits, to keep a NaN's payload. */
#include "ir/cell.h"

#include <math.h>

static inline double real(Type type, Bits bits)
{
    union {
        Bits bits;
        float narrow;
        double wide;
    } cell = {bits};
    return type == TYPE_F32 ? cell.narrow : cell.wide;
}

static bool less(Type type, Bits a, Bits b)
{
    if (type_is_float(type)) return real(type, a) < real(type, b);
    return bits_to_integer(type, a) < bits_to_integer(type, b);
}

static bool equal(Type type, Bits a, Bits b)
{
    return type_is_float(type) ? real(type, a) == real(type, b) : a == b;
}

static Bits multiply_add(Type type, double a, double b, double c)
{
    return bits_of_double(type, type == TYPE_F32 ? fmaf((float)a, (float)b, (float)c) : fma(a, b, c));
}

static Bits convert(Type type, Type result, Bits a)
{
    if (result == TYPE_BOOL) return !equal(type, a, 0);
    if (!type_is_float(type)) return bits_of_integer(result, bits_to_integer(type, a));
    return bits_of_double(result, real(type, a));
}

Bits cell_apply(Op op, Type type, Type result, Bits a, Bits b, Bits c)
{
    bool is_float = type_is_float(type);
    Bits sign = sign_bit(type), all = type == TYPE_BOOL ? 1 : all_bits(type);
    switch (op) {
    case OP_ADD: return is_float ? bits_of_double(type, real(type, a) + real(type, b)) : (a + b) & all;
    case OP_SUB: return is_float ? bits_of_double(type, real(type, a) - real(type, b)) : (a - b) & all;
    case OP_MUL: return is_float ? bits_of_double(type, real(type, a) * real(type, b)) : a * b & all;
    case OP_DIV: return bits_of_double(type, real(type, a) / real(type, b));
    case OP_NEG: return is_float ? a ^ sign : -a & all;
    case OP_ABS: return is_float ? a & ~sign : less(type, a, 0) ? -a & all : a;
    case OP_SQRT: return bits_of_double(type, sqrt(real(type, a)));
    case OP_FMA: return multiply_add(type, real(type, a), real(type, b), real(type, c));
    case OP_GREATER_OF: return less(type, b, a) ? a : b;
    case OP_LESSER_OF: return less(type, a, b) ? a : b;
    case OP_LT: return less(type, a, b);
    case OP_LE: return less(type, a, b) || equal(type, a, b);
    case OP_EQ: return equal(type, a, b);
    case OP_NE: return !equal(type, a, b);
    case OP_UNORDERED: return !equal(type, a, a) || !equal(type, b, b);
    case OP_AND: return a & b;
    case OP_OR: return a | b;
    case OP_XOR: return a ^ b;
    case OP_NOT: return a ^ all;
    case OP_SHIFT_LEFT: return a << b & all;
    case OP_SHIFT_RIGHT: return a >> b;
    case OP_SELECT: return a ? b : c;
    case OP_CONVERT: return convert(type, result, a);
    case OP_BITCAST: return a;
    case OP_IEEE_MAX: return equal(type, a, b) ? a & b : less(type, a, b) || !equal(type, b, b) ? b : a;
    case OP_IEEE_MIN:
        return equal(type, a, b) ? a | b : less(type, b, a) || !equal(type, b, b) ? b : a;
        COMPOUND_OPS(OP_CASE) break;
    }
    __builtin_trap(); /* a compound operation is evaluated through its formula */
}
