/* The element types and the operations on single cells, shared by every level of IR. */
#ifndef KILN_IR_OP_H
#define KILN_IR_OP_H

#include "ir/text.h"

/* A bool in memory is a byte: written as 0 or 1, read as true unless it is 0. */
typedef enum { TYPE_BOOL, TYPE_U8, TYPE_I32, TYPE_I64, TYPE_F32, TYPE_F64 } Type;
enum { TYPE_COUNT = TYPE_F64 + 1 };

const char *type_name(Type type);

static inline int type_size(Type type)
{
    return type <= TYPE_U8 ? 1 : type == TYPE_I32 || type == TYPE_F32 ? 4 : 8;
}

static inline bool type_is_float(Type type)
{
    return type >= TYPE_F32;
}

/* A bool is a byte in memory. */
static inline Type type_in_memory(Type type)
{
    return type == TYPE_BOOL ? TYPE_U8 : type;
}

/* The integer type that holds a float's bits. Any other type is its own. */
static inline Type type_of_bits(Type type)
{
    return type == TYPE_F32 ? TYPE_I32 : type == TYPE_F64 ? TYPE_I64 : type;
}

/* One cell's bytes, in the low end; the rest is zero. */
typedef uint64_t Bits;

Bits bits_of_double(Type type, double value);
Bits bits_of_integer(Type type, int64_t value);
double bits_to_double(Type type, Bits bits);
int64_t bits_to_integer(Type type, Bits bits);
/* In enough digits to tell it from any other. */
void put_cell(Text *out, Type type, Bits bits);

static inline Bits sign_bit(Type type)
{
    return (Bits)1 << (8 * type_size(type) - 1);
}

static inline Bits all_bits(Type type)
{
    return 2 * sign_bit(type) - 1;
}

/* Name, operands, and the types that they may have (see op.c). They have one type, which is the result's
 * unless a comment says otherwise. Integers wrap. Floats round once. */
#define PRIMITIVE_OPS(X) \
    X(ADD, "add", 2, NUMBERS) \
    X(SUB, "sub", 2, NUMBERS) \
    X(MUL, "mul", 2, NUMBERS) \
    X(DIV, "div", 2, FLOATS) \
    X(NEG, "neg", 1, NUMBERS) \
    X(ABS, "abs", 1, NUMBERS) \
    X(SQRT, "sqrt", 1, FLOATS) \
    X(FMA, "fma", 3, FLOATS)                /* a * b + c */ \
    X(GREATER_OF, "greater_of", 2, NUMBERS) /* a > b ? a : b */ \
    X(LESSER_OF, "lesser_of", 2, NUMBERS)   /* a < b ? a : b */ \
    X(LT, "lt", 2, NUMBERS)                 /* comparisons give bool */ \
    X(LE, "le", 2, NUMBERS) \
    X(EQ, "eq", 2, NUMBERS) \
    X(NE, "ne", 2, NUMBERS) \
    X(UNORDERED, "unordered", 2, FLOATS) /* either is NaN */ \
    X(AND, "and", 2, LOGICAL) \
    X(OR, "or", 2, LOGICAL) \
    X(XOR, "xor", 2, LOGICAL) \
    X(NOT, "not", 1, LOGICAL) \
    X(SHIFT_LEFT, "shift_left", 2, WORDS)   /* by a constant below the width */ \
    X(SHIFT_RIGHT, "shift_right", 2, WORDS) /* the same, shifting in zeros */ \
    X(SELECT, "select", 3, ANY)             /* the bool a ? b : c */ \
    X(CONVERT, "convert", 1, ANY) /* C's conversion to the result's type; a float must fit the integer */ \
    X(BITCAST, "bitcast", 1, ANY) /* to the other type of the same size */ \
    X(IEEE_MAX, "ieee_max", 2, FLOATS) /* NaN propagates, -0.0 < +0.0. Where the target has them. */ \
    X(IEEE_MIN, "ieee_min", 2, FLOATS)

/* Each stands for a formula of primitives (ir/formula.h), so no back end sees one. */
#define COMPOUND_OPS(X) \
    X(MAXIMUM, "maximum", 2, NUMBERS) /* NaN propagates; a on a tie */ \
    X(MINIMUM, "minimum", 2, NUMBERS) \
    X(SATURATE, "saturate", 1, FLOATS) /* a float to the result's integer type, with NaN as 0 */ \
    X(EXP, "exp", 1, FLOATS) \
    X(LOG, "log", 1, FLOATS) \
    X(TANH, "tanh", 1, FLOATS) \
    X(ERF, "erf", 1, FLOATS) \
    X(DECAY, "decay", 1, \
      FLOATS) /* exp(a) for a <= 0. This and the next two are the prelude's: see formula.c. */ \
    X(DAMPING, "damping", 1, FLOATS) /* 1 + exp(-a) */ \
    X(GELU, "gelu", 1, FLOATS)

#define OP_ENUMERATOR(id, ...) OP_##id,
typedef enum { PRIMITIVE_OPS(OP_ENUMERATOR) COMPOUND_OPS(OP_ENUMERATOR) } Op;
enum { OP_COUNT = OP_GELU + 1, MAX_OPERANDS = 3 };

/* In a switch, `COMPOUND_OPS(OP_CASE) break;` stands for all their cases. */
#define OP_CASE(id, ...) case OP_##id:

const char *op_name(Op op);
int op_operands(Op op);
/* Whether it takes a last operand of one type to a result of the other. */
bool op_applies(Op op, Type operand, Type result);

static inline bool op_is_compound(Op op)
{
    return op >= OP_MAXIMUM;
}

static inline bool op_compares(Op op)
{
    return op >= OP_LT && op <= OP_UNORDERED;
}

typedef enum {
    FOLD_SUM,     /* from +0.0 */
    FOLD_PRODUCT, /* from 1 */
    FOLD_DOT,     /* the sum of the products of two operands, from +0.0 */
    FOLD_MAX,     /* NaN propagates, and a zero is +0.0, so any order gives the same bits */
    FOLD_MIN,
    FOLD_ARGMAX, /* the i64 row-major position of the first NaN, else of the first best term */
    FOLD_ARGMIN,
} FoldKind;

/* A fold and its order. The terms are visited in row-major order, and each is added to one of `lanes`
 * totals, picked by its position p along the last folded axis, of extent n >= lanes:
 *
 *     p < n - n % lanes ? p % lanes : p - (n - lanes)
 *
 * so a remainder goes to the last lanes, where a vector that ends with the row finds it. Then, for
 * half = lanes / 2, ..., 2, 1, total[i] = total[i] + total[i + half]. One lane is the textbook order. */
typedef struct {
    FoldKind kind;
    int lanes;  /* a power of two */
    bool fused; /* a dot's multiply-adds round once */
} Fold;

const char *fold_name(FoldKind kind);

static inline bool fold_order_is_free(FoldKind kind, Type terms)
{
    return kind >= FOLD_MAX || !type_is_float(terms);
}

#endif
