/* These run in the innermost loops of softmax and activations, so each is one branch-free form with as
 * few operations as 3.5 ULP allows. f32 and f64 differ only in their constants.
 *
 * Most of them need an integer n near some product, and 2^n. Adding a large "rounder" to the product
 * leaves n plus the exponent's bias in the low bits of the sum, and one shift makes that 2^n. */
#include "ir/formula.h"

#include "ir/coefficients.h"

#include <float.h>
#include <math.h>

typedef struct {
    const double *coefficients;
    int count;
} Polynomial;

enum { SHORT_FORMULA_LINES = 16 };

#define POLYNOMIAL(table) \
    { \
        table, COUNT_OF(table) \
    }

typedef struct {
    Type integer; /* of the same size */
    int fraction_bits, bias;
    double largest;
    double ln2_rest;                /* what rounding takes from log(2) */
    double tanh_is_one, erf_is_one; /* from here on */
    double tails_end;
    Polynomial exp, tanh, log, drop, erfc, exp2, tails;
} Format;

static const Format f32 = {TYPE_I32,
                           23,
                           127,
                           FLT_MAX,
                           -1.904654299957768e-09,
                           10,
                           4,
                           TAILS_END_F32,
                           POLYNOMIAL(exp_f32),
                           POLYNOMIAL(tanh_f32),
                           POLYNOMIAL(log_f32),
                           POLYNOMIAL(drop_f32),
                           POLYNOMIAL(erfc_f32),
                           POLYNOMIAL(exp2_f32),
                           POLYNOMIAL(tails_f32)};
static const Format f64 = {TYPE_I64,
                           52,
                           1023,
                           DBL_MAX,
                           2.3190468138462996e-17,
                           20,
                           6,
                           TAILS_END_F64,
                           POLYNOMIAL(exp_f64),
                           POLYNOMIAL(tanh_f64),
                           POLYNOMIAL(log_f64),
                           POLYNOMIAL(drop_f64),
                           POLYNOMIAL(erfc_f64),
                           POLYNOMIAL(exp2_f64),
                           POLYNOMIAL(tails_f64)};

/* Values are line numbers. Each line is made by a statement of its own, or is the only one that its
 * statement's arguments make, so that their order does not depend on the C compiler. */
typedef struct {
    Job *job;
    Formula lines;
    Type type;
    const Format *format;
} Writer;

static int line(Writer *w, FormulaLine made)
{
    if (w->lines.count == w->lines.capacity) fail_internal(w->job, "a formula is too long");
    w->lines.at[w->lines.count] = made;
    return w->lines.count++;
}

static int constant(Writer *w, Type type, Bits bits)
{
    return line(w, (FormulaLine){FORMULA_CONSTANT, type, .bits = bits});
}

static int number(Writer *w, double value)
{
    return constant(w, w->type, bits_of_double(w->type, value));
}

static int integer(Writer *w, Bits bits)
{
    return constant(w, w->format->integer, bits);
}

static int typed(Writer *w, Op op, Type type, int a, int b, int c)
{
    return line(w, (FormulaLine){FORMULA_APPLY, type, op, {a, b, c}});
}

static int unary(Writer *w, Op op, int a)
{
    return typed(w, op, w->lines.at[a].type, a, 0, 0);
}

static int binary(Writer *w, Op op, int a, int b)
{
    return typed(w, op, op_compares(op) ? TYPE_BOOL : w->lines.at[a].type, a, b, 0);
}

static int multiply_add(Writer *w, int a, int b, int c)
{
    return typed(w, OP_FMA, w->type, a, b, c);
}

static int choose(Writer *w, int condition, int a, int b)
{
    return typed(w, OP_SELECT, w->lines.at[a].type, condition, a, b);
}

static int bitcast(Writer *w, int a)
{
    return typed(w, OP_BITCAST, w->lines.at[a].type == w->type ? w->format->integer : w->type, a, 0, 0);
}

