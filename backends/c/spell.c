/* Dialects, types, literals and the parts of the runtime, each written into the file when it is first needed.
 */
#include "backends/c/spell.h"

#include "backends/interface.h"
#include "embedded.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#define AVX2_FEATURES "avx2,fma,bmi,bmi2"
#define VZEROUPPER "__builtin_ia32_vzeroupper();"

static const Dialect dialects[TARGET_COUNT] = {
    [TARGET_GENERIC] = {"generic"},
    [TARGET_X86_64] = {"sse2", NULL, "__x86_64__"},
    [TARGET_X86_64_V3] = {"avx2", AVX2_FEATURES, "__x86_64__", .epilogue = VZEROUPPER},
    [TARGET_X86_64_V4] = {"avx512", AVX2_FEATURES ",avx512f,avx512vl,avx512bw,avx512dq,avx512cd",
                          "__x86_64__", .epilogue = VZEROUPPER, .mask_registers = true},
    [TARGET_AARCH64] = {"neon", NULL, "__aarch64__", "arm_neon.h"},
};

const Dialect *dialect_of(const Target *target)
{
    return &dialects[target->id];
}

static const char *const runtime_parts[] = {
    [RUNTIME_VECTORS] = EMBEDDED_VECTORS_H, [RUNTIME_SCRATCH] = EMBEDDED_SCRATCH_H,
    [RUNTIME_THREADS] = EMBEDDED_THREADS_H, [RUNTIME_TASKS] = EMBEDDED_TASKS_H,
    [RUNTIME_STREAM] = EMBEDDED_STREAM_H,   [RUNTIME_DATA] = EMBEDDED_DATA_H,
    [RUNTIME_OVERLAP] = EMBEDDED_OVERLAP_H, [RUNTIME_SPANS] = EMBEDDED_SPANS_H,
    [RUNTIME_FMA] = EMBEDDED_FMA_H,
};

void require_text(Unit *unit, const char *text)
{
    if (first_time(map_string_slot(unit->job, &unit->in_preamble, text))) put(&unit->preamble, "%s", text);
}

void require_runtime(Unit *unit, RuntimePart part)
{
    if (part == RUNTIME_TASKS) require_runtime(unit, RUNTIME_THREADS);
    require_text(unit, formatted(unit->job, "\n%s\n", runtime_parts[part]));
}

int held_lanes(Form form)
{
    if (form.lanes == 1 || form.type == TYPE_BOOL) return form.lanes;
    return MAX(form.lanes, LEAST_VECTOR_BYTES / type_size(form.type));
}

int held_bytes(Form form)
{
    return held_lanes(form) * type_size(form.type);
}

static const char *vector_name(Unit *unit, Form form, char letter, const char *cell)
{
    char name[32];
    snprintf(name, sizeof name, "%c%dx%d", letter, 8 * type_size(form.type), held_lanes(form));
    void **known = map_string_slot(unit->job, &unit->in_preamble, name);
    if (*known) return *known;
    put(&unit->preamble, "typedef %s %s __attribute__((vector_size(%d)));\n", cell, name, held_bytes(form));
    return *known = formatted(unit->job, "%s", name);
}

const char *form_name(Unit *unit, Form form)
{
    if (form.lanes == 1) return c_type(form.type);
    if (form.type == TYPE_BOOL) return form.lanes > 8 ? "uint16_t" : "uint8_t";
    /* The compilers' builtins take vectors of long long, whichever type int64_t is. */
    const char *cell = form.type == TYPE_I64 ? "long long" : c_type(form.type);
    return vector_name(unit, form, type_name(form.type)[0], cell);
}

const char *unsigned_name(Unit *unit, Form form)
{
    int size = type_size(form.type);
    const char *cell = size == 1 ? "uint8_t" : size == 4 ? "uint32_t" : "uint64_t";
    return form.lanes == 1 ? cell : vector_name(unit, form, 'u', cell);
}

