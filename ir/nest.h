/* Between the graph and the loop IR a kernel is a sequence of nests over buffers. Every product,
 * permutation, fold and convolution is the same thing here:
 *
 *     for each point i of the kept axes:
 *         total = fold over each point j of the other axes of term(loads at affine(i, j))
 *         store(affine(i), epilogue(total, loads at affine(i)))
 *
 * Schedules see strides and extents, never how the plan spelled the operation. */
#ifndef KILN_IR_NEST_H
#define KILN_IR_NEST_H

#include "ir/buffer.h"
#include "ir/text.h"

/* The index of a loop around nests: 0, 1, ... */
typedef struct {
    int64_t count;       /* the passes, unless there is a `limit` */
    const Buffer *limit; /* one i64 cell, read before the first pass */
} Counter;

/* A part of a position known only at run time: a counter without a limit, or else an EXPR_CHECK. */
typedef struct {
    const Counter *counter;
    int check;
    int64_t stride;
} Shift;

/* The cell at offset + sum of point[axis] * strides[axis] + sum of shifts. */
typedef struct {
    const Buffer *buffer;
    int64_t offset;
    int64_t strides[MAX_AXES];
    LIST(Shift) shifts;
} Access;

typedef enum {
    EXPR_CONSTANT, /* `bits` */
    EXPR_LOAD,     /* `access` */
    EXPR_COUNTER,  /* `counter`, as i64 */
    EXPR_APPLY,    /* `op` of args; it may be compound */
    EXPR_CHECK,    /* the i64 args[0], as NODE_CHECK with `extent`; it counts even when nothing uses it */
    EXPR_FOLD,     /* the nest's `fold` of args[0], and args[1] for a dot. A one-lane sum, product or
                      dot, or any max or min, may resume from args[2], which varies with no folded axis. */
    EXPR_STORE,    /* args[0] to `access` */
} ExprKind;

enum { NO_EXPR = -1 };

typedef struct {
    ExprKind kind;
    Type type;
    int args[MAX_OPERANDS]; /* earlier expressions, or NO_EXPR */
    Op op;
    Bits bits;
    int64_t extent;
    const Counter *counter;
    Access *access;
} Expr;

/* What makes a nest free to schedule:
 * - No extent is 0. There is at most one EXPR_FOLD, of numbers, and only its terms vary with the folded
 *   axes; and, once the nest is scheduled, stores that are made along with them.
 * - At each point, every load happens before any store.
 * - No cell that one point stores is loaded or stored by another, except through checked shifts.
 *   The axes along which a store's checks vary are therefore run in order, row-major. */
typedef struct {
    int rank, kept; /* the axes from `kept` on are folded */
    int64_t extents[MAX_AXES];
    Fold fold;
    LIST(Expr) exprs;
    Place place;
} Nest;

typedef struct Step Step;
typedef LIST(Step) Steps;

typedef enum {
    STEP_NEST,
    STEP_LOOP,   /* `body` for each value of `counter` */
    STEP_WHEN,   /* `body` if `first` <= `counter` < `end` */
    STEP_STREAM, /* `nest`, a copy along one contiguous axis, to memory that will not be read soon */
} StepKind;

struct Step {
    StepKind kind;
    Nest *nest;
    const struct Tiling *tiling; /* NEST: its register tile, once scheduled */
    const Counter *counter;
    int64_t first, end;
    bool independent; /* LOOP: its passes may run in any order, or at once */
    bool parallel;    /* LOOP: and threads should share them. NEST: they should share its tiles. */
    bool followed;    /* LOOP: as in the loop IR */
    Steps body;
    double cycles; /* by the cost model, once scheduled */
};

/* A temporary lives in the innermost body that holds all its uses, afresh on each pass. */
typedef struct {
    Buffers arguments; /* in the signature's order */
    Steps steps;
} Program;

/* A copy that shares no expressions or accesses, so it may be changed. */
Nest *nest_clone(Job *job, const Nest *nest);
/* The EXPR_FOLD's number, or NO_EXPR. */
int nest_fold(const Nest *nest);
/* Of a nest that has a fold. */
bool nest_order_is_free(const Nest *nest);
/* The bytes that an access goes through, counting those of overlapping windows again. */
int64_t access_bytes(const Nest *nest, const Access *access);
/* Whether it is a store that moves along a folded axis. */
bool stores_terms(const Nest *nest, const Expr *expr);
/* Drops axes of extent 1 and merges neighbours that are contiguous in every access, after sorting the
 * kept axes by the first store's strides. Fold order, and the order of checked stores, stay as they are. */
void nest_normalize(Nest *nest);
/* Removes the expressions that no store or check needs. */
void nest_prune(Job *job, Nest *nest);
/* For each expression, a bit for each axis with which its value or its position varies. */
uint64_t *nest_variation(Job *job, const Nest *nest);
/* A bit for each axis along which a run-time index varies, so that lanes cannot run along it. With
 * `stored`, only indices of stores count: those axes must go one point at a time, in order. */
uint64_t indexed_axes(Job *job, const Nest *nest, bool stored);

void program_print(Text *out, const Program *program);

#endif
