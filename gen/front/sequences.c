/* Subscripts and iteration. Everything iterable has a length and an item for each position, so that a loop
 * can ask for the item at a position that varies. */
#include "gen/front/array.h"
#include "gen/front/library.h"
#include "gen/front/loops.h"
#include "gen/front/python.h"

#include <inttypes.h>
#include <string.h>

Value new_range(Evaluator *ev, Value start, Value count, int64_t step)
{
    return (Value){VALUE_RANGE, .range = CLONE(ev->job, (&(Range){start, count, step}), 1)};
}

Value new_iterator(Evaluator *ev, Iterator iterator)
{
    iterator.born = ev->clock++;
    return (Value){VALUE_ITERATOR, .iterator = CLONE(ev->job, &iterator, 1)};
}

/* A bound as a position in [lowest, lowest + extent]. One that varies must need no clamping. */
static Value resolve_bound(Evaluator *ev, Value bound, int64_t extent, int64_t lowest)
{
    if (bound.kind == VALUE_VARYING && bound.varying->node->type == TYPE_I64) {
        const Varying *varying = bound.varying;
        if (varying->high < 0 && varying->low + (double)extent >= (double)lowest)
            return binary(ev, OPERATOR_ADD, bound, INT_VALUE(extent));
        if (varying->low >= 0 && (varying->high <= (double)(lowest + extent) || is_open_ended(varying)))
            return bound;
    }
    int64_t position = to_integer(ev, bound, "a slice's bound");
    return INT_VALUE(position < 0 ? MAX(position + extent, lowest) : MIN(position, lowest + extent));
}

Range resolve_slice(Evaluator *ev, Value slice, int64_t extent)
{
    const Value *parts = slice.sequence->items.at;
    int64_t step = is_given(parts[2]) ? to_integer(ev, parts[2], "a slice's step") : 1;
    if (!step) refuse(ev, "a slice's step cannot be zero");
    step = MAX(MIN(step, extent + 1), -extent - 1);
    int64_t lowest = step > 0 ? 0 : -1;
    Value start = is_given(parts[0]) ? resolve_bound(ev, parts[0], extent, lowest)
                                     : INT_VALUE(step > 0 ? 0 : extent - 1);
    Value stop =
        is_given(parts[1]) ? resolve_bound(ev, parts[1], extent, lowest) : INT_VALUE(step > 0 ? extent : -1);
    int64_t span = to_integer(ev, binary(ev, OPERATOR_SUB, stop, start), "a slice's length");
    int64_t count = step > 0 ? ceil_div(MAX(span, 0), step) : ceil_div(MAX(-span, 0), -step);
    return (Range){start, INT_VALUE(count), count > 1 ? step : 1};
}

static Value characters(Evaluator *ev, const char *string)
{
    Values items = {0};
    for (int length = 0; *string; string += length) {
        for (length = 1; (string[length] & 0xC0) == 0x80;) length++;
        spend_effort(ev, 1);
        Value character =
            STRING_VALUE(memcpy(allocate(ev->job, (size_t)length + 1, 1), string, (size_t)length));
        PUSH(ev->job, items, character);
    }
    return new_sequence(ev, VALUE_TUPLE, items);
}

static Value length_in_pass(Evaluator *ev, Value iterable, Value unused, const void *data)
{
    (void)unused, (void)data;
    return length_of(ev, iterate(ev, iterable));
}

Value iterate(Evaluator *ev, Value iterable)
{
    if (iterable.kind == VALUE_SERIES) {
        Value count = for_each_pass(ev, length_in_pass, iterable, NONE_VALUE, NULL);
        Values items = items_of(ev, new_range(ev, INT_VALUE(0), count, 1));
        EACH(item, items) *item = subscript(ev, iterable, *item);
        return new_sequence(ev, VALUE_TUPLE, items);
    }
    if (iterable.kind == VALUE_STRING) return characters(ev, iterable.string);
    if (iterable.kind == VALUE_ITERATOR) {
        if (iterable.iterator->spent) refuse(ev, "this iterator has been used before: make a list of it");
        if (ev->at.loop && iterable.iterator->born < ev->at.loop->born)
            refuse(ev, "every pass of this loop would use one iterator: make a list of it");
        iterable.iterator->spent = true;
    } else if (!is_sequence(iterable) && iterable.kind != VALUE_RANGE &&
               (iterable.kind != VALUE_ARRAY || !iterable.array->shape.rank)) {
        refuse(ev, "%s has no items", describe(ev, iterable));
    }
    return iterable;
}

Value length_of(Evaluator *ev, Value iterable)
{
    if (iterable.kind == VALUE_ARRAY) return INT_VALUE(iterable.array->shape.extents[0]);
    if (iterable.kind == VALUE_RANGE) return iterable.range->count;
    if (iterable.kind != VALUE_ITERATOR) return INT_VALUE(read_items(ev, iterable).count);
    if (is_given(iterable.iterator->reversed_from)) return iterable.iterator->reversed_from;
    guard_stack(ev->job, &ev->stack, ev->at.place);
    Value least = INT_VALUE(0);
    EACH(source, iterable.iterator->sources) {
        spend_effort(ev, 1);
        Value length = length_of(ev, *source);
        bool same = length.kind == least.kind && length.integer == least.integer;
        if (source == iterable.iterator->sources.at ||
            (!same && to_bool(ev, binary(ev, OPERATOR_LT, length, least))))
            least = length;
    }
    return least;
}

