/* Without the instruction, a multiply-add is libm's. Those of embedded systems, such as newlib, round twice,
 * so there kiln brings its own. */
#if defined(__GNUC__) && !defined(__unix__) && !defined(__APPLE__) && !defined(__FMA__)
#if !defined(__FP_FAST_FMAF) && !defined(__ARM_FEATURE_FMA) && !defined(__riscv_flen)
#define KILN_OWN_FMA_F32
#endif
#if !defined(__FP_FAST_FMA) && !(defined(__ARM_FEATURE_FMA) && __ARM_FP & 8) && \
    !(defined(__riscv_flen) && __riscv_flen >= 64)
#define KILN_OWN_FMA_F64
#endif
#endif

#if defined(KILN_OWN_FMA_F32) || defined(KILN_OWN_FMA_F64)
typedef union {
    double value;
    uint64_t bits;
} kiln_f64;

/* The product is exact in f64. An inexact sum is made odd, so that rounding it again is harmless. */
__attribute__((unused)) static float kiln_fma_f32(float a, float b, float c)
{
    double product = (double)a * b;
    kiln_f64 sum = {product + c};
    double of_c = sum.value - product, lost = (product - (sum.value - of_c)) + (c - of_c);
    if ((lost < 0 || lost > 0) && !(sum.bits & 1)) sum.bits += (lost > 0) == (sum.value > 0) ? 1 : UINT64_MAX;
    return (float)sum.value;
}

typedef struct {
    uint64_t high, low;
} kiln_wide;

static kiln_wide kiln_add(kiln_wide x, kiln_wide y)
{
    return (kiln_wide){x.high + y.high + (x.low + y.low < y.low), x.low + y.low};
}

static kiln_wide kiln_negate(kiln_wide x)
{
    return (kiln_wide){-x.high - (x.low != 0), -x.low};
}

/* The lowest bit says whether any were lost. */
static kiln_wide kiln_shift_right(kiln_wide x, int count)
{
    for (count = count < 128 ? count : 128; count > 0; count -= 32) {
        int step = count < 32 ? count : 32;
        x = (kiln_wide){x.high >> step, x.high << (64 - step) | x.low >> step | (x.low << (64 - step) != 0)};
    }
    return x;
}

/* A magnitude that is finite and not zero, as 63 bits times 2^scale. */
static uint64_t kiln_digits(kiln_f64 x, int *scale)
{
    int exponent = (int)(x.bits >> 52 & 0x7FF);
    uint64_t digits = x.bits << 12 >> 2 | (uint64_t)(exponent != 0) << 62;
    for (*scale = (exponent ? exponent : 1) - 1085; !(digits >> 62); --*scale) digits *= 2;
    return digits;
}

/* The sum is taken in 128-bit integers, and rounded to the nearest with two spare bits. */
__attribute__((unused)) static double kiln_fma_f64(double a, double b, double c)
{
    if (a == 0 || b == 0 || !__builtin_isfinite(a) || !__builtin_isfinite(b)) return a * b + c;
    if (c == 0 || !__builtin_isfinite(c)) return c == 0 ? a * b : c;
    int a_scale, b_scale, c_scale;
    uint64_t x = kiln_digits((kiln_f64){a}, &a_scale), y = kiln_digits((kiln_f64){b}, &b_scale);
    uint64_t cross = (x >> 32) * (uint32_t)y + (y >> 32) * (uint32_t)x;
    kiln_wide product = kiln_add((kiln_wide){(x >> 32) * (y >> 32), (uint64_t)(uint32_t)x * (uint32_t)y},
                                 (kiln_wide){cross >> 32, cross << 32});
    kiln_wide addend = {kiln_digits((kiln_f64){c}, &c_scale) / 2, 0};
    int product_scale = a_scale + b_scale, addend_scale = c_scale - 63;
    int scale = product_scale > addend_scale ? product_scale : addend_scale;
    product = kiln_shift_right(product, scale - product_scale);
    addend = kiln_shift_right(addend, scale - addend_scale);
    kiln_wide sum =
        kiln_add((a < 0) != (b < 0) ? kiln_negate(product) : product, c < 0 ? kiln_negate(addend) : addend);
    uint64_t negative = sum.high >> 63;
    if (negative) sum = kiln_negate(sum);
    if (!sum.high && !sum.low) return 0;

    int exponent = scale + 126 + 1022; /* biased, less the one that the leading digit adds */
    for (; !(sum.high >> 62); exponent--) sum = kiln_add(sum, sum);
    uint64_t digits = kiln_shift_right(sum, 72 + (exponent < 0 ? -exponent : 0)).low;
    uint64_t bits = ((uint64_t)(exponent < 0 ? 0 : exponent) << 52) + (digits + 1 + (digits >> 2 & 1)) / 4;
    uint64_t infinity = (uint64_t)0x7FF << 52;
    return (kiln_f64){.bits = (bits < infinity ? bits : infinity) | negative << 63}.value;
}
#endif
