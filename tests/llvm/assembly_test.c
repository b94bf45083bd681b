/* The patterns that schedules count on become the instruction that they expect. */
#include "tests/llvm/fixture.h"

#include <ctype.h>
#include <string.h>

/* The mnemonics of f, up to its return. */
static const char *mnemonics(Sketch *s)
{
    Module *module = sketch_module(s);
    module->unchecked = true;
    Text assembly = emit_through_llvm(s->b.job, module, EMIT_ASSEMBLY, NULL), found = {s->b.job};
    for (const char *line = strstr(text_string(&assembly), "\nf:"); (line = strstr(line, "\n\t"));) {
        line += 2;
        if (strncmp(line, "ret", 3) == 0) break;
        if (isalpha(*line)) put(&found, " %.*s", (int)strcspn(line, "\t\n"), line);
    }
    put(&found, " ");
    return text_string(&found);
}

static void expect_code(Sketch *s, const char *wanted, const char *unwanted)
{
    const char *code = mnemonics(s);
    cr_expect(strstr(code, wanted), "no%sin%s", wanted, code);
    cr_expect(!unwanted || !strstr(code, unwanted), "%s in%s", unwanted, code);
}

static Sketch floats(Job *job, TargetId target)
{
    return sketch_start(job, target, TYPE_F32, TYPE_F32, 256);
}

static Instr *load(Sketch *s, int64_t offset, int lanes)
{
    return build_load(&s->b, sketch_in(s, offset), lanes, lanes);
}

static void store(Sketch *s, int64_t offset, Instr *value)
{
    build_store(&s->b, sketch_out(s, offset), value, value->lanes);
}

/* Lane i is lane first + i % period. */
static Instr *pick(Sketch *s, Instr *x, Instr *y, int lanes, int first, int period)
{
    signed char picks[MAX_LANES];
    for (int lane = 0; lane < lanes; lane++) picks[lane] = (signed char)(first + lane % period);
    return build_shuffle(&s->b, x, y, lanes, picks);
}

static Instr *squared(Sketch *s, Instr *x)
{
    return build_apply(&s->b, OP_MUL, TYPE_F32, x, x, NULL);
}

LLVM_TEST(assembly, a_broadcast_is_one_load)
{
    static const struct {
        TargetId target;
        int piece, lanes;
        const char *code;
    } cases[] = {
        {TARGET_X86_64_V3, 1, 8, " vbroadcastss vsubps "},
        {TARGET_X86_64_V3, 2, 8, " vbroadcastsd vsubps "},
        {TARGET_X86_64_V3, 4, 8, " vbroadcastf128 vsubps "},
        {TARGET_X86_64_V3, 2, 4, " vmovddup vsubps "},
        {TARGET_X86_64_V4, 1, 16, " vbroadcastss vsubps "},
        {TARGET_X86_64_V4, 2, 16, " vbroadcastsd vsubps "},
        {TARGET_X86_64_V4, 4, 16, " vbroadcastf32x4 vsubps "},
        {TARGET_X86_64_V4, 8, 16, " vbroadcastf64x4 vsubps "},
        {TARGET_AARCH64, 1, 4, " ld1r "},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        Sketch s = floats(job, cases[i].target);
        Instr *all = pick(&s, load(&s, 0, cases[i].piece), NULL, cases[i].lanes, 0, cases[i].piece);
        for (int row = 16; row <= 32; row += 16)
            store(&s, row, build_apply(&s.b, OP_SUB, TYPE_F32, all, load(&s, row, cases[i].lanes), NULL));
        expect_code(&s, cases[i].code, NULL);
    }
}

LLVM_TEST(assembly, halves_go_straight_to_and_from_memory)
{
    for (int half = 4; half <= 8; half *= 2) {
        Sketch s = floats(job, half == 4 ? TARGET_X86_64_V3 : TARGET_X86_64_V4);
        Instr *joined = pick(&s, load(&s, 0, half), load(&s, 64, half), 2 * half, 0, 2 * half);
        Instr *whole = build_apply(&s.b, OP_FMA, TYPE_F32, joined, joined, load(&s, 128, 2 * half));
        store(&s, 0, pick(&s, whole, NULL, half, 0, half));
        store(&s, 64, pick(&s, whole, NULL, half, half, half));
        expect_code(&s,
                    half == 4 ? " vmovups vinsertf128 vfmadd213ps vmovups vextractf128 xorl "
                              : " vmovups vinsertf64x4 vfmadd213ps vmovups vextractf64x4 xorl ",
                    NULL);
    }
}

