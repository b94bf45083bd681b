/* libkiln compiles a plan while the program runs, and gives the functions that `kiln gen` would have
 * made, with the same bits. It needs no compiler, headers or temporary files on the machine.
 *
 *     kiln_module *module = kiln_compile("def twice(x: f32[8]): return x + x", NULL, &error);
 *     int (*twice)(const float *, float *) = (int (*)(const float *, float *))kiln_lookup(module, "twice");
 *
 * Any function may be called from any thread, and on both sides of a fork. None prints or exits. */
#ifndef KILN_H
#define KILN_H

#include "kiln_runtime.h"

#ifdef __cplusplus
extern "C" {
#endif

#ifndef KILN_API
#define KILN_API __attribute__((visibility("default")))
#endif

typedef enum kiln_engine {
    KILN_ENGINE_DEFAULT, /* libtcc if it is present, else ORC */
    KILN_ENGINE_TCC,     /* compiles in under a millisecond, around prebuilt vector routines */
    KILN_ENGINE_ORC      /* LLVM: tens of milliseconds, for ahead-of-time speed */
} kiln_engine;

/* All zeros are the defaults. */
typedef struct kiln_options {
    const char *const *definitions; /* "NAME=VALUE", as for -D */
    size_t definition_count;
    kiln_engine engine;
    const char *load_folder; /* the folder that `load` may read, or NULL for none */
    const char *plan_name;   /* the file name in error messages; "<plan>" if NULL */
    int unchecked;           /* leaves out the overlap test, as --unchecked does */
} kiln_options;

typedef enum kiln_type { KILN_BOOL, KILN_U8, KILN_I32, KILN_I64, KILN_F32, KILN_F64 } kiln_type;
typedef enum kiln_role { KILN_INPUT, KILN_MUTABLE, KILN_RESULT } kiln_role;

typedef struct kiln_argument {
    const char *name; /* as in the plan; results are "out", or "out0", "out1", ... */
    kiln_role role;
    kiln_type type;
    int rank;
    const int64_t *extents;
    const int64_t *strides; /* in elements; for a Packed argument, those of the array before packing */
    int by_value;           /* the kernel's own function takes the value, not a pointer */
    int packed;
    size_t packed_bytes;
} kiln_argument;

/* What the generated header would say. It lives as long as its module. */
typedef struct kiln_kernel {
    const char *name;
    const char *doc; /* or NULL */
    size_t argument_count;
    const kiln_argument *arguments; /* the parameters, then the results */
} kiln_kernel;

typedef struct kiln_module kiln_module;
typedef void (*kiln_function)(void);

KILN_API const char *kiln_version(void);
/* Whether this libkiln was built with the engine, and can load it on this machine. */
KILN_API int kiln_has_engine(kiln_engine engine);

/* Compiles for this processor. `options` and `error` may be NULL. On failure it returns NULL, and *error
 * is what the command line would print, to be passed to free(); it is NULL if memory ran out for that too. */
KILN_API kiln_module *kiln_compile(const char *plan, const kiln_options *options, char **error);
/* Any function of the generated header (NAME, NAME_with, NAME_pack_ARGUMENT), to be cast to its type
 * there; NULL for any other symbol. */
KILN_API kiln_function kiln_lookup(const kiln_module *module, const char *symbol);
/* Frees the code and the descriptions. None of its kernels may still be running. NULL is ignored. */
KILN_API void kiln_release(kiln_module *module);

KILN_API size_t kiln_kernel_count(const kiln_module *module);
/* In the plan's order. Both give NULL if there is no such kernel. */
KILN_API const kiln_kernel *kiln_kernel_at(const kiln_module *module, size_t index);
KILN_API const kiln_kernel *kiln_kernel_named(const kiln_module *module, const char *name);
KILN_API size_t kiln_scratch_bytes(const kiln_kernel *kernel, int threads);

/* Calls a kernel whose type the caller cannot spell, and returns its status. There is a pointer for each
 * argument, by-value ones included. `context` may be NULL. Past a thousand arguments it may
 * return KILN_NO_MEMORY. */
KILN_API int kiln_call(const kiln_kernel *kernel, const kiln_context *context, void *const *arguments);
/* Converts a Packed argument into `packed_bytes` bytes. Returns 0, or -1 if that one is not Packed. */
KILN_API int kiln_pack(const kiln_kernel *kernel, size_t argument, const void *plain, void *packed);

#ifdef __cplusplus
}
#endif

#endif