Value item_at(Evaluator *ev, Value iterable, Value position)
{
    spend_effort(ev, 1);
    if (iterable.kind == VALUE_RANGE) {
        Value offset = binary(ev, OPERATOR_MUL, position, INT_VALUE(iterable.range->step));
        return binary(ev, OPERATOR_ADD, iterable.range->start, offset);
    }
    if (iterable.kind != VALUE_ITERATOR) return subscript(ev, iterable, position);
    guard_stack(ev->job, &ev->stack, ev->at.place);
    const Iterator *iterator = iterable.iterator;
    if (is_given(iterator->reversed_from))
        position = at_least_zero(
            ev, binary(ev, OPERATOR_ADD, iterator->reversed_from, unary(ev, OPERATOR_INVERT, position)));
    if (!iterator->zipped) return item_at(ev, iterator->sources.at[0], position);
    Values items = {0};
    EACH(source, iterator->sources) {
        Value item = item_at(ev, *source, position);
        PUSH(ev->job, items, item);
    }
    return new_sequence(ev, VALUE_TUPLE, items);
}

Values items_of(Evaluator *ev, Value iterable)
{
    iterable = iterate(ev, iterable);
    int64_t count = known_number(ev, length_of(ev, iterable)).integer;
    if (count > MAX_EFFORT) spend_effort(ev, count);
    expect_bytes(ev, count, sizeof(Value));
    Values items = {NEW_ARRAY(ev->job, Value, count), (int)count, (int)count};
    for (int i = 0; i < count; i++) items.at[i] = item_at(ev, iterable, INT_VALUE(i));
    return items;
}

void extend(Evaluator *ev, Values *list, Values more)
{
    expect_bytes(ev, list->count + more.count > list->capacity ? list->count + more.count : 0,
                 2 * sizeof(Value));
    EACH(item, more) PUSH(ev->job, *list, *item);
}

static int64_t resolve_position(Evaluator *ev, Value object, Value index)
{
    int64_t position = to_integer(ev, index, "an index");
    int64_t count = known_number(ev, length_of(ev, object)).integer;
    if (position < -count || position >= count)
        refuse(ev, "index %" PRId64 " is out of range for %s of %" PRId64 " items", position,
               describe(ev, object), count);
    return position < 0 ? position + count : position;
}

static Value slice_of(Evaluator *ev, Value object, Value slice)
{
    Range picked = resolve_slice(ev, slice, known_number(ev, length_of(ev, object)).integer);
    if (object.kind == VALUE_RANGE) {
        Value step = binary(ev, OPERATOR_MUL, INT_VALUE(picked.step), INT_VALUE(object.range->step));
        return new_range(ev, item_at(ev, object, picked.start), picked.count, step.integer);
    }
    Values items = items_of(ev, (Value){VALUE_RANGE, .range = &picked});
    EACH(item, items) *item = object.sequence->items.at[known_number(ev, *item).integer];
    return new_sequence(ev, object.kind, items);
}

static Value substring(Evaluator *ev, Value string, Value index)
{
    Value picked = subscript(ev, iterate(ev, string), index);
    if (picked.kind == VALUE_STRING) return picked;
    Text text = {ev->job};
    EACH(character, picked.sequence->items) put_value(ev, &text, *character, NULL);
    return STRING_VALUE(text_string(&text));
}

static Value subscript_in_pass(Evaluator *ev, Value object, Value index, const void *data)
{
    (void)data;
    return subscript(ev, object, index);
}

Value subscript(Evaluator *ev, Value object, Value index)
{
    if (object.kind == VALUE_ARRAY) return index_array(ev, object.array, index);
    if (object.kind == VALUE_SERIES || differs_by_pass(index))
        return for_each_pass(ev, subscript_in_pass, object, index, NULL);
    if (object.kind == VALUE_STRING) return substring(ev, object, index);
    if (object.kind == VALUE_WEIGHTS) return load_tensor(ev, object.weights, index);
    if (!is_sequence(object) && object.kind != VALUE_RANGE) return subscript_type(ev, object, index);
    if (index.kind == VALUE_SLICE) return slice_of(ev, object, index);
    int64_t position = resolve_position(ev, object, index);
    return is_sequence(object) ? object.sequence->items.at[position]
                               : item_at(ev, object, INT_VALUE(position));
}

static void assign_list_slice(Evaluator *ev, Value list, Value slice, Values new_items)
{
    Values *items = edit_list(ev, list);
    Range picked = resolve_slice(ev, slice, items->count);
    int start = (int)known_number(ev, picked.start).integer, count = (int)picked.count.integer;
    if (count == new_items.count) {
        for (int i = 0; i < count; i++) items->at[start + i * picked.step] = new_items.at[i];
        return;
    }
    Value step = slice.sequence->items.at[2];
    if (is_given(step) && to_integer(ev, step, "a slice's step") != 1)
        refuse(ev, "%d items do not fit in a slice of %d", new_items.count, count);
    for (int i = start + count; i < items->count; i++) PUSH(ev->job, new_items, items->at[i]);
    spend_effort(ev, new_items.count);
    items->count = start;
    extend(ev, items, new_items);
}

void assign_subscript(Evaluator *ev, Value object, Value index, Value value)
{
    if (object.kind == VALUE_ARRAY)
        assign_to_array(ev, object.array, index, value, false);
    else if (object.kind != VALUE_LIST)
        refuse(ev, "%s cannot be changed", describe(ev, object));
    else if (index.kind == VALUE_SLICE)
        assign_list_slice(ev, object, index, items_of(ev, value));
    else
        edit_list(ev, object)->at[resolve_position(ev, object, index)] = value;
}
