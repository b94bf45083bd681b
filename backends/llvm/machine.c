/* The back end's target tables, and the reading of triples. */
#include "backends/llvm/machine.h"

#include "backends/llvm/llvm.h"

#include <ctype.h>
#include <llvm/Config/llvm-config.h>
#include <string.h>

enum {
    V3_LEAF_1 = 1 << 12 | 1 << 27 | 1 << 28, /* FMA, OSXSAVE, AVX */
    V3_LEAF_7 = 1 << 3 | 1 << 5 | 1 << 8,    /* BMI1, AVX2, BMI2 */
    V3_STATE = 0x06,                         /* XMM, YMM */
    V4_STATE = V3_STATE | 0xe0,              /* masks, ZMM */
};
#define V4_LEAF_7 \
    (V3_LEAF_7 | 1U << 16 | 1U << 17 | 1U << 28 | 1U << 30 | 1U << 31) /* AVX-512 F DQ CD BW VL */
#define V3_FEATURES "+avx2,+fma,+bmi,+bmi2"
#define V4_FEATURES V3_FEATURES ",+avx512f,+avx512dq,+avx512cd,+avx512bw,+avx512vl"
#define SFENCE "llvm.x86.sse.sfence"

static const Spelling spellings[TARGET_COUNT] = {
    [TARGET_X86_64] = {NULL, "generic", {0}, 16, SFENCE},
    [TARGET_X86_64_V3] = {V3_FEATURES, "x86-64-v3", {V3_LEAF_1, V3_LEAF_7, V3_STATE}, 16, SFENCE},
    [TARGET_X86_64_V4] = {V4_FEATURES, "x86-64-v4", {V3_LEAF_1, V4_LEAF_7, V4_STATE}, 16, SFENCE},
    [TARGET_AARCH64] = {.narrowest_bytes = 8},
};

const Spelling *spelling_of(const Target *target)
{
    return &spellings[target->id];
}

/* Lists are words with spaces between. Constants are embedded as bytes, so all these are little-endian. */
typedef struct {
    const char *names, *code_generator;
    Architecture architecture;
    const char *cpu, *features;
    const char *systems;
    bool needs_own_fma;
} Family;

#define UNIX "linux linux-gnu linux-musl linux-android freebsd netbsd openbsd none none-elf elf"
#define DESKTOP UNIX " darwin macos macosx ios ios-simulator windows windows-msvc windows-gnu"

static const Family families[] = {
    {"x86_64 amd64", "X86", ARCHITECTURE_X86_64, "x86-64", "", DESKTOP},
    {"aarch64 arm64", "AArch64", ARCHITECTURE_AARCH64, "generic", "+neon", DESKTOP},
    {"riscv64", "RISCV", ARCHITECTURE_ANY, "generic-rv64", "+m,+a,+f,+d,+c", UNIX},
    {"thumbv7em", "ARM", ARCHITECTURE_ANY, "cortex-m4", "", "none-eabi none-eabihf", .needs_own_fma = true},
    {"wasm32", "WebAssembly", ARCHITECTURE_ANY, "generic", "", "unknown wasi emscripten"},
};

const char *code_generator_name(int family)
{
    return family < COUNT_OF(families) ? families[family].code_generator : NULL;
}

/* Just past the dash that ends the first part, or at the end. */
static const char *after_part(const char *parts)
{
    const char *dash = strchr(parts, '-');
    return dash ? dash + 1 : parts + strlen(parts);
}

static const Family *family_of(Job *job, const char *triple)
{
    Text known = {job};
    for (int i = 0; i < COUNT_OF(families); i++) {
        if (is_listed(families[i].names, triple, strcspn(triple, "-"))) return &families[i];
        put(&known, " %s", families[i].names);
    }
    fail(job, NOWHERE, "unknown processor in the triple '%s': it must start with one of:%s", triple,
         text_string(&known));
}

/* Whether it is a system of the list, where each part may end in a version: "ios17.0-simulator". */
static bool is_system(Job *job, const Family *family, const char *system)
{
    Text plain = {job};
    for (const char *at = system; *at; at++) {
        bool version = isdigit((unsigned char)*at) && at > system && at[-1] != '-';
        size_t digits = version ? strspn(at, "0123456789.") : 0;
        if (digits && (!at[digits] || at[digits] == '-'))
            at += digits - 1;
        else
            put_bytes(&plain, at, 1);
    }
    return is_listed(family->systems, text_string(&plain), plain.length);
}

/* PROCESSOR-VENDOR-SYSTEM, as LLVM wants it; people leave the vendor out. */
static const char *in_full(Job *job, const Family *family, const char *triple)
{
    int processor = (int)strcspn(triple, "-");
    const char *system = after_part(triple), *vendor = "unknown";
    size_t length = strcspn(system, "-");
    if (is_listed("unknown pc apple w64 redhat suse alpine conda", system, length) && system[length]) {
        vendor = formatted(job, "%.*s", (int)length, system);
        system = after_part(system);
    }
    if (!is_system(job, family, system))
        fail(job, NOWHERE, "unknown system in the triple '%s': for %.*s it must end with one of: %s", triple,
             processor, triple, family->systems);
    return formatted(job, "%.*s-%s-%s", processor, triple, vendor, system);
}

static const char *local_triple(Job *job, Architecture architecture)
{
    for (int i = 0; i < COUNT_OF(families) && architecture != ARCHITECTURE_ANY; i++) {
        const char *names = families[i].names;
        if (families[i].architecture == architecture)
            return formatted(job, "%.*s-%s", (int)strcspn(names, " "), names, after_part(LLVM_HOST_TRIPLE));
    }
    return LLVM_HOST_TRIPLE;
}

Machine machine_for(Job *job, const char *triple, Targets targets)
{
    const Target *best = LAST(targets);
    if (!triple) triple = local_triple(job, best->architecture);
    const Family *family = family_of(job, triple);
    if (best->architecture != ARCHITECTURE_ANY && best->architecture != family->architecture)
        fail(job, NOWHERE, "the target %s does not run on %s, whose targets are %s", best->name, triple,
             targets_of_triple(job, triple));
    triple = in_full(job, family, triple);
    const char *system = after_part(after_part(triple));
    bool bare = is_listed("none elf unknown", system, strcspn(system, "-"));
    return (Machine){triple, family->cpu, family->features, !bare, family->needs_own_fma};
}

const char *targets_of_triple(Job *job, const char *triple)
{
    Architecture architecture = family_of(job, triple)->architecture;
    Text names = {job};
    for (TargetId id = 0; id < (TargetId)TARGET_COUNT; id++)
        if (target_of(id)->architecture == architecture)
            put(&names, "%s%s", names.length ? "," : "", target_of(id)->name);
    return text_string(&names);
}
