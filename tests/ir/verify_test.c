/* Correct functions like those that the lowering emits, and each of them damaged in one way. */
#include "ir/builder.h"
#include "ir/verify.h"

#include <criterion/criterion.h>
#include <string.h>

static Job job;
static Builder b;

static void release(void)
{
    job_free(&job);
}

TestSuite(verify, .fini = release);

static const Buffer *buffer(BufferKind kind, int64_t cells)
{
    return CLONE(&job, &((Buffer){kind, TYPE_F32, cells}), 1);
}

#define START(target, ...) start(target, (const Buffer *[]){__VA_ARGS__, NULL})
static void start(TargetId target, const Buffer **buffers)
{
    Buffers parameters = {0};
    while (*buffers) PUSH(&job, parameters, *buffers++);
    b = builder_start(&job, target_of(target), parameters);
}

#define AT(buffer, offset, ...) at(buffer, offset, (Term[]){__VA_ARGS__, {0}})
static Address at(const Buffer *in, int64_t offset, const Term *terms)
{
    Address address = {in, offset};
    while (terms->index) PUSH(&job, address.terms, *terms++);
    return address;
}

static Instr *declare(const Buffer *temporary, Area area, int64_t offset)
{
    Instr *instr = build_loop(&b, 0, NULL); /* only for its place and id */
    build_end(&b);
    *instr = (Instr){INSTR_DECLARE, instr->id, .address = {temporary}, .area = area, .offset = offset};
    return instr;
}

static Instr *loop(int64_t count)
{
    return build_loop(&b, count, NULL);
}

static void end(int blocks)
{
    while (blocks--) build_end(&b);
}

static void copy(Address to, Address from, int lanes)
{
    build_store(&b, to, build_load(&b, from, lanes, lanes), lanes);
}

static void fill(Address to, int lanes)
{
    build_store(&b, to, build_splat(&b, TYPE_F32, lanes, 0), lanes);
}

static void run_verifier(Job *in, void *proof)
{
    *(Proof *)proof = verify(in, "kernel", b.function);
}

/* `fault` is part of the message, or NULL for a function that must be proved without enumeration. */
static void expect(const char *fault)
{
    Proof proof = {0};
    bool proved = attempt(&job, run_verifier, &proof);
    if (!fault)
        cr_expect(proved && !proof.enumerated, "%s", job_error(&job));
    else
        cr_expect(!proved && strstr(job_error(&job), fault) &&
                      strstr(job_error(&job), "internal error: kernel"),
                  "wanted '%s', got: %s", fault, proved ? "a proof" : job_error(&job));
}

typedef enum {
    INTACT,
    LONG_LOOP,
    SHORT_LOOP,
    NO_MASK,
    SHORT_PACK,
    NO_FIRST_BLOCK,
    OVERLAPPING_TASKS,
    SHARED_PANEL
} Damage;

/* A blocked product of [m, 1024] and [1024, n], for m = 6 * 700 and n = 16 * 255 + 5. */
static void product(Damage damage)
{
    const int64_t m = 4200, n = 4085, k = 1024, kc = 256;
    const Buffer *x = buffer(BUFFER_INPUT, m * k), *y = buffer(BUFFER_INPUT, k * n),
                 *z = buffer(BUFFER_RESULT, m * n);
    const Buffer *panel = temporary_buffer(&job, TYPE_F32, kc * 16);
    START(TARGET_X86_64_V4, x, y, z);
    b.function->task_bytes = b.function->shared_bytes = buffer_bytes(panel);
    Instr *block = loop(k / kc), *j = loop(256);
    j->parallel = true;
    declare(panel, damage == SHARED_PANEL ? AREA_SHARED : AREA_TASK, 0);
    for (int last = 0; last < 2; last++) {
        int active = last && damage != NO_MASK ? 5 : 16;
        int64_t back = last && damage == OVERLAPPING_TASKS ? -1 : 0;
        build_when(&b, j, last ? 255 : 0, last ? 256 : 255);
        Instr *p = loop(kc - (damage == SHORT_PACK));
        build_store(&b, AT(panel, 0, {p, 16}),
                    build_load(&b, AT(y, 0, {block, kc * n}, {p, n}, {j, 16}), 16, active), 16);
        end(1);
        Instr *i = loop(m / 6 + (damage == LONG_LOOP) - (damage == SHORT_LOOP));
        p = loop(kc);
        build_load(&b, AT(panel, 0, {p, 16}), 16, 16);
        for (int row = 0; row < 6; row++)
            build_load(&b, AT(x, row * k, {i, 6 * k}, {block, kc}, {p, 1}), 1, 1);
        end(1);
        for (int later = damage == NO_FIRST_BLOCK; later < 2; later++) {
            build_when(&b, block, later, later ? k / kc : 1);
            for (int row = 0; row < 6; row++) {
                Address cells = AT(z, row * n + back, {i, 6 * n}, {j, 16});
                build_store(&b, cells,
                            later ? build_load(&b, cells, 16, active) : build_splat(&b, TYPE_F32, 16, 0),
                            active);
            }
            end(1);
        }
        end(2);
    }
    end(2);
}