/* NaN passes through. */
static int clamp(Writer *w, int x, double low, double high)
{
    int raised = binary(w, OP_GREATER_OF, number(w, low), x);
    return binary(w, OP_LESSER_OF, number(w, high), raised);
}

static int horner(Writer *w, Polynomial p, int x)
{
    int total = number(w, p.coefficients[p.count - 1]);
    for (int i = p.count - 2; i >= 0; i--) total = multiply_add(w, total, x, number(w, p.coefficients[i]));
    return total;
}

typedef struct {
    int sum, rounder; /* n is their difference */
    int power; /* 2^(n + offset), which is 0 if that exponent is minus the bias, and infinite if it is too
                  high */
} Rounded;

static Rounded round_product(Writer *w, int a, int b, int offset)
{
    int rounder = number(w, ldexp(1.5, w->format->fraction_bits) + w->format->bias + offset);
    int sum = multiply_add(w, a, b, rounder);
    int bits = bitcast(w, sum);
    return (Rounded){sum, rounder,
                     bitcast(w, binary(w, OP_SHIFT_LEFT, bits, integer(w, (Bits)w->format->fraction_bits)))};
}

static int whole_part(Writer *w, Rounded n)
{
    return binary(w, OP_SUB, n.sum, n.rounder);
}

/* a b - n */
static int fraction_part(Writer *w, int a, int b, Rounded n)
{
    return multiply_add(w, a, b, binary(w, OP_SUB, n.rounder, n.sum));
}

/* exp(x) = (2^n exp(r / 2))^2, where x = 2 n log(2) + r. Squaring reaches the subnormals and infinity with
 * one rounding and one power of two. At the low end that power is exactly 0, so -inf meets no subnormal. */
static int write_exp(Writer *w, int x)
{
    double end = 2 * M_LN2 * w->format->bias;
    x = clamp(w, x, -end, end);
    Rounded n = round_product(w, x, number(w, M_LOG2E / 2), 0);
    int whole = whole_part(w, n);
    int r = multiply_add(w, whole, number(w, -2 * M_LN2), x);
    r = multiply_add(w, whole, number(w, -2 * w->format->ln2_rest), r);
    int root = binary(w, OP_MUL, horner(w, w->format->exp, r), n.power);
    return binary(w, OP_MUL, root, root);
}

/* With x = n log(2) / 2 + r, the addition formula gives tanh(x) = (b t - a) / (b - a t), where
 * t = tanh(r), a = 1 - 2^n and b = 1 + 2^n. An error in r fades as n grows, so log(2) needs no second part.
 */
static int write_tanh(Writer *w, int x)
{
    x = clamp(w, x, -w->format->tanh_is_one, w->format->tanh_is_one);
    Rounded n = round_product(w, x, number(w, 2 * M_LOG2E), 0);
    int whole = whole_part(w, n);
    int r = multiply_add(w, whole, number(w, -M_LN2 / 2), x);
    int t = binary(w, OP_MUL, r, horner(w, w->format->tanh, binary(w, OP_MUL, r, r)));
    int one = number(w, 1);
    int a = binary(w, OP_SUB, one, n.power);
    int b = binary(w, OP_ADD, one, n.power);
    /* A negation with one use is part of the instruction. -0.0, unlike 2^n - 1, keeps a zero's sign. */
    int above = multiply_add(w, b, t, unary(w, OP_NEG, a));
    return binary(w, OP_DIV, above, multiply_add(w, a, unary(w, OP_NEG, t), b));
}

