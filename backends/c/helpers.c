/* The operations that C has no operator for, as a table of macros. Rows are tried in order. Those with
 * a condition become an #if chain, which the first row without one ends. clang finds the right
 * instruction from portable C; gcc mostly has to be told.
 *
 * In a body, $ and a letter stands for something about the form: see `variable`.
 * @name is another helper of the same form, and <<text>> repeats for each lane, whose number is #. */
#include "backends/c/spell.h"

#include "backends/interface.h"

#include <string.h>

/* A row applies to a target, a type and a width if it has all three. */
enum {
    ISO = 1 << TARGET_GENERIC,
    SSE2 = 1 << TARGET_X86_64,
    AVX2 = 1 << TARGET_X86_64_V3,
    AVX512 = 1 << TARGET_X86_64_V4,
    NEON = 1 << TARGET_AARCH64,
    TCC = 1 << TARGET_COUNT,
    AVX = AVX2 | AVX512,
    X86 = SSE2 | AVX,
    GNU = X86 | NEON,
    ALL = GNU | ISO | TCC,
};
enum {
    U8 = 1 << TYPE_U8,
    I32 = 1 << TYPE_I32,
    I64 = 1 << TYPE_I64,
    F32 = 1 << TYPE_F32,
    F64 = 1 << TYPE_F64,
    FLOAT = F32 | F64,
    WORD = FLOAT | I32 | I64,
    CELL = WORD | U8,
};
enum { SCALAR = 1, XMM = 16, YMM = 32, ZMM = 64, VECTOR = XMM | YMM | ZMM };

#define CLANG "defined(__clang__)"
#define GCC "!defined(__clang__)"
#define HAS(name) "KILN_HAS_BUILTIN(__builtin_" name ")"
#define IA32 "__builtin_ia32_"
#define IN_MEMORY(type) "struct __attribute__((packed, may_alias)) { " type " cells; }"
#define ACCUMULATE(keyword, b_constraint) \
    "__extension__({ $V c__ = (c); " keyword "(\"vfmadd231$p {%2, %1, %0|%0, %1, %2}\" : \"+v\"(c__) : " \
    "\"v\"(a), \"" b_constraint "\"(b)); c__; })"
#define INSTRUCTION(name, b) \
    "__extension__({ $V r__; __asm(\"" name " {%2, %1, %0|%0, %1, %2}\" : \"=v\"(r__) : \"v\"(a), \"v\"(" b \
    ")); r__; })"

typedef struct {
    const char *head;
    int targets, types, widths;
    const char *body, *condition;
} Row;

