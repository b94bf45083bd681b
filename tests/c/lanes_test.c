/* Every operation, conversion and kind of shuffle, at every type and width of a target. Each is built
 * twice, as vectors and lane by lane for `generic`, and a program made of both compares their bits. */
#include "backends/c/c.h"
#include "ir/builder.h"

#include <criterion/criterion.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define TARGETS "'" TESTS_FOLDER "/targets'"

enum { INPUT_CELLS = 64, OUTPUT_CELLS = 1 << 14, RANDOM_SHUFFLES = 4 };

typedef struct {
    Instr *vector, *lanes[MAX_LANES];
} Twin;

typedef struct {
    Job *job;
    const Target *target;
    Builder vectors, scalars;
    Buffer inputs[TYPE_COUNT], outputs[TYPE_COUNT];
    int64_t written[TYPE_COUNT];
    unsigned seed;
} Maker;

static int random_below(Maker *m, int limit)
{
    return rand_r(&m->seed) % limit;
}

static bool fits(const Maker *m, Type type, int lanes)
{
    return lanes <= MAX_LANES && lanes * type_size(type) <= m->target->vector_bytes;
}

static Twin load_first(Maker *m, Type type, int lanes, int active)
{
    Address at = {&m->inputs[type], random_below(m, INPUT_CELLS - lanes)};
    Twin x = {build_load(&m->vectors, at, lanes, active)};
    for (int lane = 0; lane < lanes; lane++, at.offset++)
        x.lanes[lane] =
            lane < active ? build_load(&m->scalars, at, 1, 1) : build_splat(&m->scalars, type, 1, 0);
    return x;
}

static Twin load(Maker *m, Type type, int lanes)
{
    return load_first(m, type, lanes, lanes);
}

static void store_first(Maker *m, Twin x, int active)
{
    Address at = {&m->outputs[x.vector->type], m->written[x.vector->type]};
    build_store(&m->vectors, at, x.vector, active);
    for (int lane = 0; lane < active; lane++, at.offset++) build_store(&m->scalars, at, x.lanes[lane], 1);
    m->written[x.vector->type] = at.offset + 1; /* a gap shows a store that is too wide */
    cr_assert_lt(at.offset + MAX_LANES, OUTPUT_CELLS);
}

static void store(Maker *m, Twin x)
{
    store_first(m, x, x.vector->lanes);
}

static Twin constant(Maker *m, Type type, int lanes, const Bits *bits)
{
    Twin x = {build_constant(&m->vectors, type, lanes, bits)};
    for (int lane = 0; lane < lanes; lane++) x.lanes[lane] = build_splat(&m->scalars, type, 1, bits[lane]);
    return x;
}

static Twin splat(Maker *m, Type type, int lanes, Bits bits)
{
    Bits all[MAX_LANES];
    for (int lane = 0; lane < lanes; lane++) all[lane] = bits;
    return constant(m, type, lanes, all);
}

static Twin apply(Maker *m, Op op, Type type, Twin a, Twin b, Twin c)
{
    Twin x = {build_apply(&m->vectors, op, type, a.vector, b.vector, c.vector)};
    for (int lane = 0; lane < a.vector->lanes; lane++)
        x.lanes[lane] = build_apply(&m->scalars, op, type, a.lanes[lane], b.lanes[lane], c.lanes[lane]);
    return x;
}

static const Twin none;

static Twin shuffle(Maker *m, Twin a, Twin b, int lanes, const signed char *picks)
{
    Twin x = {build_shuffle(&m->vectors, a.vector, b.vector, lanes, picks)};
    for (int lane = 0, from = a.vector->lanes; lane < lanes; lane++)
        if (picks[lane] != ANY_LANE)
            x.lanes[lane] = picks[lane] < from ? a.lanes[picks[lane]] : b.lanes[picks[lane] - from];
    return x;
}

static Twin comparison(Maker *m, Type type, int lanes)
{
    return type == TYPE_BOOL ? load(m, type, lanes)
                             : apply(m, OP_LT, TYPE_BOOL, load(m, type, lanes), load(m, type, lanes), none);
}

static bool takes(Op op, Type type)
{
    if (op >= OP_SELECT) return false;
    if (op >= OP_SHIFT_LEFT) return type == TYPE_I32 || type == TYPE_I64;
    if (op >= OP_AND) return !type_is_float(type);
    if (op == OP_DIV || op == OP_SQRT || op == OP_FMA || op == OP_UNORDERED) return type_is_float(type);
    return type != TYPE_BOOL;
}