/* x = 2^n m with m within a factor sqrt(2) of 1, and log(m) = 2 atanh(s / 2) for s = 2 (m - 1) / (m + 1). */
static int log_of_positive(Writer *w, int x)
{
    const Format *format = w->format;
    double scale = ldexp(1, format->fraction_bits);
    int one = number(w, 1), scaling = number(w, scale);
    int subnormal = binary(w, OP_LT, x, number(w, ldexp(1, 1 - format->bias)));
    int bits = bitcast(w, binary(w, OP_MUL, x, choose(w, subnormal, scaling, one)));
    Bits least = bits_of_double(w->type, M_SQRT1_2);
    bits = binary(w, OP_ADD, bits, integer(w, bits_of_double(w->type, 1) - least));
    int fraction = binary(w, OP_AND, bits, integer(w, (Bits)scale - 1));
    int m = bitcast(w, binary(w, OP_ADD, fraction, integer(w, least)));

    /* The exponent becomes a float as the low bits of `scale`. */
    int exponent = binary(w, OP_SHIFT_RIGHT, bits, integer(w, (Bits)format->fraction_bits));
    int biased = bitcast(w, binary(w, OP_OR, exponent, integer(w, bits_of_double(w->type, scale))));
    int bias = number(w, scale + format->bias);
    bias = choose(w, subnormal, number(w, scale + format->bias + format->fraction_bits), bias);
    int n = binary(w, OP_SUB, biased, bias);

    int f = binary(w, OP_SUB, m, one);
    int twice = binary(w, OP_ADD, f, f);
    int s = binary(w, OP_DIV, twice, binary(w, OP_ADD, m, one));
    int square = binary(w, OP_MUL, s, s);
    int rest = horner(w, (Polynomial){format->log.coefficients + 1, format->log.count - 1}, square);
    int log_m = multiply_add(w, binary(w, OP_MUL, s, square), rest, s);
    return multiply_add(w, n, number(w, M_LN2), log_m);
}

static int write_log(Writer *w, int x)
{
    int finite = log_of_positive(w, x);
    int infinite = binary(w, OP_SUB, x, number(w, w->format->largest)); /* else too low to be the greater */
    int positive = binary(w, OP_GREATER_OF, infinite, finite);
    int zero = number(w, 0), undefined = number(w, NAN), pole = number(w, -INFINITY);
    int otherwise = choose(w, binary(w, OP_EQ, x, zero), pole, undefined);
    return choose(w, binary(w, OP_LT, zero, x), positive, otherwise);
}

/* erf(a) = 1 - 2^(n + f) = (1 - 2^n) + 2^n (1 - 2^f), where n + f = log2(erfc(a)). Near 0, n is 0 and
 * nothing cancels. */
static int write_erf(Writer *w, int x)
{
    int a = unary(w, OP_ABS, x);
    int bits = bitcast(w, x);
    int sign = binary(w, OP_AND, bits, integer(w, bits_of_double(w->type, -0.0)));
    a = binary(w, OP_LESSER_OF, number(w, w->format->erf_is_one), a);
    int slope = horner(w, w->format->erfc, a);
    Rounded n = round_product(w, a, slope, 0);
    int f = fraction_part(w, a, slope, n);
    int drop = horner(w, w->format->drop, f);
    int head = binary(w, OP_SUB, number(w, 1), n.power);
    int size = multiply_add(w, binary(w, OP_MUL, f, n.power), drop, head);
    return bitcast(w, binary(w, OP_OR, bitcast(w, size), sign));
}

/* The prelude's three. A softmax or an activation needs a small error beside 1, or beside its argument, and
 * not beside each tiny result. So these need no second part of log(2), and they stop at the subnormals. */

typedef struct {
    int fraction, power; /* their product is 2^(a b + offset) */
} Power;

static Power two_to_the(Writer *w, int a, int b, int offset)
{
    Rounded n = round_product(w, a, b, offset);
    return (Power){horner(w, w->format->exp2, fraction_part(w, a, b, n)), n.power};
}

static int write_decay(Writer *w, int x)
{
    x = binary(w, OP_GREATER_OF, number(w, -M_LN2 * w->format->bias), x);
    Power e = two_to_the(w, x, number(w, M_LOG2E), 0);
    return binary(w, OP_MUL, e.fraction, e.power);
}

