/* The names that every plan has: functions written in C, and those of the prelude. */
#ifndef KILN_GEN_FRONT_LIBRARY_H
#define KILN_GEN_FRONT_LIBRARY_H

#include "gen/front/evaluate.h"

struct Builtin {
    /* "python.len" is Python's own, "list.append" and "ndarray.T" are attributes, and a name that starts with
     * an underscore is for the prelude alone. The rest can also be reached through `np`. */
    const char *name;
    const char *parameters; /* "a axis= * keepdims=", as in a `def` without the commas and the defaults */
    Value (*run)(Evaluator *ev, Value *args);
    /* Or else one function serves several names, and is told which. */
    Value (*run_as)(Evaluator *ev, Value *args, int variant);
    int variant;
};

/* Each ends with a row of zeros. */
extern const Builtin python_builtins[], pointwise_builtins[], shape_builtins[], join_builtins[],
    constant_builtins[], fold_builtins[], product_builtins[], kernel_builtins[], load_builtins[];

/* library.c */

Value library_value(Evaluator *ev, const char *name);
Value attribute(Evaluator *ev, Value object, const char *name);
/* `sum`, `min`, `max` and `abs` are NumPy's on arrays, and otherwise Python's. */
const Function *resolve_overload(Evaluator *ev, const Function *function, const Passed *arguments, int count);
Value method_of(Evaluator *ev, Value function, Value self);

/* types.c */

Value type_value(Type type);
/* A type or a qualifier, or else an unset value. */
Value type_named(const char *name);
/* f32[2, 3], Mut[...] and so on. */
Value subscript_type(Evaluator *ev, Value object, Value index);
/* f32(x) */
Value cast_to(Evaluator *ev, Value type, Value value);

/* load.c */

Value load_tensor(Evaluator *ev, const Weights *weights, Value name);

#endif