static void operations(Maker *m, Type type, int lanes)
{
    for (int op = 0; op < OP_COUNT; op++) {
        if (!takes(op, type)) continue;
        Twin args[MAX_OPERANDS] = {0};
        for (int i = 0; i < op_operands(op); i++) args[i] = load(m, type, lanes);
        if (op >= OP_SHIFT_LEFT) args[1] = splat(m, type, lanes, 7);
        store(m,
              apply(m, op, op >= OP_LT && op <= OP_UNORDERED ? TYPE_BOOL : type, args[0], args[1], args[2]));
    }
    Bits ones = type == TYPE_BOOL ? 1 : UINT64_MAX >> (64 - 8 * type_size(type)), mixed[MAX_LANES];
    for (int lane = 0; lane < lanes; lane++) mixed[lane] = bits_of_integer(type, random_below(m, 3) - 1);
    const Twin choices[] = {splat(m, type, lanes, 0), splat(m, type, lanes, ones),
                            constant(m, type, lanes, mixed)};
    for (int i = 0; i < COUNT_OF(choices); i++) {
        store(m, apply(m, OP_SELECT, type, comparison(m, type, lanes), choices[i], load(m, type, lanes)));
        store(m, apply(m, OP_SELECT, type, comparison(m, type, lanes), load(m, type, lanes), choices[i]));
    }
    for (int lane = 0; lane < lanes; lane++) mixed[lane] = lane % 3 == 1;
    store(m, apply(m, OP_SELECT, type, constant(m, TYPE_BOOL, lanes, mixed), load(m, type, lanes),
                   load(m, type, lanes)));
    for (int active = 1; active < lanes && type_size(type) > 1; active = 2 * active + 1) {
        if (m->target->masked_loads) store(m, load_first(m, type, lanes, active));
        if (m->target->masked_stores) store_first(m, load(m, type, lanes), active);
    }
}

static void conversions(Maker *m, Type from, Type to, int lanes)
{
    store(m, apply(m, OP_SELECT, to, comparison(m, from, lanes), load(m, to, lanes), load(m, to, lanes)));
    store(m, apply(m, OP_XOR, TYPE_BOOL, comparison(m, from, lanes), comparison(m, to, lanes), none));
    if (from == to) return;
    Twin x = load(m, from, lanes);
    if (type_size(from) == type_size(to) && type_size(to) > 1)
        store(m, apply(m, OP_BITCAST, to, x, none, none));
    if (type_is_float(from) && !type_is_float(to) && to != TYPE_BOOL) {
        x = apply(m, OP_LESSER_OF, from, x, splat(m, from, lanes, bits_of_double(from, 200)), none);
        x = apply(m, OP_GREATER_OF, from, x,
                  splat(m, from, lanes, bits_of_double(from, to == TYPE_U8 ? 0 : -200)), none);
    }
    store(m, apply(m, OP_CONVERT, to, x, none, none));
}

/* Stores the lanes that are defined, through a further shuffle if some are not. */
static void store_shuffle(Maker *m, Twin a, Twin b, int lanes, const signed char *picks)
{
    Twin x = shuffle(m, a, b, lanes, picks);
    signed char defined[MAX_LANES];
    for (int lane = 0; lane < lanes; lane++) defined[lane] = (signed char)(x.lanes[lane] ? lane : 0);
    store(m, shuffle(m, x, none, lanes, defined));
}

static void shuffles(Maker *m, Type type, int from, int to)
{
    Type compared = type == TYPE_BOOL && fits(m, TYPE_F64, from) ? TYPE_F64 : type;
    signed char picks[MAX_LANES];
    for (int kind = 0; kind < 4 + RANDOM_SHUFFLES; kind++) {
        for (int lane = 0; lane < to; lane++) {
            const int regular[] = {lane % from, lane % (2 * from), MAX(from - to, 0) + lane % from, from - 1};
            int pick = kind < 4 ? regular[kind] : random_below(m, kind % 2 ? from : 2 * from);
            if (type == TYPE_BOOL && to == 1 && pick % 16 == 15) pick--; /* Bochs's kshiftrw 15 is wrong */
            picks[lane] = (signed char)(kind >= 6 && lane && random_below(m, 2) ? ANY_LANE : pick);
        }
        Twin a = compared == type ? load(m, type, from) : comparison(m, compared, from);
        store_shuffle(m, a, load(m, type, from), to, picks);
        if (kind == 3 && type_is_float(type))
            store(m, apply(m, OP_FMA, type, load(m, type, to), shuffle(m, a, none, to, picks),
                           load(m, type, to)));
    }
}

