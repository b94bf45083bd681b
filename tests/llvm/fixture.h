/* Loop IR written by hand, wrapped as a module of one kernel called `f`. */
#ifndef KILN_TESTS_LLVM_FIXTURE_H
#define KILN_TESTS_LLVM_FIXTURE_H

#include "backends/llvm/llvm.h"
#include "ir/builder.h"
#include "runtime/kiln_runtime.h"

#include <criterion/criterion.h>

/* A test whose body has a `job`, in which any failure fails the test. */
#define LLVM_TEST(suite, name) \
    static void suite##_##name##_work(Job *job, void *unused); \
    Test(suite, name) \
    { \
        if (!llvm_is_available()) cr_skip_test("no LLVM"); \
        Job job = {0}; \
        bool done = attempt(&job, suite##_##name##_work, NULL); \
        cr_expect(done, "%s", done ? "" : job_error(&job)); \
        job_free(&job); \
    } \
    static void suite##_##name##_work(Job *job, __attribute__((unused)) void *unused)

typedef struct {
    Builder b;
    Graph *graph;
} Sketch;

typedef int KernelOf2(const void *in, void *out);
typedef int KernelOf2With(const kiln_context *context, const void *in, void *out);

/* f(const in_type in[cells], out_type out[cells]) */
Sketch sketch_start(Job *job, TargetId target, Type in_type, Type out_type, int64_t cells);
Address sketch_in(const Sketch *s, int64_t offset);
Address sketch_out(const Sketch *s, int64_t offset);
Address sketch_declare(Sketch *s, Type type, int64_t cells, Area area);
Module *sketch_module(Sketch *s);

#endif
