/* Errors, limits, and the conversions that every part of the evaluator needs. */
#include "gen/front/array.h"
#include "gen/front/loops.h"
#include "gen/front/python.h"

#include <stdarg.h>
#include <stdio.h>

void refuse(Evaluator *ev, const char *format, ...)
{
    enum { ROOM = 2000 };
    char *message = allocate(ev->job, ROOM, 1);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, ROOM, format, arguments);
    va_end(arguments);
    const char *call = ev->at.library_call;
    fail(ev->job, ev->at.place, "%s%s%s", call ? call : "", call ? ": " : "", message);
}

void expect_bytes(Evaluator *ev, int64_t count, int64_t size)
{
    int64_t room = MAX_VALUE_BYTES - (int64_t)(ev->job->allocated - ev->exempt_bytes);
    if (room < 0 || count > room / size)
        refuse(ev, "the values made while generating pass the limit of %d MiB", MAX_VALUE_BYTES >> 20);
}

static void spend(Evaluator *ev, int64_t *spent, int64_t amount, int64_t limit)
{
    *spent += MIN(amount, limit + 1);
    if (*spent > limit) refuse(ev, "generating passes the limit of a million operations or loop steps");
    if (ev->job->allocated - ev->exempt_bytes > MAX_VALUE_BYTES) expect_bytes(ev, 0, 1);
}

void spend_step(Evaluator *ev)
{
    spend(ev, &ev->steps, 1, MAX_STEPS);
}

void spend_operation(Evaluator *ev)
{
    spend(ev, &ev->operations, 1, MAX_STEPS);
}

void spend_effort(Evaluator *ev, int64_t amount)
{
    spend(ev, &ev->effort, amount, MAX_EFFORT);
}

Value new_sequence(Evaluator *ev, ValueKind kind, Values items)
{
    Sequence *sequence = NEW(ev->job, Sequence);
    *sequence = (Sequence){items, ev->clock++};
    return (Value){kind, .sequence = sequence};
}

Value tuple_of(Evaluator *ev, const Value *items, int count)
{
    return new_sequence(ev, VALUE_TUPLE,
                        (Values){duplicate(ev->job, items, count, sizeof *items), count, count});
}

Value tuple_of_integers(Evaluator *ev, const int64_t *integers, int count)
{
    Values items = {NEW_ARRAY(ev->job, Value, count), count, count};
    for (int i = 0; i < count; i++) items.at[i] = INT_VALUE(integers[i]);
    return new_sequence(ev, VALUE_TUPLE, items);
}

Values read_items(Evaluator *ev, Value sequence)
{
    if (sequence.sequence->growing) refuse(ev, "this list is read while a loop appends to it");
    sequence.sequence->read_at = ev->clock;
    return sequence.sequence->items;
}

Values *edit_list(Evaluator *ev, Value list)
{
    if (list.sequence->born < ev->trace->born) refuse(ev, "a kernel cannot change a list made outside it");
    if (ev->at.loop && list.sequence->born < ev->at.loop->born)
        refuse(ev, "a loop whose length is known only at run time cannot change a list");
    return &list.sequence->items;
}

const char *describe_shape(Evaluator *ev, Shape shape)
{
    Text text = {ev->job};
    put_integers(&text, shape.extents, shape.rank);
    return formatted(ev->job, "[%s]", text_string(&text));
}

const char *describe(Evaluator *ev, Value value)
{
    switch (value.kind) {
    case VALUE_UNSET:
    case VALUE_WATCHED:
    case VALUE_NONE: return "None";
    case VALUE_ELLIPSIS: return "'...'";
    case VALUE_BOOL: return "a bool";
    case VALUE_INT: return "an int";
    case VALUE_FLOAT: return "a float";
    case VALUE_VARYING: return "a run-time number";
    case VALUE_SERIES: return "a value that differs in each pass";
    case VALUE_STRING: return "a string";
    case VALUE_TUPLE: return "a tuple";
    case VALUE_LIST: return "a list";
    case VALUE_SLICE: return "a slice";
    case VALUE_RANGE: return "a range";
    case VALUE_ITERATOR: return "an iterator";
    case VALUE_FUNCTION: return "a function";
    case VALUE_MODULE: return "a module";
    case VALUE_TYPE: return "a type";
    case VALUE_QUALIFIER: return value.string;
    case VALUE_WEIGHTS: return "a file of weights";
    case VALUE_ARRAY: break;
    }
    return array_spelling(ev->job, array_type(value.array), value.array->shape);
}

Value known_number(Evaluator *ev, Value value)
{
    if (value.kind == VALUE_SERIES) value = counter_of(ev, value.series->loop);
    if (value.kind == VALUE_VARYING) need_number(ev, value.varying);
    if (value.kind != VALUE_ARRAY || value.array->shape.rank) return value;
    const void *cell = constant_cells(ev, read_array(ev, value.array));
    return cell ? number_in_cell(array_type(value.array), cell, 0) : value;
}

bool to_bool(Evaluator *ev, Value value)
{
    value = known_number(ev, value);
    if (value.kind == VALUE_ARRAY)
        refuse(ev, "nothing may branch on the values of an array (%s): use where(condition, a, b)",
               describe(ev, value));
    if (is_integer(value)) return value.integer != 0;
    if (value.kind == VALUE_FLOAT) return value.real != 0;
    if (value.kind == VALUE_STRING) return value.string[0] != '\0';
    if (is_sequence(value)) return read_items(ev, value).count > 0;
    if (value.kind == VALUE_RANGE) return known_number(ev, value.range->count).integer > 0;
    return value.kind != VALUE_NONE;
}

static _Noreturn void refuse_kind(Evaluator *ev, Value value, const char *what, const char *wanted)
{
    bool is_scalar = value.kind == VALUE_ARRAY && !value.array->shape.rank;
    refuse(ev, "%s must be %s%s, not %s", what, wanted, is_scalar ? " known while generating" : "",
           describe(ev, value));
}

int64_t to_integer(Evaluator *ev, Value value, const char *what)
{
    value = known_number(ev, value);
    if (!is_integer(value)) refuse_kind(ev, value, what, "an integer");
    return value.integer;
}

double to_real(Evaluator *ev, Value value, const char *what)
{
    value = known_number(ev, value);
    if (!is_number(value)) refuse_kind(ev, value, what, "a number");
    return value.kind == VALUE_FLOAT ? value.real : (double)value.integer;
}

const char *to_string(Evaluator *ev, Value value, const char *what)
{
    if (value.kind != VALUE_STRING) refuse_kind(ev, value, what, "a string");
    return value.string;
}