static void build_everything(Maker *m)
{
    for (int type = 0; type < TYPE_COUNT; type++) {
        for (int lanes = 1; fits(m, type, lanes); lanes *= 2) {
            operations(m, type, lanes);
            for (int other = 0; other < TYPE_COUNT; other++)
                if (fits(m, other, lanes)) conversions(m, type, other, lanes);
            for (int to = 1; fits(m, type, to); to *= 2) shuffles(m, type, lanes, to);
        }
    }
}

static void save_kernel(Job *job, const char *folder, const char *name, const Graph *graph,
                        const Function *function)
{
    Kernel kernel = {name, graph};
    PUSH(job, kernel.variants, function);
    Module module = {"lanes.plan", .unchecked = true};
    PUSH(job, module.targets, function->target);
    PUSH(job, module.kernels, kernel);
    Text source = {job}, data = {job};
    write_c(&source, &data, &module);
    FILE *file = fopen(formatted(job, "%s/%s.c", folder, name), "w");
    cr_assert(file && fputs(text_string(&source), file) >= 0 && fclose(file) == 0);
}

typedef struct {
    TargetId target;
    const char *compiler, *flags, *runner;
} Setting;

static void compare(Job *job, void *data)
{
    const Setting *setting = data;
    Maker m = {job, target_of(setting->target), .seed = 1};
    Graph graph = {job, {"lanes"}};
    Buffers parameters = {0};
    for (int n = 0; n < 2 * TYPE_COUNT; n++) {
        bool input = n < TYPE_COUNT;
        Type type = n % TYPE_COUNT;
        Buffer *buffer = input ? &m.inputs[type] : &m.outputs[type];
        *buffer = (Buffer){input ? BUFFER_INPUT : BUFFER_MUTABLE, type, input ? INPUT_CELLS : OUTPUT_CELLS};
        Argument argument = {formatted(job, "%s%d", input ? "in" : "out", type),
                             input ? ROLE_INPUT : ROLE_MUTABLE,
                             type,
                             {1, &buffer->cells},
                             .strides = CLONE(job, &(int64_t){1}, 1)};
        buffer->argument = CLONE(job, &argument, 1);
        PUSH(job, graph.signature.arguments, argument);
        PUSH(job, parameters, buffer);
    }
    m.vectors = builder_start(job, m.target, parameters);
    m.scalars = builder_start(job, target_of(TARGET_GENERIC), parameters);
    build_everything(&m);

    char folder[] = "/tmp/kiln-lanes-XXXXXX";
    cr_assert(mkdtemp(folder));
    save_kernel(job, folder, "vectors", &graph, m.vectors.function);
    save_kernel(job, folder, "scalars", &graph, m.scalars.function);
    const char *command =
        formatted(job,
                  "cd %s && %s %s -Wall -Wextra -Werror -c vectors.c && "
                  "%s -static " TARGETS "/lanes.c scalars.c vectors.o -lm && %s ./a.out && rm -r %s",
                  folder, setting->compiler, setting->flags, setting->compiler, setting->runner, folder);
    cr_expect_eq(system(command), 0, "%s", command); /* NOLINT(cert-env33-c) */
}

static void check(TargetId target, const char *compiler, const char *flags, const char *runner)
{
    Job job = {0};
    cr_expect(attempt(&job, compare, &(Setting){target, compiler, flags, runner}), "%s", job_error(&job));
    job_free(&job);
}

#define AVX2_RUNNER (target_runs_here(target_of(TARGET_X86_64_V3)) ? "" : "qemu-x86_64 -cpu max")

Test(lanes, sse2_by_gcc)
{
    check(TARGET_X86_64, "gcc", "-O1", "");
}

Test(lanes, avx2_by_gcc)
{
    check(TARGET_X86_64_V3, "gcc", "-O2", AVX2_RUNNER);
}

Test(lanes, avx2_by_clang)
{
    check(TARGET_X86_64_V3, "clang", "-O1", AVX2_RUNNER);
}

Test(lanes, avx512_by_gcc)
{
    check(TARGET_X86_64_V4, "gcc", "-O1", TARGETS "/with_avx512");
}

Test(lanes, avx512_by_clang)
{
    check(TARGET_X86_64_V4, "clang", "-O1", TARGETS "/with_avx512");
}

Test(lanes, neon_by_gcc)
{
    check(TARGET_AARCH64, "aarch64-linux-gnu-gcc", "-O1", "qemu-aarch64");
}
