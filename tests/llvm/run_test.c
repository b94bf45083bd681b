/* Runs each kind of instruction through ORC, on every target that this processor has. */
#include "tests/llvm/fixture.h"

#include <fenv.h>
#include <math.h>
#include <string.h>

#define EACH_TARGET_HERE(id) \
    for (TargetId id = 0; id < (TargetId)TARGET_COUNT; id++) \
        if (target_runs_here(target_of(id)))

static int lanes_of(TargetId target, Type type)
{
    return MAX(1, target_of(target)->vector_bytes / MAX(type_size(type), 4));
}

static int run(Sketch *s, const void *in, void *out)
{
    Loaded *loaded = load_through_orc(s->b.job, sketch_module(s));
    KernelOf2 *f = (KernelOf2 *)loaded_find(loaded, "f");
    feclearexcept(FE_ALL_EXCEPT);
    int status = f(in, out);
    cr_expect(!fetestexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW));
    loaded_release(loaded);
    return status;
}

LLVM_TEST(run, hidden_lanes_raise_no_flag)
{
    EACH_TARGET_HERE(target)
    {
        if (lanes_of(target, TYPE_F32) < 4) continue;
        Sketch s = sketch_start(job, target, TYPE_F32, TYPE_F32, 8);
        Instr *whole = build_load(&s.b, sketch_in(&s, 0), 4, 4),
              *pair = build_load(&s.b, sketch_in(&s, 4), 2, 2);
        Instr *low = build_shuffle(&s.b, whole, NULL, 2, (signed char[]){0, 1});
        Instr *ratio = build_apply(&s.b, OP_DIV, TYPE_F32, pair, pair, NULL);
        build_store(&s.b, sketch_out(&s, 0), build_apply(&s.b, OP_DIV, TYPE_F32, low, ratio, NULL), 2);
        build_store(&s.b, sketch_out(&s, 2), build_apply(&s.b, OP_SQRT, TYPE_F32, low, NULL, NULL), 2);
        build_store(&s.b, sketch_out(&s, 4), build_apply(&s.b, OP_MUL, TYPE_F32, low, pair, NULL), 2);
        build_store(&s.b, sketch_out(&s, 6), build_apply(&s.b, OP_SUB, TYPE_F32, low, low, NULL), 2);
        build_store(&s.b, sketch_out(&s, 8), whole, 4);
        float in[8] = {4, 9, -INFINITY, -3e38F, 2, 3}, out[12];
        cr_expect_eq(run(&s, in, out), KILN_OK);
        cr_expect_arr_eq(out, ((float[]){4, 9, 2, 3, 8, 27, 0, 0}), 8 * sizeof(float));
    }
}

LLVM_TEST(run, a_stream_copies_its_cells_at_any_alignment)
{
    enum { ROOM = 96 };
    static const int counts[] = {3, 16, 53};
    EACH_TARGET_HERE(target)
    {
        for (int n = 0; n < COUNT_OF(counts); n++) {
            Sketch s = sketch_start(job, target, TYPE_I32, TYPE_I32, counts[n]);
            build_stream(&s.b, sketch_out(&s, 0), sketch_in(&s, 0), counts[n]);
            Loaded *loaded = load_through_orc(job, sketch_module(&s));
            for (int shift = 0; shift <= 16; shift++) {
                int32_t in[ROOM], out[ROOM] = {0}, expected[ROOM] = {0};
                for (int i = 0; i < counts[n]; i++) in[i] = expected[shift + i] = i + 1;
                cr_expect_eq(((KernelOf2 *)loaded_find(loaded, "f"))(in, out + shift), KILN_OK);
                cr_expect_arr_eq(out, expected, sizeof out);
            }
            loaded_release(loaded);
        }
    }
}

