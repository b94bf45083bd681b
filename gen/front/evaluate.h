/* Running statements and calling functions. */
#ifndef KILN_GEN_FRONT_EVALUATE_H
#define KILN_GEN_FRONT_EVALUATE_H

#include "gen/front/syntax.h"

/* For a function with a large frame, which must not become part of every level of the recursion. */
#define APART __attribute__((noinline))

struct Scope {
    const Names *names;
    Value *slots;
    Scope *outer;
    bool in_prelude;
    Value returned;
};

/* The `for` statements that are running, innermost first. */
struct OpenFor {
    const Statement *statement;
    Scope *scope;
    const OpenFor *outer;
};

typedef struct Builtin Builtin;

struct Function {
    const char *name;
    Parameters parameters;
    const Builtin *builtin;       /* or else: */
    const Definition *definition; /* with a default for each parameter, and the scope around it */
    const Value *defaults;
    Scope *scope;
    bool in_library;
    Value self; /* a method's first argument */
    Kernel *kernel;
};

typedef struct {
    const char *keyword; /* or NULL */
    Value value;
} Passed;

typedef enum { FLOW_ON, FLOW_BREAK, FLOW_CONTINUE, FLOW_RETURN } Flow;

Scope *new_scope(Evaluator *ev, const Names *names, Scope *outer);
Value eval(Evaluator *ev, const Expr *expr);
void assign(Evaluator *ev, const Expr *target, Value value);
Flow run_block(Evaluator *ev, Statements block);

/* calls.c */

Value call_value(Evaluator *ev, Value callee, const Passed *arguments, int count);

/* kernels.c */

/* Makes the function a kernel, if its annotations or decorators say so. */
void consider_kernel(Evaluator *ev, Function *function);
/* Adds the graph of each kernel to the plan. */
void trace_kernels(Evaluator *ev);

/* front.c */

/* What -D puts in place of a value that the top level assigns to `name`. */
Value overridden(Evaluator *ev, const char *name, Value value);

#endif