Test(verify, product)
{
    const char *faults[] = {NULL,          "out of bounds", "left unwritten", "out of bounds",
                            "read before", "read before",   "one task",       "same shared scratch"};
    for (Damage damage = INTACT; damage <= SHARED_PANEL; damage++) {
        product(damage);
        expect(faults[damage]);
    }
}

Test(verify, counts_what_it_proved)
{
    product(INTACT);
    Proof proof = verify(&job, "kernel", b.function);
    cr_assert(proof.loads == 28 && proof.stores == 26 && proof.temporaries == 1 && proof.parallel_loops == 1);
}

Test(verify, a_pass_reads_what_earlier_ones_wrote)
{
    for (int lag = 1; lag <= 7; lag++)
        for (int given = lag - 1; given <= lag; given++)
            for (int64_t way = -1; way <= 1; way += 2) {
                const int64_t rows = 1000000, origin = way < 0 ? 4 * (rows - 1) : 0;
                const Buffer *y = buffer(BUFFER_RESULT, 4 * rows);
                START(TARGET_X86_64, y);
                for (int row = 0; row < given; row++) fill((Address){y, origin + way * 4 * row}, 4);
                Instr *t = loop(rows - lag);
                copy(AT(y, origin + way * 4 * lag, {t, way * 4}), AT(y, origin, {t, way * 4}), 4);
                end(1);
                expect(given == lag ? NULL : "read before");
                t->parallel = true;
                expect("one task");
            }
}

Test(verify, collapsed_tasks_may_not_shift_back_into_each_other)
{
    for (int parallel = 0; parallel < 3; parallel++) {
        const Buffer *y = buffer(BUFFER_RESULT, 1000L * 1001);
        START(TARGET_X86_64, y);
        Instr *i = loop(1000), *j = loop(251);
        i->parallel = parallel > 0;
        j->parallel = parallel > 1;
        build_when(&b, j, 0, 250);
        fill(AT(y, 0, {i, 1001}, {j, 4}), 4);
        end(1);
        build_when(&b, j, 250, 251);
        fill(AT(y, 997, {i, 1001}), 4);
        end(3);
        expect(parallel > 1 ? "one task" : NULL);
    }
}

Test(verify, gaps_are_neither_read_nor_written)
{
    const Argument rows = {
        "a", ROLE_MUTABLE, TYPE_F32, {2, (int64_t[]){100000, 3}}, LAYOUT_STRIDED, (int64_t[]){4, 1}};
    const Buffer a = {BUFFER_MUTABLE, TYPE_F32, argument_span(&rows), &rows};
    for (int damage = 0; damage < 3; damage++) {
        START(TARGET_X86_64_V4, &a);
        Address row = AT(&a, 0, {loop(99999), 4});
        build_store(&b, row, build_load(&b, row, 4, 3 + (damage == 1)), 3 + (damage == 2));
        end(1);
        expect(damage ? "cell 3 of a (f32[399999]) lies in a gap" : NULL);
    }
}

Test(verify, run_time_indices_prove_nothing_written)
{
    for (int damage = 0; damage < 5; damage++) {
        const Buffer *y = buffer(damage == 1 ? BUFFER_RESULT : BUFFER_MUTABLE, 40);
        START(TARGET_X86_64, y);
        Instr *n = build_splat(&b, TYPE_I64, 1, 10), *t = build_loop(&b, 0, n);
        fill(AT(y, 0, {damage == 2 ? t : damage == 3 ? n : build_check(&b, t, 10 + (damage == 4)), 4}), 4);
        end(1);
        expect((const char *[]){NULL, "left unwritten", "without a bound", "not checked",
                                "out of bounds"}[damage]);
    }
}

Test(verify, scratch_is_shared_only_by_lifetime)
{
    enum { AFTER, USED_AFTER, USED_NEXT_PASS, PAST_THE_END };
    for (int use = AFTER; use <= PAST_THE_END; use++) {
        const Buffer *y = buffer(BUFFER_MUTABLE, 4);
        const Buffer *one = temporary_buffer(&job, TYPE_F32, 16), *two = temporary_buffer(&job, TYPE_F32, 4);
        START(TARGET_X86_64, y);
        b.function->shared_bytes = 64;
        declare(one, AREA_SHARED, 0);
        fill((Address){one}, 4);
        loop(2);
        if (use == USED_NEXT_PASS) copy((Address){y}, (Address){one}, 4);
        declare(two, AREA_SHARED, use == PAST_THE_END ? 52 : 48);
        fill((Address){two}, 4);
        end(1);
        if (use == USED_AFTER) copy((Address){y}, (Address){one}, 4);
        expect(use == AFTER ? NULL : use == PAST_THE_END ? "outside the scratch" : "temporaries overlap");
    }
}

