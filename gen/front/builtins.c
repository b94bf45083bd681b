/* Python's built-in functions, and the part of its `math` module that shapes and scales need. */
#include "gen/front/library.h"
#include "gen/front/loops.h"
#include "gen/front/python.h"

#include <math.h>
#include <string.h>

static Value builtin_len(Evaluator *ev, Value *args)
{
    if (args[0].kind == VALUE_ITERATOR) refuse(ev, "an iterator has no length");
    return length_of(ev, iterate(ev, args[0]));
}

/* int(), which also turns an integer argument into a number that varies. */
static Value builtin_int(Evaluator *ev, Value *args)
{
    Value value = args[0];
    if (value.kind == VALUE_VARYING && number_type(value) != TYPE_F64) return unary(ev, OPERATOR_ADD, value);
    value = known_number(ev, value);
    if (value.kind == VALUE_ARRAY && !value.array->shape.rank && !type_is_float(array_type(value.array)))
        return new_varying(ev, to_node(ev, value, TYPE_I64), NULL);
    to_real(ev, value, "the argument");
    return INT_VALUE((int64_t)bits_of_number(ev, TYPE_I64, value));
}

static Value builtin_float(Evaluator *ev, Value *args)
{
    Value value = args[0];
    if (value.kind == VALUE_VARYING) return binary(ev, OPERATOR_MUL, value, FLOAT_VALUE(1));
    if (value.kind != VALUE_STRING) return FLOAT_VALUE(to_real(ev, value, "the argument"));
    const char *word = value.string + (value.string[0] == '-' || value.string[0] == '+');
    bool infinite = strcasecmp(word, "inf") == 0 || strcasecmp(word, "infinity") == 0;
    if (!infinite && strcasecmp(word, "nan") != 0)
        refuse(ev, "of strings, plans convert only 'inf' and 'nan'");
    return FLOAT_VALUE(copysign(infinite ? INFINITY : NAN, value.string[0] == '-' ? -1 : 1));
}

static Value range_bound(Evaluator *ev, Value bound)
{
    Type type = bound.kind == VALUE_ARRAY ? array_type(bound.array)
                : is_number(bound)        ? number_type(bound)
                                          : TYPE_F64;
    if (type_is_float(type) || (bound.kind == VALUE_ARRAY && bound.array->shape.rank))
        refuse(ev, "a bound must be an integer, not %s", describe(ev, bound));
    return builtin_int(ev, &bound);
}

static Value builtin_range(Evaluator *ev, Value *args)
{
    bool has_start = args[1].kind != VALUE_UNSET;
    Value start = has_start ? range_bound(ev, args[0]) : INT_VALUE(0),
          stop = range_bound(ev, args[has_start]);
    int64_t step = args[2].kind != VALUE_UNSET ? to_integer(ev, args[2], "the step") : 1;
    if (!step) refuse(ev, "the step cannot be zero");
    Value count =
        at_least_zero(ev, binary(ev, OPERATOR_SUB, step > 0 ? stop : start, step > 0 ? start : stop));
    Value stride = step > 0 ? INT_VALUE(step) : unary(ev, OPERATOR_SUB, INT_VALUE(step));
    if (stride.integer > 1)
        count = binary(ev, OPERATOR_FLOOR_DIV, binary(ev, OPERATOR_ADD, count, INT_VALUE(stride.integer - 1)),
                       stride);
    return new_range(ev, start, count, step);
}

static Value builtin_reversed(Evaluator *ev, Value *args)
{
    if (args[0].kind == VALUE_ITERATOR) refuse(ev, "an iterator cannot be reversed: make a list of it");
    args[0] = iterate(ev, args[0]);
    return new_iterator(ev, (Iterator){{args, 1}, .reversed_from = length_of(ev, args[0])});
}

static Value builtin_enumerate(Evaluator *ev, Value *args)
{
    Value items = iterate(ev, args[0]);
    args[0] =
        new_range(ev, is_given(args[1]) ? range_bound(ev, args[1]) : INT_VALUE(0), INT_VALUE(INT64_MAX), 1);
    args[1] = items;
    Value count = length_of(ev, items);
    if (count.kind == VALUE_VARYING) args[0] = new_range(ev, args[0].range->start, count, 1);
    return new_iterator(ev, (Iterator){{args, 2}, .zipped = true});
}

static Value builtin_zip(Evaluator *ev, Value *args)
{
    Values sources = args[0].sequence->items;
    EACH(source, sources) {
        *source = iterate(ev, *source);
        if (is_given(args[1]) && to_bool(ev, args[1]) &&
            to_bool(ev, binary(ev, OPERATOR_NE, length_of(ev, *source), length_of(ev, sources.at[0]))))
            refuse(ev, "the lengths differ");
    }
    return new_iterator(ev, (Iterator){sources, .zipped = true});
}

static Value builtin_collect(Evaluator *ev, Value *args, int kind)
{
    return new_sequence(ev, (ValueKind)kind,
                        args[0].kind == VALUE_UNSET ? (Values){0} : items_of(ev, args[0]));
}

static Value builtin_slice(Evaluator *ev, Value *args)
{
    if (args[1].kind == VALUE_UNSET) {
        args[1] = args[0];
        args[0] = NONE_VALUE;
    }
    return new_sequence(ev, VALUE_SLICE, (Values){args, 3});
}

static Value builtin_str(Evaluator *ev, Value *args)
{
    Text text = {ev->job};
    put_value(ev, &text, args[0], NULL);
    return STRING_VALUE(text_string(&text));
}