static int write_damping(Writer *w, int x)
{
    x = clamp(w, x, -M_LN2 * (w->format->bias + 1), M_LN2 * w->format->bias);
    Power e = two_to_the(w, x, number(w, -M_LOG2E), 0);
    return multiply_add(w, e.fraction, e.power, number(w, 1));
}

/* gelu(x) = max(x, 0) - a erfc(a / sqrt(2)) / 2, where a = |x|. */
static int write_gelu(Writer *w, int x)
{
    int a = unary(w, OP_ABS, x);
    a = binary(w, OP_LESSER_OF, number(w, w->format->tails_end), a);
    int minus_half = 2 * (w->format->bias + 1) - 1; /* as an offset: it carries into the sign */
    Power tail = two_to_the(w, a, horner(w, w->format->tails, a), minus_half);
    int ramp = binary(w, OP_GREATER_OF, number(w, 0), x);
    return multiply_add(w, binary(w, OP_MUL, a, tail.power), tail.fraction, ramp);
}

/* GREATER_OF and LESSER_OF give their second operand on a tie or a NaN. */
static int write_extreme(Writer *w, Op pick, int a, int b)
{
    if (w->type == TYPE_BOOL) return binary(w, pick == OP_GREATER_OF ? OP_OR : OP_AND, a, b);
    int picked = binary(w, pick, b, a);
    return type_is_float(w->type) ? choose(w, binary(w, OP_UNORDERED, b, b), b, picked) : picked;
}

static int write_saturate(Writer *w, int x, Type result)
{
    if (result == TYPE_BOOL) return binary(w, OP_NE, x, number(w, 0));
    int bits = result == TYPE_U8 ? 8 : 8 * type_size(result) - 1;
    int unreachable = MAX(bits - w->format->fraction_bits - 1, 0); /* low bits of the largest integer */
    double end = ldexp(1, bits), largest = end - ldexp(1, unreachable);
    int zero = number(w, 0);
    int ordered = choose(w, binary(w, OP_UNORDERED, x, x), zero, x);
    int converted =
        typed(w, OP_CONVERT, result, clamp(w, ordered, result == TYPE_U8 ? 0 : -end, largest), 0, 0);
    if (!unreachable) return converted;
    int above = binary(w, OP_LE, number(w, end), x);
    return choose(w, above, constant(w, result, ((Bits)1 << bits) - 1), converted);
}

Formula formula_of(Job *job, Op op, Type operand, Type result)
{
    int most = op >= OP_EXP ? MAX_FORMULA_LINES : SHORT_FORMULA_LINES;
    Formula room = {NEW_ARRAY(job, FormulaLine, most), 0, most};
    Writer w = {job, room, .type = operand, .format = operand == TYPE_F32 ? &f32 : &f64};
    int args[MAX_OPERANDS] = {0};
    for (int i = 0; i < op_operands(op); i++)
        args[i] = line(
            &w, (FormulaLine){FORMULA_OPERAND, op == OP_SELECT && i == 0 ? TYPE_BOOL : operand, .args = {i}});
    switch (op) {
        PRIMITIVE_OPS(OP_CASE) typed(&w, op, result, args[0], args[1], args[2]);
        break;
    case OP_MAXIMUM: write_extreme(&w, OP_GREATER_OF, args[0], args[1]); break;
    case OP_MINIMUM: write_extreme(&w, OP_LESSER_OF, args[0], args[1]); break;
    case OP_SATURATE: write_saturate(&w, args[0], result); break;
    case OP_EXP: write_exp(&w, args[0]); break;
    case OP_LOG: write_log(&w, args[0]); break;
    case OP_TANH: write_tanh(&w, args[0]); break;
    case OP_ERF: write_erf(&w, args[0]); break;
    case OP_DECAY: write_decay(&w, args[0]); break;
    case OP_DAMPING: write_damping(&w, args[0]); break;
    case OP_GELU: write_gelu(&w, args[0]); break;
    }
    return w.lines;
}
