/* Python's operators, subscripts and iteration, on values of any kind. */
#ifndef KILN_GEN_FRONT_PYTHON_H
#define KILN_GEN_FRONT_PYTHON_H

#include "gen/front/syntax.h"

/* operators.c */

Value unary(Evaluator *ev, Operator op, Value operand);
Value binary(Evaluator *ev, Operator op, Value left, Value right);
/* The value of `target op= operand`, which changes a list or an array in place. */
Value augment(Evaluator *ev, Operator op, Value target, Value operand);
_Noreturn void refuse_operands(Evaluator *ev, Operator op, Value left, Value right);

/* sequences.c */

/* Its start and count are ints, or vary. */
struct Range {
    Value start, count;
    int64_t step;
};

/* What `zip`, `enumerate`, `reversed` and a generator give. It can be used once. */
struct Iterator {
    Values sources;
    Value reversed_from; /* the length when it was reversed, or unset */
    bool zipped, spent;
    int64_t born;
};

Value new_range(Evaluator *ev, Value start, Value count, int64_t step);
Value new_iterator(Evaluator *ev, Iterator iterator);
/* The positions that a slice picks from `extent` items. Its start may vary, but its count does not. */
Range resolve_slice(Evaluator *ev, Value slice, int64_t extent);

/* Begins to iterate: the result goes to `length_of` and `item_at`. */
Value iterate(Evaluator *ev, Value iterable);
Value length_of(Evaluator *ev, Value iterable);
Value item_at(Evaluator *ev, Value iterable, Value position);
/* A new list of them all. */
Values items_of(Evaluator *ev, Value iterable);
void extend(Evaluator *ev, Values *list, Values more);

Value subscript(Evaluator *ev, Value object, Value index);
void assign_subscript(Evaluator *ev, Value object, Value index, Value value);

/* strings.c */

/* As an f-string's field, with a format such as "02d" or NULL. */
void put_value(Evaluator *ev, Text *out, Value value, const char *format);
Value percent_format(Evaluator *ev, const char *pattern, Value arguments);

#endif