static Value builtin_isinstance(Evaluator *ev, Value *args)
{
    static const struct {
        const char *name;
        ValueKind kind;
    } classes[] = {{"int", VALUE_INT},     {"int", VALUE_BOOL},  {"float", VALUE_FLOAT},
                   {"tuple", VALUE_TUPLE}, {"list", VALUE_LIST}, {"str", VALUE_STRING}};
    ValueKind kind = differs_by_pass(args[0]) ? known_number(ev, args[0]).kind : args[0].kind;
    if (kind == VALUE_ARRAY && args[0].array->scalar && array_type(args[0].array) == TYPE_F64)
        kind = VALUE_FLOAT;
    Values wanted = args[1].kind == VALUE_TUPLE ? args[1].sequence->items : (Values){&args[1], 1};
    bool found = false;
    EACH(class, wanted) {
        bool known = false;
        for (int i = 0; i < COUNT_OF(classes) && class->kind == VALUE_FUNCTION && class->function->in_library;
             i++)
            if (strcmp(class->function->name, classes[i].name) == 0) {
                known = true;
                found |= kind == classes[i].kind;
            }
        if (!known) refuse(ev, "plans can test only for int, float, tuple, list and str");
    }
    return BOOL_VALUE(found);
}

/* sum() and math.prod() */
static Value builtin_total(Evaluator *ev, Value *args, int op)
{
    Value total = is_given(args[1]) ? args[1] : INT_VALUE(op == OPERATOR_MUL);
    Values items = items_of(ev, args[0]);
    EACH(item, items) total = binary(ev, (Operator)op, total, *item);
    return total;
}

static Value builtin_extreme(Evaluator *ev, Value *args, int beats)
{
    Values items = args[0].sequence->items;
    if (items.count == 1) items = items_of(ev, items.at[0]);
    if (!items.count) refuse(ev, "there is nothing to choose from");
    Value best = items.at[0];
    for (int i = 1; i < items.count; i++) {
        Value wins = known_number(ev, binary(ev, (Operator)beats, items.at[i], best));
        if (wins.kind == VALUE_ARRAY)
            refuse(ev, "this would branch on an array's values: use maximum, minimum or where");
        if (wins.integer) best = items.at[i];
    }
    return best;
}

static Value builtin_abs(Evaluator *ev, Value *args)
{
    if (args[0].kind == VALUE_FLOAT) return FLOAT_VALUE(fabs(args[0].real));
    return unary(ev, to_integer(ev, args[0], "the argument") < 0 ? OPERATOR_SUB : OPERATOR_ADD, args[0]);
}

static Value builtin_pow(Evaluator *ev, Value *args)
{
    return binary(ev, OPERATOR_POW, args[0], args[1]);
}

static Value list_grow_by(Evaluator *ev, Value *args, int many)
{
    if (args[0].kind != VALUE_LIST) refuse(ev, "expected a list, not %s", describe(ev, args[0]));
    if (!many && defer_append(ev, args[0], args[1])) return NONE_VALUE;
    extend(ev, edit_list(ev, args[0]), many ? items_of(ev, args[1]) : (Values){&args[1], 1});
    return NONE_VALUE;
}

#define MATH_FUNCTIONS(X) \
    X(ceil), X(floor), X(sqrt), X(exp), X(log), X(log2), X(sin), X(cos), X(tan), X(tanh), X(erf)
#define MATH_NUMBER(name) MATH_##name
#define MATH_POINTER(name) name
enum { MATH_FUNCTIONS(MATH_NUMBER) };

static Value builtin_math(Evaluator *ev, Value *args, int which)
{
    static double (*const functions[])(double) = {MATH_FUNCTIONS(MATH_POINTER)};
    if (which <= MATH_floor && args[0].kind == VALUE_INT) return args[0];
    double x = to_real(ev, args[0], "the argument");
    Value result = FLOAT_VALUE(functions[which](x));
    if (isfinite(x) && !isfinite(result.real)) refuse(ev, "the argument is out of range");
    return which <= MATH_floor ? builtin_int(ev, &result) : result;
}

#define MATH_ROW(name) \
    { \
        "math." #name, "x", .run_as = builtin_math, MATH_##name \
    }

const Builtin python_builtins[] = {
    {"python.len", "obj", builtin_len},
    {"python.int", "x", builtin_int},
    {"python.float", "x", builtin_float},
    {"python.str", "object", builtin_str},
    {"python.range", "start stop= step=", builtin_range},
    {"python.slice", "start stop= step=", builtin_slice},
    {"python.reversed", "sequence", builtin_reversed},
    {"python.enumerate", "iterable start=", builtin_enumerate},
    {"python.zip", "*iterables strict=", builtin_zip},
    {"python.list", "iterable=", .run_as = builtin_collect, VALUE_LIST},
    {"python.tuple", "iterable=", .run_as = builtin_collect, VALUE_TUPLE},
    {"python.isinstance", "obj classes", builtin_isinstance},
    {"python.sum", "iterable start=", .run_as = builtin_total, OPERATOR_ADD},
    {"python.min", "*items", .run_as = builtin_extreme, OPERATOR_LT},
    {"python.max", "*items", .run_as = builtin_extreme, OPERATOR_GT},
    {"python.abs", "x", builtin_abs},
    {"python.pow", "base exp", builtin_pow},
    {"list.append", "self item", .run_as = list_grow_by, false},
    {"list.extend", "self iterable", .run_as = list_grow_by, true},
    {"math.prod", "iterable * start=", .run_as = builtin_total, OPERATOR_MUL},
    {"_product", "iterable * start=", .run_as = builtin_total, OPERATOR_MUL},
    MATH_FUNCTIONS(MATH_ROW),
    {0},
};