/* out[0] = the in[0]th Fibonacci number, by carries that pass to each other; out[1] = in[in[1]]. */
LLVM_TEST(run, counts_and_indices_come_at_run_time)
{
    Sketch s = sketch_start(job, TARGET_GENERIC, TYPE_I64, TYPE_I64, 3);
    Address kept = sketch_declare(&s, TYPE_I64, 1, AREA_SHARED); /* a bad index must free it */
    Instr *zero = build_splat(&s.b, TYPE_I64, 1, 0), *one = build_splat(&s.b, TYPE_I64, 1, 1);
    build_loop(&s.b, 0, build_load(&s.b, sketch_in(&s, 0), 1, 1));
    Instr *next = build_carry(&s.b, one), *current = build_carry(&s.b, zero);
    next->args[1] = build_apply(&s.b, OP_ADD, TYPE_I64, current, next, NULL);
    current->args[1] = next;
    build_end(&s.b);
    build_store(&s.b, kept, current, 1);
    Instr *index = build_check(&s.b, build_load(&s.b, sketch_in(&s, 1), 1, 1), 3);
    build_store(&s.b, sketch_out(&s, 0), build_load(&s.b, kept, 1, 1), 1);
    build_store(&s.b, sketch_out(&s, 1),
                build_load(&s.b, address_plus(job, sketch_in(&s, 0), index, 1), 1, 1), 1);

    int64_t out[3] = {0};
    cr_expect(run(&s, (int64_t[]){10, -1, 7}, out) == KILN_OK && out[0] == 55 && out[1] == 7);
    cr_expect(run(&s, (int64_t[]){-5, -3, 7}, out) == KILN_OK && out[0] == 0 && out[1] == -5);
    cr_expect_eq(run(&s, (int64_t[]){1, 3, 7}, out), KILN_BAD_INDEX);
    cr_expect_eq(run(&s, (int64_t[]){1, -4, 7}, out), KILN_BAD_INDEX);
    cr_expect_eq(run(&s, (int64_t[]){1, INT64_MIN, 7}, out), KILN_BAD_INDEX);
    int64_t both[6] = {0};
    cr_expect_eq(run(&s, both, both + 2), KILN_OVERLAP);
    cr_expect_eq(run(&s, both + 2, both), KILN_OVERLAP);
    cr_expect_eq(run(&s, both, both + 3), KILN_OK);
}

static void backwards(void *pool, void (*task)(void *, size_t), void *closure, size_t count)
{
    *(size_t *)pool = count;
    while (count--) task(closure, count);
}

/* out[i, j, :] = in[i, j, :] * in[0, 0, :], by way of each task's scratch. */
LLVM_TEST(run, tasks_share_a_nest_of_loops)
{
    enum { ROWS = 3, COLUMNS = 5, MOST = ROWS * COLUMNS * MAX_LANES };
    EACH_TARGET_HERE(target)
    {
        int lanes = lanes_of(target, TYPE_F32), cells = ROWS * COLUMNS * lanes;
        Sketch s = sketch_start(job, target, TYPE_F32, TYPE_F32, cells);
        Instr *factor = build_load(&s.b, sketch_in(&s, 0), lanes, lanes);
        Instr *i = build_loop(&s.b, ROWS, NULL), *j = build_loop(&s.b, COLUMNS, NULL);
        i->parallel = j->parallel = true;
        Address own = sketch_declare(&s, TYPE_F32, lanes, AREA_TASK);
        Address from = address_plus(job, address_plus(job, sketch_in(&s, 0), i, COLUMNS * lanes), j, lanes),
                to = from;
        to.buffer = sketch_out(&s, 0).buffer;
        build_store(&s.b, own, build_load(&s.b, from, lanes, lanes), lanes);
        build_store(&s.b, to,
                    build_apply(&s.b, OP_MUL, TYPE_F32, build_load(&s.b, own, lanes, lanes), factor, NULL),
                    lanes);
        build_end(&s.b);
        build_end(&s.b);

        Loaded *loaded = load_through_orc(job, sketch_module(&s));
        for (int threads = -1; threads <= 17; threads += 2) {
            float in[MOST], out[MOST] = {0};
            for (int n = 0; n < cells; n++) in[n] = (float)n + 2;
            size_t tasks = 1;
            kiln_context context = {NULL, threads, backwards, &tasks};
            cr_expect_eq(((KernelOf2With *)loaded_find(loaded, "f_with"))(&context, in, out), KILN_OK);
            cr_expect_eq((int)tasks, MIN(MAX(threads, 1), ROWS * COLUMNS));
            for (int n = 0; n < cells; n++) cr_assert_eq(out[n], in[n] * in[n % lanes]);
        }
        cr_expect_null(loaded_find(loaded, "malloc"));
        loaded_release(loaded);
    }
}
