#include "ir/target.h"

#include <string.h>
#include <unistd.h>

enum { KIB = 1 << 10, MIB = 1 << 20 };

static const Target targets[TARGET_COUNT] = {
    {TARGET_GENERIC, "generic", ARCHITECTURE_ANY, .registers = 16, .fma = true, .l1_bytes = 32L * KIB,
     .l2_bytes = 256L * KIB, .l3_bytes = 2L * MIB},
    {TARGET_X86_64, "x86-64", ARCHITECTURE_X86_64, .vector_bytes = 16, .registers = 16,
     .streaming_stores = true, .followed_rows = 32, .l1_bytes = 32L * KIB, .l2_bytes = 256L * KIB,
     .l3_bytes = 8L * MIB},
    {TARGET_X86_64_V3, "x86-64-v3", ARCHITECTURE_X86_64, .vector_bytes = 32, .registers = 16, .fma = true,
     .masked_loads = true, .streaming_stores = true, .followed_rows = 320, .l1_bytes = 32L * KIB,
     .l2_bytes = 512L * KIB, .l3_bytes = 16L * MIB},
    {TARGET_X86_64_V4, "x86-64-v4", ARCHITECTURE_X86_64, .vector_bytes = 64, .registers = 32, .fma = true,
     .masked_loads = true, .reciprocals = 3, .masked_stores = true, .any_shuffle = true,
     .streaming_stores = true, .followed_rows = 48, .stores_wait = true, .l1_bytes = 32L * KIB,
     .l2_bytes = MIB, .l3_bytes = 16L * MIB},
    {TARGET_AARCH64, "aarch64", ARCHITECTURE_AARCH64, .vector_bytes = 16, .registers = 32, .fma = true,
     .any_shuffle = true, .lane_operands = true, .ieee_extremes = true, .l1_bytes = 64L * KIB,
     .l2_bytes = MIB, .l3_bytes = 8L * MIB},
};

const Target *target_of(TargetId id)
{
    return &targets[id];
}

static TargetId best_here(void)
{
#if defined(__x86_64__)
#define HAS(feature) __builtin_cpu_supports(feature)
    if (!(HAS("avx2") && HAS("fma") && HAS("bmi") && HAS("bmi2"))) return TARGET_X86_64;
    if (!(HAS("avx512f") && HAS("avx512vl") && HAS("avx512bw") && HAS("avx512dq") && HAS("avx512cd")))
        return TARGET_X86_64_V3;
    return TARGET_X86_64_V4;
#elif defined(__aarch64__)
    return TARGET_AARCH64;
#else
    return TARGET_GENERIC;
#endif
}

const Target *target_best_here(void)
{
    return &targets[best_here()];
}

bool target_runs_here(const Target *target)
{
    const Target *best = target_best_here();
    return target->architecture == ARCHITECTURE_ANY ||
           (target->architecture == best->architecture && target->id <= best->id);
}

const Target *target_native(Job *job)
{
    Target *native = duplicate(job, &targets[best_here()], 1, sizeof(Target));
    long l1 = sysconf(_SC_LEVEL1_DCACHE_SIZE), l2 = sysconf(_SC_LEVEL2_CACHE_SIZE);
    if (l1 > 0) native->l1_bytes = l1;
    if (l2 > 0) native->l2_bytes = l2;
    return native; /* the third level is shared, so its size says little */
}

static const Target *target_named(Job *job, const char *name, size_t length)
{
    if (length == strlen("native") && strncmp(name, "native", length) == 0) return target_native(job);
    for (int id = 0; id < TARGET_COUNT; id++)
        if (length == strlen(targets[id].name) && strncmp(name, targets[id].name, length) == 0)
            return &targets[id];
    fail(job, NOWHERE,
         "unknown target '%.*s': choose from native, x86-64, x86-64-v3, x86-64-v4, aarch64 and generic",
         (int)length, name);
}

Targets targets_parse(Job *job, const char *names)
{
    const Target *chosen[TARGET_COUNT] = {0};
    for (int id = 0; id < TARGET_COUNT && !names; id++)
        if (targets[id].architecture == targets[best_here()].architecture) chosen[id] = &targets[id];
    for (const char *name = names; name;) {
        size_t length = strcspn(name, ",");
        const Target *target = target_named(job, name, length);
        chosen[target->id] = target;
        name = name[length] ? name + length + 1 : NULL;
    }
    Targets list = {0};
    for (int id = 0; id < TARGET_COUNT; id++) {
        if (!chosen[id]) continue;
        const Target *weaker = list.count ? LAST(list) : &targets[TARGET_GENERIC];
        if (weaker->architecture != ARCHITECTURE_ANY && weaker->architecture != chosen[id]->architecture)
            fail(job, NOWHERE,
                 "targets %s and %s are of different architectures, so one output cannot hold both",
                 weaker->name, chosen[id]->name);
        PUSH(job, list, chosen[id]);
    }
    return list;
}
