/* An f64 multiply-add that rounds once, for a machine whose libm cannot be trusted to. It is the method of
 * runtime/fma.h, without branches, and with every integer 128 bits wide. */
#include "backends/llvm/unit.h"

#define OP(opcode, x, y) BUILD(u, BinOp, LLVM##opcode, x, y)
#define IS(predicate, x, y) BUILD(u, ICmp, LLVMInt##predicate, x, y)
#define WIDE(number) integer(u, u->api->IntTypeInContext(u->context, 128), number)

static const int64_t INFINITE = (int64_t)0x7FF << 52;

/* digits * 2^scale */
typedef struct {
    Value digits, scale, negative;
    Value zero, finite;
} Number;

static Value greater(const Unit *u, Value x, Value y)
{
    return BUILD(u, Select, IS(SGT, x, y), x, y);
}

static Value negated_if(const Unit *u, Value negative, Value x)
{
    return BUILD(u, Select, negative, BUILD(u, Neg, x), x);
}

/* Moves the leading digit to bit `top`. */
static void normalize(const Unit *u, Number *x, int top)
{
    Value count = intrinsic(u, "llvm.ctlz", ITEMS(LLVMTypeRef, u->api->TypeOf(x->digits)));
    Value zeros = call(u, count, ITEMS(Value, x->digits, integer(u, value_type(u, TYPE_BOOL, 1), 0)));
    Value shift = OP(Sub, zeros, WIDE(127 - top));
    x->digits = OP(Shl, x->digits, shift);
    x->scale = OP(Sub, x->scale, shift);
}

static Number unpacked(const Unit *u, Value x, int top)
{
    Value bits = BUILD(u, IntCast2, BUILD(u, Cast, LLVMBitCast, x, u->i64), u->api->TypeOf(WIDE(0)), true);
    Value magnitude = OP(And, bits, WIDE(INT64_MAX));
    Value exponent = OP(Sub, greater(u, OP(LShr, magnitude, WIDE(52)), WIDE(1)), WIDE(1));
    Number number = {.digits = OP(Sub, magnitude, OP(Shl, exponent, WIDE(52)))};
    number.scale = OP(Sub, exponent, WIDE(1074));
    number.negative = IS(SLT, bits, WIDE(0));
    number.zero = IS(EQ, magnitude, WIDE(0));
    number.finite = IS(ULT, magnitude, WIDE(INFINITE));
    normalize(u, &number, top);
    return number;
}

/* The digits at a coarser scale. The lowest says whether any were lost. */
static Value at_scale(const Unit *u, Number x, Value scale)
{
    Value gap = OP(Sub, scale, x.scale), count = BUILD(u, Select, IS(SLT, gap, WIDE(127)), gap, WIDE(127));
    Value kept = OP(LShr, x.digits, count), lost = IS(NE, OP(Shl, kept, count), x.digits);
    return OP(Or, kept, BUILD(u, Select, lost, WIDE(1), WIDE(0)));
}

static Value rounded_sum(const Unit *u, Number x, Number y)
{
    Number sum = {.scale = greater(u, x.scale, y.scale)};
    Value first = negated_if(u, x.negative, at_scale(u, x, sum.scale));
    Value total = OP(Add, first, negated_if(u, y.negative, at_scale(u, y, sum.scale)));
    sum.negative = IS(SLT, total, WIDE(0));
    sum.digits = negated_if(u, sum.negative, total);
    normalize(u, &sum, 126);
    /* Biased, less the one that the leading digit adds. Two spare digits decide the rounding. */
    Value exponent = greater(u, OP(Add, sum.scale, WIDE(126 + 1022)), WIDE(0));
    Value digits = at_scale(u, sum, OP(Sub, exponent, WIDE(1074 + 2)));
    Value bias = OP(Add, OP(And, OP(LShr, digits, WIDE(2)), WIDE(1)), WIDE(1));
    digits = OP(LShr, OP(Add, digits, bias), WIDE(2));
    Value bits = OP(Add, OP(Shl, exponent, WIDE(52)), digits);
    bits = BUILD(u, Select, IS(ULT, bits, WIDE(INFINITE)), bits, WIDE(INFINITE));
    bits = OP(Or, bits, BUILD(u, Select, sum.negative, WIDE(INT64_MIN), WIDE(0)));
    bits = BUILD(u, Select, IS(EQ, total, WIDE(0)), WIDE(0), bits);
    return BUILD(u, Cast, LLVMBitCast, BUILD(u, Cast, LLVMTrunc, bits, u->i64), value_type(u, TYPE_F64, 1));
}

static void spell_fma(const Unit *u, Value a, Value b, Value c)
{
    Number x = unpacked(u, a, 62), y = unpacked(u, b, 62), z = unpacked(u, c, 125);
    Value not_finite = BUILD(u, Not, OP(And, x.finite, y.finite));
    Branch exact = open_rare_if(u, OP(Or, not_finite, OP(Or, x.zero, y.zero)));
    u->api->BuildRet(u->builder, OP(FAdd, OP(FMul, a, b), c));
    close_if(u, &exact);
    Branch alone = open_rare_if(u, z.zero);
    u->api->BuildRet(u->builder, OP(FMul, a, b));
    close_if(u, &alone);
    Number product = {.digits = OP(Mul, x.digits, y.digits)};
    product.scale = OP(Add, x.scale, y.scale);
    product.negative = OP(Xor, x.negative, y.negative);
    u->api->BuildRet(u->builder, BUILD(u, Select, z.finite, rounded_sum(u, product, z), c));
}

Value own_fma(const Unit *u)
{
    static const char name[] = "kiln.fma";
    const Api *api = u->api;
    Value function = api->GetNamedFunction(u->module, name);
    if (function) return function;
    LLVMBasicBlockRef caller = api->GetInsertBlock(u->builder);
    LLVMTypeRef f64 = value_type(u, TYPE_F64, 1);
    function = start_function(u, name, api->FunctionType(f64, ITEMS(LLVMTypeRef, f64, f64, f64), false),
                              target_of(TARGET_GENERIC), false);
    spell_fma(u, api->GetParam(function, 0), api->GetParam(function, 1), api->GetParam(function, 2));
    api->PositionBuilderAtEnd(u->builder, caller);
    return function;
}
