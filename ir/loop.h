/* The loop IR says how a kernel runs: counted loops over vector values, with addresses that are a
 * constant plus index * stride terms. Each instruction is the value it computes, visible from there to
 * the end of its block. A back end only spells these; the verifier proves them. */
#ifndef KILN_IR_LOOP_H
#define KILN_IR_LOOP_H

#include "ir/buffer.h"
#include "ir/target.h"
#include "ir/text.h"

enum { MAX_LANES = 16, ANY_LANE = -1 };

typedef struct Instr Instr;
typedef struct Function Function;
typedef LIST(Instr *) Block;

/* index * stride cells, where `index` is a LOOP, a CHECK or an INTEGER. In a routine, also times
 * `scale`, an INTEGER, if there is one. */
typedef struct {
    Instr *index;
    int64_t stride;
    Instr *scale;
} Term;

/* Aligned to its element, and no more. */
typedef struct {
    const Buffer *buffer;
    int64_t offset;
    LIST(Term) terms;
} Address;

typedef enum {
    AREA_STACK,  /* an array of its own, aligned to 64 bytes */
    AREA_SHARED, /* `offset` bytes into the scratch that all tasks share */
    AREA_TASK,   /* `offset` bytes into the scratch of the task that runs it */
} Area;

typedef enum {
    INSTR_CONSTANT, /* `bits`, a cell for each lane */
    INSTR_INTEGER,  /* a routine's i64 parameter */
    INSTR_APPLY,    /* the primitive `op` of args, lane by lane. MUL and ADD are never contracted. */
    INSTR_SHUFFLE,  /* lane i is lane picks[i] of args[0] followed by args[1] (NULL, or of the same type
                       and lanes), or anything for ANY_LANE. It may have more or fewer lanes than they. */
    INSTR_LOAD,     /* `active` cells from `address` into the first lanes; the others are 0 */
    INSTR_STORE,    /* the first `active` lanes of args[0], whose type and lanes it has, to `address` */
    INSTR_PREFETCH, /* the line at `address`: only a hint, so it may be out of bounds */
    INSTR_STREAM,   /* `count` cells from `source` to `address`, past the caches where whole lines allow;
                       the function or task fences before it returns */
    INSTR_CHECK,    /* the i64 args[0], plus `count` if negative; unless that is in [0, count), the
                       function returns KILN_BAD_INDEX. Never inside a parallel loop. */
    INSTR_DECLARE,  /* the temporary address.buffer starts here, unwritten, in `area` */
    INSTR_LOOP,     /* `body`, `count` times, or args[0] times if it has one: an i64, or bools, which count as
                       1 if any lane is true. Its value is the i64 index. */
    INSTR_CARRY,    /* in a loop's `carries`: args[0] at first, and args[1] of the body after each pass.
                       It stays visible after the loop. */
    INSTR_WHEN,     /* `body` if `first` <= args[0] < `count`, where args[0] is a LOOP */
    INSTR_CALL,     /* the routine `callee` with `pointers` and the constants `integers` */
} InstrKind;

struct Instr {
    InstrKind kind;
    int id; /* unique in its function, below `id_count` */
    Type type;
    int lanes; /* a power of two that fits a register; 1 is a scalar. 0 if there is no value. */
    Instr *args[MAX_OPERANDS];
    Op op;
    int active; /* below `lanes` only where the target has such masks, for 4- and 8-byte cells */
    signed char picks[MAX_LANES];
    const Bits *bits;
    Address address;
    const Address *source;
    int64_t first, count;
    Area area;
    int64_t offset;

    Block body, carries;
    /* Threads share the passes, which carry nothing. If the body is just one more parallel loop, they
     * share the passes of both; parallel loops nest in no other way. Of n passes in all, task t of
     * T = min(threads, n) runs those from t * n / T up to (t + 1) * n / T. */
    bool parallel;
    bool followed; /* its passes read a few streams, which the hardware prefetches best unaided */

    const Function *callee;
    const Address *pointers;
    const int64_t *integers;
};

/* A kernel's body for one target, a packing function, or a routine: a function that is compiled
 * ahead of the kernels that call it, and takes its counts and strides at run time. */
struct Function {
    const char *name; /* routines only */
    const Target *target;
    Buffers parameters; /* no two overlap if either is written, except in routines */
    Block integers;     /* routines only */
    Block body;
    int id_count;
    /* Scratch, from the first multiple of 64 in it: the shared part, then a part for each task. Both
     * sizes are multiples of 64. Code outside parallel loops is task 0. */
    int64_t shared_bytes, task_bytes;
};

static inline bool function_uses_scratch(const Function *function)
{
    return function->shared_bytes || function->task_bytes;
}

/* The lanes of the widest vector of such cells. */
static inline int lanes_in(int vector_bytes, int cell_bytes)
{
    return MAX(1, MIN(MAX_LANES, vector_bytes / cell_bytes));
}

/* The addresses that an instruction has: its own and a stream's source, or a call's pointers. */
int instr_address_count(const Instr *instr);
const Address *instr_address(const Instr *instr, int n);
/* Calls `visit` on each value that the instruction itself reads, its addresses' indices included. */
void each_operand(const Instr *instr, void (*visit)(Instr *operand, void *data), void *data);
/* Whether it is a constant with one value in every lane. */
bool instr_is_splat(const Instr *instr);

void function_print(Text *out, const Function *function);

#endif