Test(verify, a_temporary_starts_afresh_on_each_pass)
{
    const Buffer *y = buffer(BUFFER_MUTABLE, 4), *t = temporary_buffer(&job, TYPE_F32, 4);
    START(TARGET_X86_64, y);
    Instr *i = loop(2);
    declare(t, AREA_STACK, 0);
    Instr *when = build_when(&b, i, 0, 2);
    fill((Address){t}, 4);
    end(1);
    copy((Address){y}, (Address){t}, 4);
    end(1);
    expect(NULL);
    when->count = 1;
    expect("read before");
}

Test(verify, routines_are_followed_with_their_arguments)
{
    const Buffer *from = buffer(BUFFER_INPUT, 0), *to = buffer(BUFFER_RESULT, 0);
    START(TARGET_X86_64, from, to);
    Instr *count = build_integer(&b), *stride = build_integer(&b), *i = build_loop(&b, 0, count);
    copy(AT(to, 0, {i, 1, stride}), AT(from, 0, {i, 4}), 4);
    end(1);
    Function *routine = b.function;
    routine->name = "spread";
    for (int damage = 0; damage < 4; damage++) {
        const Buffer *x = buffer(BUFFER_INPUT, 800000), *y = buffer(BUFFER_RESULT, 800000);
        START(TARGET_X86_64, x, y);
        Instr *half = loop(2);
        build_call(&b, routine, (Address[]){AT(x, 0, {half, 400000}), AT(damage == 3 ? x : y, 0, {half, 4})},
                   (int64_t[]){100000 + (damage == 1), 8 - (damage == 2)});
        end(1);
        expect(
            (const char *[]){NULL, "in spread", "left unwritten", "input or a constant is written"}[damage]);
    }
}

Test(verify, streams_are_accesses)
{
    for (int extra = -1; extra <= 1; extra++) {
        const Buffer *x = buffer(BUFFER_INPUT, 1000), *y = buffer(BUFFER_RESULT, 1000);
        START(TARGET_X86_64, x, y);
        build_stream(&b, (Address){y}, (Address){x}, 1000 + extra);
        expect(extra < 0 ? "cell 999" : extra ? "out of bounds" : NULL);
    }
}

Test(verify, small_kernels_are_enumerated_as_a_last_resort)
{
    const Buffer *y = buffer(BUFFER_RESULT, 10);
    START(TARGET_GENERIC, y);
    Instr *t = loop(10);
    fill(AT(y, 0, {t, 1}), 1);
    build_load(&b, (Address){y}, 1, 1);
    end(1);
    cr_assert(verify(&job, "kernel", b.function).enumerated);
}

Test(verify, malformed_instructions)
{
    const char *faults[] = {NULL,           "no such mask",    "fit a register",
                            "wrong type",   "not a primitive", "not visible",
                            "not visible",  "does not exist",  "64 KiB",
                            "nor declared", "carries a value", "far out of bounds"};
    for (int damage = 0; damage < COUNT_OF(faults); damage++) {
        const Buffer *y = buffer(BUFFER_MUTABLE, 64),
                     *t = temporary_buffer(&job, TYPE_F32, damage == 8 ? 16384 : 8);
        START(TARGET_X86_64_V3, y);
        if (damage != 9) declare(t, AREA_STACK, 0);
        Instr *zero = build_splat(&b, TYPE_F32, damage == 2 ? 16 : 8, 0), *i = loop(8),
              *total = build_carry(&b, zero);
        Instr *x = build_load(&b, AT(y, 0, {i, damage == 11 ? INT64_MAX / 2 : 8}), 8, 7);
        Instr *sum = total->args[1] =
            build_apply(&b, damage == 4 ? OP_XOR : OP_ADD, TYPE_F32, total, damage == 3 ? i : x, NULL);
        i->parallel = damage == 10;
        end(1);
        Instr *turned =
            build_shuffle(&b, damage == 5 ? sum : total, NULL, 8, (signed char[]){1, 0, 3, 2, 5, 4, 7, 6});
        if (damage == 7) turned->picks[0] = 8;
        build_store(&b, AT(t, 0, {damage == 6 ? i : NULL, 1}), turned, 8 - (damage == 1));
        expect(faults[damage]);
    }
}

Test(verify, prints)
{
    const Buffer *y = buffer(BUFFER_RESULT, 9);
    START(TARGET_X86_64_V4, y);
    Instr *i = loop(3);
    i->parallel = true;
    build_when(&b, i, 1, 3);
    build_store(&b, AT(y, 1, {i, 3}), build_splat(&b, TYPE_F32, 4, bits_of_double(TYPE_F32, 0.5)), 3);
    end(2);
    Text text = {&job};
    function_print(&text, b.function);
    cr_assert_str_eq(text_string(&text), "function($p0: f32[9]) for x86-64-v4\n"
                                         "  for %0 < 3 parallel\n"
                                         "    when 1 <= %0 < 3\n"
                                         "      %2 = constant f32x4 0.5\n"
                                         "      store f32x4 $p0[1 + 3*%0], %2 first 3\n");
}