/* clang-format off */
static const Row rows[] = {
    /* The compiler can neither fuse what gives `a` with what takes it, nor skip any of its lanes. */
    {"opaque(a)", X86, FLOAT, SCALAR | VECTOR, "__extension__({ $V a__ = (a); __asm__(\"\" : \"+v\"(a__)); a__; })"},
    {"opaque(a)", NEON, FLOAT, SCALAR | VECTOR, "__extension__({ $V a__ = (a); __asm__(\"\" : \"+w\"(a__)); a__; })"},
    {"opaque(a)", ISO, FLOAT, SCALAR, "(*(volatile $V *)&($V){a})"},

    {"in_order(a)", X86, FLOAT, VECTOR, "__extension__({ $V a__ = (a); __asm__ volatile(\"\" : \"+v\"(a__)); a__; })"},

    /* clang would leave a sum's additions until after all the stores of their terms, and spill those. */
    {"add_stored(a, b)", AVX2, FLOAT, YMM, "@in_order((a) + (b))", CLANG},
    {"add_stored(a, b)", AVX2, FLOAT, YMM, "((a) + (b))"},

    {"from_bits(a)", ALL, FLOAT, SCALAR, "((union { $I from; $V to; }){a}).to"},
    {"to_bits(a)", ALL, I32 | I64, SCALAR, "((union { $F from; $V to; }){a}).to"},

    {"fma(a, b, c)", GNU, FLOAT, SCALAR, "__builtin_fma$f(a, b, c)"},
    {"fma(a, b, c)", ISO, F32, SCALAR, "kiln_fma_f32(a, b, c)", "defined(KILN_OWN_FMA_F32)"},
    {"fma(a, b, c)", ISO, F64, SCALAR, "kiln_fma_f64(a, b, c)", "defined(KILN_OWN_FMA_F64)"},
    {"fma(a, b, c)", ISO, FLOAT, SCALAR, "__builtin_fma$f(a, b, c)", "defined(__GNUC__)"},
    {"fma(a, b, c)", ISO | TCC, FLOAT, SCALAR, "fma$f(a, b, c)"},
    {"fma(a, b, c)", AVX, FLOAT, VECTOR, "__builtin_elementwise_fma(a, b, c)", HAS("elementwise_fma")},
    {"fma(a, b, c)", AVX, FLOAT, ZMM, IA32 "vfmadd$p512_mask(a, b, c, -1, 4)"},
    {"fma(a, b, c)", AVX, FLOAT, VECTOR, IA32 "vfmadd$p$w(a, b, c)"},
    {"fma(a, b, c)", NEON, FLOAT, VECTOR, "vfmaq_$t(c, a, b)"},
    {"fma(a, b, c)", SSE2, FLOAT, VECTOR, "(($V){<<__builtin_fma$f((a)[#], (b)[#], (c)[#])>>})"},
    /* Where c is not needed again. Left to choose which operand to overwrite, compilers move a tile's sums from
     * register to register until some spill. */
    {"accumulate(a, b, c)", AVX, FLOAT, VECTOR, ACCUMULATE("__asm volatile", "v"), CLANG},
    {"accumulate(a, b, c)", AVX, FLOAT, VECTOR, ACCUMULATE("__asm", "v")},
    /* Where b is loaded for this alone. Given the choice, gcc would load any b afresh for each use. */
    {"accumulate_loaded(a, b, c)", AVX, FLOAT, VECTOR, "@in_order(@fma(a, b, c))", CLANG},
    {"accumulate_loaded(a, b, c)", AVX, FLOAT, VECTOR, ACCUMULATE("__asm", "vm")},
    {"constant(name, a)", AVX2, FLOAT, YMM, "static const $V name = {<<a>>}"},
    /* Where c names a constant. clang would keep those in registers, and spill what is being computed. */
    {"fma_constant(a, b, c)", AVX2, FLOAT, YMM, "@fma(a, b, c)", GCC},
    {"fma_constant(a, b, c)", AVX2, FLOAT, YMM, "__extension__({ $V r__; __asm(\"vfmadd213$p {%3, %2, %0|%0, %2, %3}\" : \"=v\"(r__) : \"%0\"(a), \"v\"(b), \"m\"(c)); r__; })"},
    /* gcc still spills one of a dozen sums now and then, unless each pass ends with them in given registers. */
    {"in_register(a, name)", AVX2, FLOAT, VECTOR, "(a)", CLANG},
    {"in_register(a, name)", AVX2, FLOAT, VECTOR, "__extension__({ register $V r__ __asm__(name) = (a); __asm__(\"\" : \"+v\"(r__)); r__; })"},
    /* One zero for all the sums would keep a register that a full tile does not have. */
    {"new_sum()", AVX, FLOAT, VECTOR, "__extension__({ $V z__; __asm__ volatile(\"vxorps %x0, %x0, %x0\" : \"=v\"(z__)); z__; })"},
    /* Where b is a cell in memory. For an asm operand, gcc would keep each address in a register. */
    {"accumulate_cell(a, b, c)", AVX512, FLOAT, VECTOR, "@in_order(@fma(a, @splat(b), c))"},
    {"fma_lane(a, b, lane, c)", NEON, FLOAT, VECTOR, "vfmaq_laneq_$t(c, a, b, lane)"},

    /* C's own would be a call, to set errno. */
    {"sqrt(a)", X86, FLOAT, SCALAR | VECTOR, "__builtin_elementwise_sqrt(a)", HAS("elementwise_sqrt")},
    {"sqrt(a)", AVX, FLOAT, SCALAR, INSTRUCTION("vsqrt$s", "a")},
    {"sqrt(a)", X86, FLOAT, SCALAR, IA32 "sqrt$s(($q){a})[0]"},
    {"sqrt(a)", X86, FLOAT, ZMM, IA32 "sqrt$p512(a, 4)", CLANG},
    {"sqrt(a)", X86, FLOAT, ZMM, IA32 "sqrt$p512_mask(a, a, -1, 4)"},
    {"sqrt(a)", X86, FLOAT, VECTOR, IA32 "sqrt$p$w(a)"},
    {"sqrt(a)", NEON, FLOAT, SCALAR, "vsqrt_$t(vdup_n_$t(a))[0]"},
    {"sqrt(a)", NEON, FLOAT, VECTOR, "vsqrtq_$t(a)"},
    {"sqrt(a)", ISO, FLOAT, SCALAR, "__builtin_sqrt$f(a)", "defined(__GNUC__)"},
    {"sqrt(a)", ISO | TCC, FLOAT, SCALAR, "sqrt$f(a)"},

    {"abs(a)", GNU, FLOAT, SCALAR, "__builtin_fabs$f(a)"},
    {"abs(a)", NEON, FLOAT, VECTOR, "vabsq_$t(a)"},

    {"greater_of(a, b)", AVX, FLOAT, SCALAR, "((a) > (b) ? (a) : (b))", CLANG},
    {"greater_of(a, b)", AVX, FLOAT, SCALAR, INSTRUCTION("vmax$s", "b")},
    {"greater_of(a, b)", X86, FLOAT, ZMM, IA32 "max$p512(a, b, 4)", CLANG},
    {"greater_of(a, b)", X86, FLOAT, ZMM, IA32 "max$p512_mask(a, b, a, -1, 4)"},
    {"greater_of(a, b)", X86, FLOAT, VECTOR, IA32 "max$p$w(a, b)"},
    {"greater_of(a, b)", AVX, I32, VECTOR, "__builtin_elementwise_max(a, b)", CLANG},
    {"greater_of(a, b)", AVX, I32, VECTOR, INSTRUCTION("vpmaxs$e", "b")},
    {"lesser_of(a, b)", AVX, I32, VECTOR, "__builtin_elementwise_min(a, b)", CLANG},
    {"lesser_of(a, b)", AVX, I32, VECTOR, INSTRUCTION("vpmins$e", "b")},
    {"lesser_of(a, b)", AVX, FLOAT, SCALAR, "((a) < (b) ? (a) : (b))", CLANG},
    {"lesser_of(a, b)", AVX, FLOAT, SCALAR, INSTRUCTION("vmin$s", "b")},
    {"lesser_of(a, b)", X86, FLOAT, ZMM, IA32 "min$p512(a, b, 4)", CLANG},
    {"lesser_of(a, b)", X86, FLOAT, ZMM, IA32 "min$p512_mask(a, b, a, -1, 4)"},
    {"lesser_of(a, b)", X86, FLOAT, VECTOR, IA32 "min$p$w(a, b)"},
    {"ieee_max(a, b)", NEON, FLOAT, VECTOR, "vmaxq_$t(a, b)"},
    {"ieee_min(a, b)", NEON, FLOAT, VECTOR, "vminq_$t(a, b)"},

    {"compare(a, b, predicate)", AVX512, FLOAT, VECTOR, IA32 "cmp$p$W_mask(a, b, predicate, -1$r)"},
    {"compare(a, b, predicate)", AVX512, I32 | I64, VECTOR, IA32 "cmp$e$W_mask(a, b, predicate, -1)"},
    {"compare(a, b, predicate)", AVX512, U8, XMM, IA32 "ucmpb128_mask(($B)(a), ($B)(b), predicate, -1)"},
    {"unordered(a, b)", SSE2 | AVX2, FLOAT, XMM, "($I)" IA32 "cmpunord$p(a, b)"},
    {"unordered(a, b)", AVX2, FLOAT, YMM, "($I)" IA32 "cmp$p256(a, b, 3)"},

    {"select(m, a, b)", AVX512, U8, XMM, "($V)" IA32 "selectb_128(m, ($B)(a), ($B)(b))", CLANG},
    {"select(m, a, b)", AVX512, U8, XMM, "($V)" IA32 "blendmb_128_mask(($B)(b), ($B)(a), m)"},
    {"select(m, a, b)", AVX512, FLOAT, VECTOR, IA32 "select$p_$W(m, a, b)", CLANG},
    {"select(m, a, b)", AVX512, FLOAT, VECTOR, IA32 "blendm$p_$W_mask(b, a, m)"},
    {"select(m, a, b)", AVX512, WORD, VECTOR, IA32 "select$e_$W(m, a, b)", CLANG},
    {"select(m, a, b)", AVX512, WORD, VECTOR, IA32 "blendm$e_$W_mask(b, a, m)"},
    {"select(m, a, b)", AVX2, WORD, VECTOR, "($V)" IA32 "blendv$p$w(($F)(b), ($F)(a), ($F)(m))"},
    {"select(m, a, b)", GNU, CELL, VECTOR, "($V)(((m) & ($I)(a)) | (~(m) & ($I)(b)))"},

    /* gcc 12 would widen each half apart. */
    {"from_f32(a)", AVX, F64, YMM, IA32 "cvtps2pd256(a)", GCC},
    {"from_f32(a)", AVX, F64, ZMM, IA32 "cvtps2pd512_mask(a, ($V){0}, -1, 4)", GCC},
    {"from_f32(a)", AVX, I64, ZMM, IA32 "cvttps2qq512_mask(a, ($V){0}, -1, 4)", GCC},
    {"from_f32(a)", AVX, F64 | I64, YMM | ZMM, "__builtin_convertvector(a, $V)"},
    {"from_i32(a)", AVX, F64, YMM, IA32 "cvtdq2pd256(a)", GCC},
    {"from_i32(a)", AVX, F64, ZMM, IA32 "cvtdq2pd512_mask(a, ($V){0}, -1)", GCC},
    {"from_i32(a)", AVX, I64, YMM, IA32 "pmovsxdq256(a)", GCC},
    {"from_i32(a)", AVX, I64, ZMM, IA32 "pmovsxdq512_mask(a, ($V){0}, -1)", GCC},
    {"from_i32(a)", AVX, F64 | I64, YMM | ZMM, "__builtin_convertvector(a, $V)"},
    {"from_u8(a)", AVX, I32 | I64, ZMM, IA32 "pmovzxb$e512_mask(($B)(a), ($V){0}, -1)", GCC},
    {"from_u8(a)", AVX, I32 | I64, XMM | YMM, IA32 "pmovzxb$e$W(($B)(a))", GCC},
    {"from_u8(a)", GNU, I32 | I64, VECTOR, "(($V){<<(a)[#]>>})"},

    {"load(p)", GNU, CELL, VECTOR, "(*(const $M *)(p))"},
    {"store(p, a)", GNU, CELL, VECTOR, "(*($M *)(p) = (a))"},
    {"load16(p)", GNU, U8, XMM, "($V)($J){((const " IN_MEMORY("uint16_t") " *)(p))->cells}"},
    {"load32(p)", GNU, U8, XMM, "($V)($J){((const " IN_MEMORY("int32_t") " *)(p))->cells}"},
    {"store16(p, a)", GNU, U8, XMM, "(((" IN_MEMORY("uint16_t") " *)(p))->cells = (uint16_t)(($J)(a))[0])"},
    {"store32(p, a)", GNU, U8, XMM, "(((" IN_MEMORY("int32_t") " *)(p))->cells = (($J)(a))[0])"},
    /* Any eight bytes, as a double. */
    {"pair(p)", GNU, F64, SCALAR, "(((" IN_MEMORY("double") " *)(uintptr_t)(p))->cells)"},
    {"load_first(p, n)", AVX512, WORD, VECTOR, "($V)" IA32 "loadu$p$W_mask((const void *)(p), ($F){0}, (1 << (n)) - 1)"},
    {"load_first(p, n)", AVX2, WORD, VECTOR, "($V)" IA32 "maskload$p$w((const void *)(p), ($I){<<-(# < (n))>>})"},
    {"store_first(p, a, n)", AVX512, WORD, VECTOR, IA32 "storeu$p$W_mask((void *)(p), ($F)(a), (1 << (n)) - 1)"},
    /* Given the sum as an integer, compilers keep a register for each `more`. */
    {"prefetch(p, i, more)", X86, U8, SCALAR, "__asm volatile(\"prefetcht0 {%c1(%0)|[%0 + %c1]}\" : : \"r\"((uintptr_t)(p) + (uintptr_t)(i) * sizeof *(p)), \"n\"((more) * (int)sizeof *(p)))"},
    {"prefetch(p, i, more)", GNU, U8, SCALAR, "__builtin_prefetch((const void *)((uintptr_t)(p) + (uintptr_t)((i) + (more)) * sizeof *(p)))"},

    {"stream(p, a)", X86, F32, VECTOR, "__builtin_nontemporal_store(a, ($V *)(p))", CLANG},
    {"stream(p, a)", X86, F32, VECTOR, IA32 "movntps$w((float *)(p), a)"},
    {"stream(p, a)", NEON, F32, VECTOR, "@store(p, a)"},
    {"stream_line(to, from)", GNU, F32, ZMM, "@stream(to, @load(from))"},
    {"stream_line(to, from)", GNU, F32, YMM, "(@stream(to, @load(from)), @stream(to + 32, @load(from + 32)))"},
    {"stream_line(to, from)", GNU, F32, XMM, "(<<@stream(to + 16 * #, @load(from + 16 * #))>>)"},
    {"fence()", TCC, U8, SCALAR, "kiln_fence()"},
    {"fence()", X86, U8, SCALAR, IA32 "sfence()"},

    /* gcc would take it through memory. */
    {"first_lane(a)", AVX512, FLOAT, ZMM, "(a)[0]", CLANG},
    {"first_lane(a)", AVX512, FLOAT, ZMM, "__extension__({ $c f__; __asm__(\"\" : \"=v\"(f__) : \"0\"(a)); f__; })"},
    {"splat(a)", GNU, CELL, VECTOR, "(($V){<<a>>})"},
    {"shuffle(a, b, ...)", GNU, CELL, VECTOR, "__builtin_shufflevector(a, b, __VA_ARGS__)", CLANG},
    {"shuffle(a, b, ...)", GNU, CELL, VECTOR, "__builtin_shuffle(a, b, ($I){__VA_ARGS__})"},
    /* clang would merge it with the shuffles around it, into dearer ones. */
    {"blend(a, b, bits)", AVX2, FLOAT, YMM, "@opaque(" IA32 "blend$p$w(a, b, bits))", CLANG},
    {"blend(a, b, bits)", AVX2, WORD, VECTOR, "($V)" IA32 "blend$p$w(($F)(a), ($F)(b), bits)"},
    {"widen(a)", AVX, CELL, YMM | ZMM, "__builtin_shufflevector(a, ($h){0}, <<#>>)", CLANG},
    {"widen(a)", AVX, CELL, YMM, "($V)" IA32 "ps256_ps(($H)(a))"},
    {"widen(a)", AVX, CELL, ZMM, "($V)" IA32 "ps512_256ps(($H)(a))"},
    {"concat(a, b)", AVX, CELL, YMM | ZMM, "__builtin_shufflevector(a, b, <<#>>)", CLANG},
    {"concat(a, b)", AVX, CELL, YMM, "($V)" IA32 "vinsertf128_ps256(($S)@widen(a), ($H)(b), 1)"},
    {"concat(a, b)", AVX, CELL, ZMM, "($V)" IA32 "insertf32x8_mask(($S)@widen(a), ($H)(b), 1, ($S){0}, -1)"},
    {"half(a, n)", AVX, CELL, YMM, "($h)" IA32 "vextractf128_$p256(($F)(a), n)"},
    {"half(a, n)", AVX, F64, ZMM, IA32 "extractf64x4_mask(a, n, ($h){0}, -1)"},
    {"half(a, n)", AVX, CELL, ZMM, "($h)" IA32 "extractf32x8_mask(($S)(a), n, ($H){0}, -1)"},
    {"quarter(a, n)", AVX, F64, ZMM, IA32 "extractf64x2_512_mask(a, n, ($q){0}, -1)"},
    {"quarter(a, n)", AVX, CELL, ZMM, "($q)" IA32 "extractf32x4_mask(($S)(a), n, ($Q){0}, -1)"},
    /* These fill a vector with copies of the 16 or 32 bytes at p. */
    {"repeat16(p)", AVX, WORD, YMM | ZMM, "__builtin_shufflevector(*(const $m *)(p), ($q){0}, <<# % (16 / sizeof($c))>>)", CLANG},
    {"repeat16(p)", AVX, WORD, YMM, "($V)" IA32 "vbroadcastf128_ps256((const void *)(p))"},
    {"repeat16(p)", AVX, WORD, ZMM, "($V)" IA32 "broadcastf32x4_512(($Q)*(const $m *)(p), ($S){0}, -1)"},
    {"repeat32(p)", AVX, WORD, ZMM, "__builtin_shufflevector(*(const $l *)(p), ($h){0}, <<# % (32 / sizeof($c))>>)", CLANG},
    {"repeat32(p)", AVX, WORD, ZMM, "($V)" IA32 "broadcastf32x8_512_mask(($H)*(const $l *)(p), ($S){0}, -1)"},
};
/* clang-format on */

