/* The loops are already vectorised, unrolled and ordered: the compiler is to leave them so. */
#if defined(__clang__)
#define KILN_HAS_BUILTIN(name) __has_builtin(name)
#define KILN_AS_WRITTEN __attribute__((no_builtin("memcpy", "memmove", "memset"), min_vector_width(512)))
#define KILN_ROLLED _Pragma("clang loop unroll(disable) vectorize(disable) interleave(disable)")
#define KILN_UNTUNED
#elif defined(__GNUC__)
#define KILN_UNTUNED ",tune=generic" /* tuned for Zen, it would keep sums in integer registers */
#define KILN_HAS_BUILTIN(name) 0
#define KILN_AS_WRITTEN
#define KILN_ROLLED /* not `GCC unroll 1`, which makes gcc unroll every loop of two passes */
/* Below -O2, every vector would have a place on the stack, and no function would end with vzeroupper. */
#pragma GCC optimize("O2", "no-tree-vectorize", "no-tree-loop-distribute-patterns", "no-predictive-commoning")
#pragma GCC optimize("no-tree-ter", "no-tree-sink", "no-schedule-insns", "no-unroll-loops", "no-peel-loops")
/* As one variable for the whole loop, a sum is copied to and from each multiply-add, and then spilled. */
#pragma GCC optimize("no-tree-coalesce-vars")
#else
#error "this file needs gcc or clang: for another compiler, generate it with --target generic"
#endif

/* A load is made where it is written. Hoisted out of a loop, or kept from one for the code after it, it would
 * only be spilled. */
#define KILN_FORGET_LOADS() __asm volatile("" ::: "memory")
#define KILN_FOR(...) \
    KILN_ROLLED for (__VA_ARGS__) if (__extension__({ \
                                          KILN_FORGET_LOADS(); \
                                          1; \
                                      }))
/* Makes that hold for a local array too. */
#define KILN_IN_MEMORY(array) __asm volatile("" : : "r"(array))
