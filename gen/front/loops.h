/* Loops that stay loops, and the numbers that vary with their passes. */
#ifndef KILN_GEN_FRONT_LOOPS_H
#define KILN_GEN_FRONT_LOOPS_H

#include "gen/front/array.h"
#include "gen/front/evaluate.h"

typedef struct {
    Storage *storage;
    Storage before;
} Write;

typedef struct {
    Sequence *list;
    const Array *item;
    int slot; /* of the state that collects the items */
} Append;

/* One try at running a `for` statement's body once, for all its passes. */
struct RolledLoop {
    const Statement *statement;
    const RolledLoop *outer;
    GraphLoop *graph_loop;
    int64_t born;
    bool open;
    LIST(Write) writes; /* the first to each older storage */
    Map written;
    LIST(Append) appends;
};

typedef struct {
    Node *unknown;
    int64_t factor;
    double low, high; /* of the unknown */
} Term;

struct Varying {
    Node *node;               /* a rank-0 bool, i64 or f64 */
    const RolledLoop *origin; /* unrolling it would give the number; NULL if it comes from an argument */
    double low, high;         /* an integer's range */
    int64_t constant;         /* an integer is this plus its terms */
    LIST(Term) terms;
};

struct Series {
    const RolledLoop *loop;
    Values items; /* by pass */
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
/* Whether its unknowns are all counters of loops of fixed length. */
bool follows_counters(const Varying *varying);

/* series.c */

bool differs_by_pass(Value value);
typedef Value PassWork(Evaluator *ev, Value a, Value b, const void *data);
/* Does `work` on what `a` and `b` are in each pass, at least one of which differs by pass. */
Value for_each_pass(Evaluator *ev, PassWork *work, Value a, Value b, const void *data);
/* Whether the loop that is staying a loop takes over appending the item. */
bool defer_append(Evaluator *ev, Value list, Value item);
void finish_appends(Evaluator *ev, const RolledLoop *loop);

#endif
