/* How LLVM spells kiln's targets, and which systems it is asked to compile for. */
#ifndef KILN_BACKENDS_LLVM_MACHINE_H
#define KILN_BACKENDS_LLVM_MACHINE_H

#include "ir/target.h"

/* Bits of x86's CPUID leaves 1 and 7, and of XCR0, which says what registers the system saves. */
typedef struct {
    uint32_t leaf_1_ecx, leaf_7_ebx, xcr0;
} CpuBits;

typedef struct {
    const char *features, *tuning; /* NULL leaves the machine's own */
    CpuBits needs;
    int narrowest_bytes;     /* of vector arithmetic: a narrower vector has hidden lanes */
    const char *store_fence; /* the intrinsic that orders streaming stores */
} Spelling;

const Spelling *spelling_of(const Target *target);

typedef struct {
    const char *triple; /* in full */
    const char *cpu, *features;
    bool hosted;        /* it has an operating system, and so a heap */
    bool needs_own_fma; /* in f64: it has no instruction, and its usual libm rounds twice */
} Machine;

/* LLVM ends the process on many a triple that it parses, so only those known to work get through.
 * `triple` is NULL for this system. Fails unless the machine can run the targets. */
Machine machine_for(Job *job, const char *triple, Targets targets);

/* LLVM's names for the code generators that those triples need; NULL after the last. */
const char *code_generator_name(int family);

#endif