/* The first row after `row` (or of all, for NULL) that applies. */
static const Row *next_row(const Unit *unit, const char *operation, Form form, const Row *row)
{
    int target = unit->for_tcc ? TCC : 1 << unit->target->id;
    int width = form.lanes == 1 ? SCALAR : held_bytes(form);
    size_t length = strlen(operation);
    for (row = row ? row + 1 : rows; row < rows + COUNT_OF(rows); row++)
        if (row->targets & target && row->types & 1 << form.type && row->widths & width &&
            strncmp(row->head, operation, length) == 0 && row->head[length] == '(')
            return row;
    return NULL;
}

bool has_helper(const Unit *unit, const char *operation, Form form)
{
    return next_row(unit, operation, form, NULL) != NULL;
}

static const char *vector_of(Unit *unit, Type type, int bytes)
{
    return form_name(unit, (Form){type, bytes / type_size(type)});
}

/* A vector at any address, which may alias anything. */
static const char *in_memory(Unit *unit, const char *vector)
{
    const char *name = formatted(unit->job, "unaligned_%s", vector);
    require_text(
        unit, formatted(unit->job, "typedef %s %s __attribute__((aligned(1), may_alias));\n", vector, name));
    return name;
}

static const char *variable(Unit *unit, char letter, Form form)
{
    int size = type_size(form.type), bytes = held_bytes(form);
    switch (letter) {
    case 'V': return form_name(unit, form);
    case 'F': return vector_of(unit, size == 8 ? TYPE_F64 : TYPE_F32, bytes); /* floats as wide */
    case 'I': return vector_of(unit, type_of_bits(form.type), bytes);         /* integers as wide */
    case 'S': return vector_of(unit, TYPE_F32, bytes);                        /* singles */
    case 'h': return vector_of(unit, form.type, bytes / 2);                   /* half as many lanes */
    case 'H': return vector_of(unit, TYPE_F32, bytes / 2);
    case 'q': return vector_of(unit, form.type, XMM); /* 16 bytes of lanes */
    case 'Q': return vector_of(unit, TYPE_F32, XMM);
    case 'J': return vector_of(unit, TYPE_I32, XMM);
    case 'M': return in_memory(unit, form_name(unit, form)); /* in memory */
    case 'l': return in_memory(unit, vector_of(unit, form.type, YMM));
    case 'm': return in_memory(unit, vector_of(unit, form.type, XMM));
    case 'B':
        return require_text(unit, "typedef char i8x16 __attribute__((vector_size(16)));\n"),
               "i8x16"; /* what builtins take for bytes */
    case 'c': return c_type(form.type);
    case 't': return type_name(form.type);
    case 'f': return size == 4 ? "f" : "";
    case 'p': return size == 8 ? "pd" : "ps";
    case 's': return size == 4 ? "ss" : "sd";
    case 'e': return size == 4 ? "d" : "q";
    case 'w': return bytes == XMM ? "" : bytes == YMM ? "256" : "512";
    case 'W': return bytes == XMM ? "128" : bytes == YMM ? "256" : "512";
    case 'r': return bytes == ZMM ? ", 4" : ""; /* the rounding mode, where there is one */
    default: fail_internal(unit->job, "a helper's body holds $%c", letter);
    }
}

