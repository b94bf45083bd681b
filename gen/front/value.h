/* What exists while a plan runs: Python's values, and the state of the evaluator that runs it. */
#ifndef KILN_GEN_FRONT_VALUE_H
#define KILN_GEN_FRONT_VALUE_H

#include "gen/front/front.h"
#include "gen/front/quota.h"
#include "ir/map.h"

typedef struct Array Array;
typedef struct Function Function;
typedef struct Iterator Iterator;
typedef struct OpenFor OpenFor;
typedef struct Range Range;
typedef struct RolledLoop RolledLoop;
typedef struct Scope Scope;
typedef struct Sequence Sequence;
typedef struct Series Series;
typedef struct Varying Varying;
typedef struct Watch Watch;
typedef struct Weights Weights;

typedef enum {
    VALUE_UNSET, /* a variable not yet assigned, or an argument not given */
    VALUE_NONE,
    VALUE_ELLIPSIS,
    VALUE_BOOL,
    VALUE_INT,
    VALUE_FLOAT,
    VALUE_VARYING, /* a bool, int or float that only the running kernel knows */
    VALUE_STRING,
    VALUE_TUPLE,
    VALUE_LIST,
    VALUE_SLICE, /* a sequence of start, stop and step */
    VALUE_RANGE,
    VALUE_ITERATOR,
    VALUE_FUNCTION,
    VALUE_MODULE,    /* `string` starts the library names of its members */
    VALUE_TYPE,      /* f32, or Mut[f32[2, 3]] */
    VALUE_QUALIFIER, /* `string` is "Mut" or one of its kin */
    VALUE_WEIGHTS,
    VALUE_ARRAY,
    VALUE_SERIES,  /* a string or list that is another in each pass of a loop */
    VALUE_WATCHED, /* only in a variable: see loops.c */
} ValueKind;

typedef struct {
    ValueKind kind;
    union {
        int64_t integer; /* a bool's too */
        double real;
        const char *string;
        Sequence *sequence;
        const Varying *varying;
        const Range *range;
        Iterator *iterator;
        Function *function;
        const Argument *type;
        const Weights *weights;
        const Array *array;
        const Series *series;
        Watch *watch;
    };
} Value;

typedef LIST(Value) Values;

struct Sequence {
    Values items;
    int64_t born, read_at; /* by the evaluator's clock */
    bool growing;          /* a loop that is staying a loop appends to it, so its items are not yet there */
};

/* Where the evaluator stands. Saving it, and putting it back, undoes a call or a failed attempt. */
typedef struct {
    Scope *scope;
    Place place;              /* in the user's plan, even while the prelude runs */
    const char *library_call; /* the library function that the plan called, if one is running */
    int call_depth;
    RolledLoop *loop; /* the innermost loop that is staying a loop */
    const OpenFor *open_for;
} Standing;

/* A graph, and for each of its first nodes what it depends on (see constants.c). */
typedef struct {
    Graph *graph;
    LIST(int64_t) weights;
    int64_t born;
} Trace;

typedef struct Kernel Kernel;

typedef struct {
    Job *job;
    const FrontOptions *options;
    Plan *plan;
    Standing at;
    Trace top_level, *trace;
    Map library, definitions, files;
    LIST(Kernel *) kernels;
    Map loop_treatments; /* in the kernel being traced */
    bool trace_again;    /* since a loop's treatment has changed */
    int64_t clock, steps, operations, effort;
    size_t exempt_bytes; /* of the job's, which the limit on values does not count */
    StackGuard stack;
} Evaluator;

#define NONE_VALUE ((Value){VALUE_NONE})
#define BOOL_VALUE(x) ((Value){VALUE_BOOL, .integer = (x) != 0})
#define INT_VALUE(x) ((Value){VALUE_INT, .integer = (x)})
#define FLOAT_VALUE(x) ((Value){VALUE_FLOAT, .real = (x)})
#define STRING_VALUE(x) ((Value){VALUE_STRING, .string = (x)})

static inline bool is_given(Value value)
{
    return value.kind > VALUE_NONE;
}

static inline bool is_integer(Value value)
{
    return value.kind == VALUE_INT || value.kind == VALUE_BOOL;
}

/* One of Python's numbers, which take their type from the arrays that they meet. */
static inline bool is_number(Value value)
{
    return value.kind >= VALUE_BOOL && value.kind <= VALUE_VARYING;
}

static inline bool is_sequence(Value value)
{
    return value.kind == VALUE_TUPLE || value.kind == VALUE_LIST;
}

/* The user's mistake, at the place where the evaluator stands. */
_Noreturn void refuse(Evaluator *ev, const char *format, ...) PRINTF_LIKE(2);

/* Each counts towards a limit, and refuses past it. */
void spend_step(Evaluator *ev);
void spend_operation(Evaluator *ev);
void spend_effort(Evaluator *ev, int64_t amount);
void expect_bytes(Evaluator *ev, int64_t count, int64_t size);

Value new_sequence(Evaluator *ev, ValueKind kind, Values items);
Value tuple_of(Evaluator *ev, const Value *items, int count);
Value tuple_of_integers(Evaluator *ev, const int64_t *integers, int count);
/* The items of a tuple or list that is about to be read. */
Values read_items(Evaluator *ev, Value sequence);
/* The items of a list that is about to be changed. */
Values *edit_list(Evaluator *ev, Value list);

/* For messages: "a string", "f32[2, 3]". */
const char *describe(Evaluator *ev, Value value);
const char *describe_shape(Evaluator *ev, Shape shape);

/* The Python number that a number or a constant scalar stands for. Any other value is returned as it is. */
Value known_number(Evaluator *ev, Value value);
bool to_bool(Evaluator *ev, Value value);
int64_t to_integer(Evaluator *ev, Value value, const char *what);
double to_real(Evaluator *ev, Value value, const char *what);
const char *to_string(Evaluator *ev, Value value, const char *what);

#endif