const char *aliasing_name(Unit *unit, Type type)
{
    if (type_size(type) == 1) return "uint8_t";
    const char *name = formatted(unit->job, "kiln_any_%s", type_name(type));
    require_text(unit, formatted(unit->job, "typedef %s KILN_MAY_ALIAS %s;\n", c_type(type), name));
    return name;
}

Expr expr(Unit *unit, Form form, const char *format, ...)
{
    Text text = {unit->job};
    va_list arguments;
    va_start(arguments, format);
    put_list(&text, format, arguments);
    va_end(arguments);
    return (Expr){text_string(&text), form};
}

Expr reinterpret(Unit *unit, Expr x, Type type)
{
    if (type == x.form.type) return x;
    Form form = {type, x.form.lanes * type_size(x.form.type) / type_size(type)};
    if (x.form.lanes == 1)
        return call_helper(unit, type_is_float(type) ? "from_bits" : "to_bits", form, "%s", x.text);
    return expr(unit, form, "(%s)%s", form_name(unit, form), x.text);
}

/* Exact, and the same in every locale. */
static const char *float_literal(Job *job, double value, const char *suffix)
{
    const char *sign = signbit(value) ? "-" : "";
    if (fabs(value) < 0x1p24 && value == trunc(value))
        return formatted(job, "%s%d.0%s", sign, (int)fabs(value), suffix);
    int exponent = 0, digits = 13;
    uint64_t fraction = (uint64_t)ldexp(2 * frexp(fabs(value), &exponent) - 1, 52);
    for (; digits > 1 && fraction % 16 == 0; digits--) fraction /= 16;
    return formatted(job, "%s0x1.%0*" PRIx64 "p%d%s", sign, digits, fraction, exponent - 1, suffix);
}

const char *cell_literal(Job *job, Type type, Bits bits)
{
    if (type_is_float(type)) {
        double value = bits_to_double(type, bits);
        return isfinite(value) ? float_literal(job, value, type == TYPE_F32 ? "f" : "") : NULL;
    }
    int64_t value = bits_to_integer(type, bits);
    return value == INT64_MIN ? "(-9223372036854775807 - 1)" : formatted(job, "%" PRId64, value);
}

static Expr mask_literal(Unit *unit, Form form, const Bits *bits)
{
    unsigned mask = 0;
    for (int lane = 0; lane < MAX(form.lanes, 4); lane++)
        mask |= (unsigned)(bits[lane % form.lanes] != 0) << lane;
    return expr(unit, form, "0x%x", mask);
}

Expr literal(Unit *unit, Form form, const Bits *bits)
{
    if (form.type == TYPE_BOOL && form.lanes > 1) return mask_literal(unit, form, bits);
    bool same = true;
    for (int lane = 0; lane < form.lanes; lane++) {
        same &= bits[lane] == bits[0];
        if (type_is_float(form.type) && !isfinite(bits_to_double(form.type, bits[lane]))) {
            Form integers = {type_of_bits(form.type), form.lanes};
            return reinterpret(unit, literal(unit, integers, bits), form.type);
        }
    }
    const char *first = cell_literal(unit->job, form.type, bits[0]);
    if (form.lanes == 1) return expr(unit, form, *first == '-' ? "(%s)" : "%s", first);
    if (same) return call_helper(unit, "splat", form, "%s", first);
    Text cells = {unit->job};
    for (int lane = 0; lane < held_lanes(form); lane++)
        put(&cells, "%s%s", lane ? ", " : "", cell_literal(unit->job, form.type, bits[lane % form.lanes]));
    return expr(unit, form, "((%s){%s})", form_name(unit, form), text_string(&cells));
}

Expr splat_literal(Unit *unit, Form form, Bits bits)
{
    Bits all[MOST_HELD_LANES];
    for (int lane = 0; lane < MOST_HELD_LANES; lane++) all[lane] = bits;
    return literal(unit, form, all);
}
