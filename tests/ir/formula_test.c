#include "ir/evaluate.h"
#include "tests/ir/graphs.h"

#include <float.h>
#include <math.h>

TestSuite(formula, .fini = free_job);

static Bits evaluated(Formula formula, Bits a, Bits b)
{
    Bits result = 0;
    evaluate_formula(formula, (Shape){0}, (const Array *[]){&(Array){&a}, &(Array){&b}}, &(Array){&result});
    return result;
}

static Bits applied(Op op, Type type, Type result, double a, double b)
{
    return evaluated(formula_of(&job, op, type, result), bits_of_double(type, a), bits_of_double(type, b));
}

static void expect(Op op, Type type, double a, double b, double wanted)
{
    Bits got = applied(op, type, type, a, b);
    bool right = isnan(wanted) ? isnan(bits_to_double(type, got)) : got == bits_of_double(type, wanted);
    cr_expect(right, "%s %s(%g, %g) is %g", type_name(type), op_name(op), a, b, bits_to_double(type, got));
}

Test(formula, special_values)
{
    static const struct {
        Op op;
        double x, wanted;
    } cases[] = {
        {OP_EXP, 0, 1},
        {OP_EXP, -0.0, 1},
        {OP_EXP, -INFINITY, 0},
        {OP_EXP, INFINITY, INFINITY},
        {OP_EXP, 710, INFINITY},
        {OP_EXP, -746, 0},
        {OP_EXP, -1e30, 0},
        {OP_EXP, NAN, NAN},
        {OP_LOG, 1, 0},
        {OP_LOG, 0, -INFINITY},
        {OP_LOG, -0.0, -INFINITY},
        {OP_LOG, -1, NAN},
        {OP_LOG, -INFINITY, NAN},
        {OP_LOG, INFINITY, INFINITY},
        {OP_LOG, NAN, NAN},
        {OP_TANH, 0, 0},
        {OP_TANH, -0.0, -0.0},
        {OP_TANH, 100, 1},
        {OP_TANH, -INFINITY, -1},
        {OP_TANH, NAN, NAN},
        {OP_ERF, 0, 0},
        {OP_ERF, -0.0, -0.0},
        {OP_ERF, 7, 1},
        {OP_ERF, -INFINITY, -1},
        {OP_ERF, NAN, NAN},
        {OP_DECAY, 0, 1},
        {OP_DECAY, -1000, 0},
        {OP_DECAY, -INFINITY, 0},
        {OP_DECAY, NAN, NAN},
        {OP_DAMPING, 0, 2},
        {OP_DAMPING, INFINITY, 1},
        {OP_DAMPING, -1000, INFINITY},
        {OP_DAMPING, -INFINITY, INFINITY},
        {OP_DAMPING, NAN, NAN},
        {OP_GELU, 0, 0},
        {OP_GELU, 20, 20},
        {OP_GELU, -20, 0},
        {OP_GELU, INFINITY, INFINITY},
        {OP_GELU, -INFINITY, 0},
        {OP_GELU, NAN, NAN},
    };
    for (Type type = TYPE_F32; type <= TYPE_F64; type++)
        for (int i = 0; i < COUNT_OF(cases); i++) expect(cases[i].op, type, cases[i].x, 0, cases[i].wanted);
}

Test(formula, extremes_propagate_nan_and_keep_the_first_of_a_tie)
{
    for (Op op = OP_MAXIMUM; op <= OP_MINIMUM; op++) {
        expect(op, TYPE_F32, NAN, 1, NAN);
        expect(op, TYPE_F64, 1, NAN, NAN);
        expect(op, TYPE_F32, -0.0, 0, -0.0);
        expect(op, TYPE_F32, 0, -0.0, 0);
        expect(op, TYPE_I32, -3, 2, op == OP_MAXIMUM ? 2 : -3);
        expect(op, TYPE_U8, 200, 2, op == OP_MAXIMUM ? 200 : 2);
        expect(op, TYPE_BOOL, 0, 1, op == OP_MAXIMUM);
    }
}

Test(formula, conversion_saturates)
{
    static const struct {
        Type result;
        double x;
        int64_t wanted;
    } cases[] = {
        {TYPE_I32, NAN, 0},
        {TYPE_I32, 1e20, INT32_MAX},
        {TYPE_I32, 0x1p31, INT32_MAX},
        {TYPE_I32, -INFINITY, INT32_MIN},
        {TYPE_I32, 2147483520, 2147483520},
        {TYPE_I32, -2.75, -2},
        {TYPE_I64, 0x1p63, INT64_MAX},
        {TYPE_I64, -0x1p63, INT64_MIN},
        {TYPE_I64, 0x1p62, INT64_C(1) << 62},
        {TYPE_U8, -0.5, 0},
        {TYPE_U8, 255.5, 255},
        {TYPE_U8, 1e9, 255},
        {TYPE_U8, NAN, 0},
    };
    for (Type type = TYPE_F32; type <= TYPE_F64; type++)
        for (int i = 0; i < COUNT_OF(cases); i++)
            cr_expect_eq(
                bits_to_integer(cases[i].result, applied(OP_SATURATE, type, cases[i].result, cases[i].x, 0)),
                cases[i].wanted, "case %d from %s", i, type_name(type));
}

Test(formula, activations_are_accurate_beside_their_scale)
{
    for (Type type = TYPE_F32; type <= TYPE_F64; type++) {
        Formula decay = formula_of(&job, OP_DECAY, type, type),
                damping = formula_of(&job, OP_DAMPING, type, type),
                gelu = formula_of(&job, OP_GELU, type, type);
        double bound = 2 * (type == TYPE_F32 ? FLT_EPSILON : DBL_EPSILON);
        for (int i = -20000; i <= 20000; i++) {
            Bits bits = bits_of_double(type, sinh(i / 2500.0));
            double x = bits_to_double(type, bits);
            cr_assert(x > 0 || fabsl(bits_to_double(type, evaluated(decay, bits, 0)) - expl(x)) <= bound,
                      "%g", x);
            cr_assert(fabsl(1.0L / bits_to_double(type, evaluated(damping, bits, 0)) - 1 / (1 + expl(-x))) <=
                          bound,
                      "%g", x);
            cr_assert(fabsl(bits_to_double(type, evaluated(gelu, bits, 0)) - x * erfcl(-x / sqrtl(2)) / 2) <=
                          bound * fabs(x),
                      "%g", x);
        }
    }
}

Test(formula, masked_scores_meet_no_subnormal)
{
    for (int i = 0; i < 4; i++) {
        Type type = i % 2 ? TYPE_F32 : TYPE_F64;
        Formula formula = formula_of(&job, i / 2 ? OP_EXP : OP_DECAY, type, type);
        for (; formula.count > 1; formula.count--) {
            Type made = LAST(formula).type;
            double value = fabs(bits_to_double(made, evaluated(formula, bits_of_double(type, -INFINITY), 0)));
            cr_expect(!type_is_float(made) || value == 0 || value >= (type == TYPE_F32 ? FLT_MIN : DBL_MIN));
        }
    }
}