static void expand(Unit *unit, Text *out, const char *at, const char *end, Form form, int lane)
{
    while (at < end) {
        if (*at == '$') {
            put(out, "%s", variable(unit, at[1], form));
            at += 2;
        } else if (*at == '@') {
            int length = (int)strcspn(at + 1, "(");
            put(out, "%s", helper_name(unit, formatted(unit->job, "%.*s", length, at + 1), form));
            at += 1 + length;
        } else if (starts_with(at, "<<") && at[2] != ' ') {
            const char *close = strstr(at, ">>");
            for (int each = 0; each < held_lanes(form); each++) {
                if (each) put(out, ", ");
                expand(unit, out, at + 2, close, form, each);
            }
            at = close + 2;
        } else if (*at++ == '#') {
            put(out, "%d", lane);
        } else {
            put_bytes(out, at - 1, 1);
        }
    }
}

static void define(Unit *unit, const char *name, const char *operation, Form form)
{
    Text text = {unit->job};
    int conditions = 0;
    const Row *row = NULL;
    do {
        row = next_row(unit, operation, form, row);
        if (!row) fail_internal(unit->job, "C has no %s for %s", name, unit->target->name);
        if (starts_with(row->body, "kiln_fma")) require_runtime(unit, RUNTIME_FMA);
        if (row->condition) put(&text, "#%s %s\n", conditions++ ? "elif" : "if", row->condition);
        if (!row->condition && conditions) put(&text, "#else\n");
        put(&text, "#define %s%s ", name, row->head + strlen(operation));
        expand(unit, &text, row->body, row->body + strlen(row->body), form, 0);
        put(&text, "\n");
    } while (row->condition);
    put(&unit->macros, "%s%s", text_string(&text), conditions ? "#endif\n" : "");
    put(&unit->undefines, "#undef %s\n", name);
}

const char *helper_name(Unit *unit, const char *operation, Form form)
{
    const char *name = formatted(unit->job, "%s_%sx%d", operation, type_name(form.type), held_lanes(form));
    if (first_time(map_string_slot(unit->job, &unit->in_macros, name))) define(unit, name, operation, form);
    return name;
}

Expr call_helper(Unit *unit, const char *operation, Form form, const char *arguments, ...)
{
    Text text = {unit->job};
    put(&text, "%s(", helper_name(unit, operation, form));
    va_list list;
    va_start(list, arguments);
    put_list(&text, arguments, list);
    va_end(list);
    put(&text, ")");
    return (Expr){text_string(&text), form};
}