LLVM_TEST(assembly, masks_need_no_branch_or_blend)
{
    Sketch s = floats(job, TARGET_X86_64_V3);
    store(&s, 0, squared(&s, build_load(&s.b, sketch_in(&s, 0), 8, 5)));
    expect_code(&s, " vmaskmovps vmulps ", "blend");
    s = floats(job, TARGET_X86_64_V4);
    build_store(&s.b, sketch_out(&s, 0), squared(&s, build_load(&s.b, sketch_in(&s, 0), 16, 11)), 11);
    expect_code(&s, " vmovups vmulps vmovups ", NULL);
}

LLVM_TEST(assembly, greater_and_lesser_are_one_instruction)
{
    for (TargetId target = TARGET_X86_64; target <= TARGET_X86_64_V4; target++) {
        Sketch s = floats(job, target);
        int lanes = target_of(target)->vector_bytes / 4;
        Instr *greater = build_apply(&s.b, OP_GREATER_OF, TYPE_F32, build_splat(&s.b, TYPE_F32, lanes, 0),
                                     load(&s, 0, lanes), NULL);
        store(&s, 0, build_apply(&s.b, OP_LESSER_OF, TYPE_F32, greater, load(&s, 16, lanes), NULL));
        expect_code(&s, "maxps ", "cmp");
        expect_code(&s, "minps ", NULL);
    }
}

LLVM_TEST(assembly, neon_multiplies_by_a_lane)
{
    Sketch s = floats(job, TARGET_AARCH64);
    Instr *total = load(&s, 0, 4), *factors = load(&s, 4, 4), *x = load(&s, 8, 4);
    for (int lane = 0; lane < 4; lane++)
        total = build_apply(&s.b, OP_FMA, TYPE_F32, pick(&s, factors, NULL, 4, lane, 1), x, total);
    store(&s, 0, total);
    expect_code(&s, " fmla fmla fmla fmla ", "dup");
}

LLVM_TEST(assembly, a_product_and_a_sum_stay_apart)
{
    for (TargetId target = TARGET_X86_64_V3; target <= TARGET_AARCH64; target++) {
        Sketch s = floats(job, target);
        store(&s, 0, build_apply(&s.b, OP_ADD, TYPE_F32, squared(&s, load(&s, 0, 4)), load(&s, 4, 4), NULL));
        expect_code(&s, "mul", target == TARGET_AARCH64 ? "fmla" : "fmadd");
    }
}

LLVM_TEST(assembly, a_division_keeps_its_idle_lanes_filled)
{
    Sketch s = floats(job, TARGET_X86_64_V4);
    Instr *ones = build_splat(&s.b, TYPE_F32, 16, bits_of_double(TYPE_F32, 1));
    signed char picks[MAX_LANES];
    for (int lane = 0; lane < MAX_LANES; lane++) picks[lane] = (signed char)(lane < 9 ? lane : 16 + lane);
    Instr *divisor = build_shuffle(&s.b, build_load(&s.b, sketch_in(&s, 0), 16, 9), ones, 16, picks);
    build_store(&s.b, sketch_out(&s, 0), build_apply(&s.b, OP_DIV, TYPE_F32, ones, divisor, NULL), 9);
    const char *code = mnemonics(&s);
    cr_expect(strstr(code, "blend") || strstr(code, " vmovaps "), "%s", code);
}

LLVM_TEST(assembly, a_stream_passes_the_caches_and_is_fenced)
{
    Sketch s = floats(job, TARGET_X86_64_V3);
    build_stream(&s.b, sketch_out(&s, 0), sketch_in(&s, 0), 256);
    expect_code(&s, " vmovntps ", "call");
    expect_code(&s, " sfence ", NULL);
}
