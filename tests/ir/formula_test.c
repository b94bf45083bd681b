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

Test(formula, masked_scores_meet_no_subnormal)
{
    for (Type type = TYPE_F32; type <= TYPE_F64; type++) {
        Formula formula = formula_of(&job, OP_EXP, type, type);
        for (; formula.count > 1; formula.count--) {
            Type made = LAST(formula).type;
            double value = fabs(bits_to_double(made, evaluated(formula, bits_of_double(type, -INFINITY), 0)));
            cr_expect(!type_is_float(made) || value == 0 || value >= (type == TYPE_F32 ? FLT_MIN : DBL_MIN));
        }
    }
}
