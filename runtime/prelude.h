/* The results are defined to the bit, so the compiler may not change the arithmetic. */
#if defined(__FAST_MATH__) || defined(__ASSOCIATIVE_MATH__) || defined(__RECIPROCAL_MATH__) || \
    defined(__NO_SIGNED_ZEROS__) || (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__)
#error "kiln's kernels need IEEE arithmetic: compile this file without -ffast-math and its parts"
#endif
#if defined(__FLT_EVAL_METHOD__) && __FLT_EVAL_METHOD__ == 2
#error "kiln's kernels need each operation rounded to its own type, which the x87 does not do"
#endif

#ifdef __GNUC__
#define KILN_ALIGNED __attribute__((aligned(64)))
#define KILN_STARTS_PAGE __attribute__((aligned(4096)))
#define KILN_MAY_ALIAS __attribute__((may_alias))
#define KILN_NOINLINE __attribute__((noinline))
#define KILN_RARELY(condition) __builtin_expect(condition, 0)
/* A plan may compare a value with itself, or a byte with -1. */
#pragma GCC diagnostic ignored "-Wtautological-compare"
#pragma GCC diagnostic ignored "-Wtype-limits"
/* Or fill an array, and then read only cells that are still in registers. */
#pragma GCC diagnostic ignored "-Wunused-but-set-variable"
#else
#define KILN_ALIGNED
#define KILN_STARTS_PAGE
#define KILN_MAY_ALIAS
#define KILN_NOINLINE
#define KILN_RARELY(condition) (condition)
#endif

#if defined(__GNUC__) && !defined(__clang__)
/* kiln has proved what these can only guess at. */
#pragma GCC diagnostic ignored "-Warray-bounds"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
