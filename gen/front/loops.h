/* Loops that stay loops, and the numbers that vary with their passes. */
#ifndef KILN_GEN_FRONT_LOOPS_H
#define KILN_GEN_FRONT_LOOPS_H

#include "gen/front/array.h"
#include "gen/front/evaluate.h"

typedef struct {
    Storage *storage;
    Storage before;
} Write;

/* One try at running a `for` statement's body once, for all its passes. */
struct RolledLoop {
    const Statement *statement;
    GraphLoop *graph_loop;
    int64_t born;
    bool open;
    LIST(Write) writes; /* the first to each older storage */
    Map written;
};

typedef struct {
    const GraphLoop *loop;
    int64_t factor;
} Term;

struct Varying {
    Node *node;               /* a rank-0 bool, i64 or f64 */
    const RolledLoop *origin; /* unrolling it would give the number; NULL if it comes from an argument */
    double low, high;         /* an integer's range */
    bool affine;              /* then it is `constant` plus multiples of loops' counters */
    int64_t constant;
    LIST(Term) terms;
};

/* loops.c */

Flow run_for(Evaluator *ev, const Statement *statement);
/* The value in a variable's slot. */
Value read_variable(Evaluator *ev, Value slot, const char *name);
/* To be called before a storage's contents change. */
void note_write(Evaluator *ev, Storage *storage);
/* Fails, in such a way that the loop which hides the number is unrolled if it can be. */
_Noreturn void need_number(Evaluator *ev, const Varying *varying);

/* varying.c */

Value new_varying(Evaluator *ev, Node *node, const RolledLoop *origin);
Value counter_of(Evaluator *ev, const RolledLoop *loop);
Value varying_binary(Evaluator *ev, Operator op, Value left, Value right);
/* The number, or 0 if it is negative. */
Value at_least_zero(Evaluator *ev, Value number);
/* Whether only a check in the running kernel can bound it. */
bool is_open_ended(const Varying *varying);

#endif
