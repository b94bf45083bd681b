/* Python values with an item for each pass of a loop that stays a loop.
 *
 * Going in: `layers[i]` and `weights[f"layer.{i}"]` are worked out for every pass, and the constants that
 * they give are stacked and indexed by the counter. Coming out: what the body appends to a list is written
 * to the rows of one array, and after the loop the list gets those rows. */
#include "gen/front/loops.h"
#include "gen/front/python.h"

enum { MOST_OPTIONS = 256 }; /* passes, since each is worked out alone */

bool differs_by_pass(Value value)
{
    return value.kind == VALUE_VARYING || value.kind == VALUE_SERIES;
}

static const RolledLoop *loop_followed(Evaluator *ev, Value value)
{
    if (value.kind == VALUE_SERIES) return value.series->loop;
    const Varying *varying = value.varying;
    if (is_open_ended(varying) || varying->terms.count != 1 || varying->node->type != TYPE_I64 ||
        varying->terms.at[0].unknown != varying->origin->graph_loop->counter ||
        varying->origin->graph_loop->count > MOST_OPTIONS)
        need_number(ev, varying);
    return varying->origin;
}

static Value in_pass(Value value, int pass)
{
    if (value.kind == VALUE_SERIES) return value.series->items.at[pass];
    if (value.kind != VALUE_VARYING) return value;
    return INT_VALUE(value.varying->constant + value.varying->terms.at[0].factor * pass);
}

/* The rows that stand for arrays are copies, which is right only as long as the originals are not written. */
static void pin(const Evaluator *ev, const Array *original, const RolledLoop *loop)
{
    if (!original->scalar && original->storage->trace == ev->trace) original->storage->pinned_by = loop;
}

/* A sparse constant must stay by itself, for its zeros to be skipped. */
static bool is_dense_constant(Evaluator *ev, const Node *node)
{
    const Node *source = node_is_plain_view(node) ? node->args[0] : node;
    const void *known = constant_cells(ev, source);
    if (!known || node->shape.rank < 2) return known != NULL;
    int64_t cells = shape_cells(source->shape), nonzeros = 0;
    for (int64_t at = 0; at < cells && 2 * nonzeros < cells; at++)
        nonzeros += bits_to_double(source->type, cell_load(source->type, known, at)) != 0;
    return 2 * nonzeros >= cells;
}

static Value stacked_constants(Evaluator *ev, const RolledLoop *loop, Values items)
{
    const Array *first = items.at[0].array;
    Nodes nodes = {0};
    EACH(item, items) {
        Node *node = read_array(ev, item->array);
        if (!first->shape.rank || node->type != array_type(first) || !same_shape(node->shape, first->shape) ||
            !is_dense_constant(ev, node))
            return NONE_VALUE;
        PUSH(ev->job, nodes, node);
    }
    EACH(item, items) pin(ev, item->array, loop);
    Value all = new_array(ev, join_nodes(ev, nodes, with_axis(ev, first->shape, 0, items.count), 0));
    all.array->storage->read_only = "it stands for several arrays";
    all.array->storage->row_major = false;
    return index_array(ev, all.array, counter_of(ev, loop));
}

/* One value that stands for an item in each pass. */
static Value merged(Evaluator *ev, const RolledLoop *loop, Values items)
{
    guard_stack(ev->job, &ev->stack, ev->at.place);
    spend_effort(ev, items.count);
    Value first = items.at[0], result = NONE_VALUE;
    bool same = true, alike = true;
    EACH(item, items) {
        alike &= item->kind == first.kind &&
                 (first.kind != VALUE_TUPLE || item->sequence->items.count == first.sequence->items.count);
        same &= alike && item->integer == first.integer;
    }
    if (same) return first;
    if (alike && first.kind == VALUE_ARRAY) result = stacked_constants(ev, loop, items);
    if (alike && (first.kind == VALUE_STRING || first.kind == VALUE_LIST))
        result = (Value){VALUE_SERIES, .series = CLONE(ev->job, (&(Series){loop, items}), 1)};
    if (alike && first.kind == VALUE_TUPLE) {
        Values parts = items_of(ev, first);
        for (int part = 0; part < parts.count; part++) {
            Values column = {NEW_ARRAY(ev->job, Value, items.count), items.count};
            for (int i = 0; i < items.count; i++) column.at[i] = items.at[i].sequence->items.at[part];
            parts.at[part] = merged(ev, loop, column);
        }
        result = new_sequence(ev, VALUE_TUPLE, parts);
    }
    if (!is_given(result)) need_number(ev, counter_of(ev, loop).varying);
    return result;
}

Value for_each_pass(Evaluator *ev, PassWork *work, Value a, Value b, const void *data)
{
    const RolledLoop *loop = loop_followed(ev, differs_by_pass(a) ? a : b);
    if (differs_by_pass(b) && loop_followed(ev, b) != loop) need_number(ev, counter_of(ev, loop).varying);
    Values items = {NEW_ARRAY(ev->job, Value, loop->graph_loop->count), (int)loop->graph_loop->count};
    for (int pass = 0; pass < items.count; pass++)
        items.at[pass] = work(ev, in_pass(a, pass), in_pass(b, pass), data);
    return merged(ev, loop, items);
}

bool defer_append(Evaluator *ev, Value list, Value item)
{
    RolledLoop *loop = ev->at.loop;
    const Sequence *sequence = list.sequence;
    if (!loop || loop->graph_loop->limit || item.kind != VALUE_ARRAY) return false;
    bool just_outside =
        sequence->born < loop->born && sequence->born > (loop->outer ? loop->outer->born : ev->trace->born);
    if (!just_outside || sequence->growing || sequence->read_at > loop->born) return false;
    if (item.array->storage->family || (!item.array->shape.rank && !item.array->scalar)) return false;
    list.sequence->growing = true;
    PUSH(ev->job, loop->appends, (Append){list.sequence, item.array});

    pin(ev, item.array, loop);
    GraphLoop *passes = loop->graph_loop;
    Graph *graph = graph_of(ev);
    Node *rows =
        graph_filled(graph, array_type(item.array), with_axis(ev, item.array->shape, 0, passes->count), 0);
    Node *carried = graph_carry(graph, passes, rows);
    Value log = new_array(ev, carried);
    assign_to_array(ev, log.array, counter_of(ev, loop), item, false);
    passes->states.at[carried->slot].next = log.array->storage->node;
    LAST(loop->appends).slot = carried->slot;
    return true;
}

void finish_appends(Evaluator *ev, const RolledLoop *loop)
{
    EACH(append, loop->appends) {
        Value log = new_array(ev, loop->graph_loop->states.at[append->slot].final);
        log.array->storage->pinned_by = loop;
        log.array->storage->row_major = append->item->shape.rank <= 1;
        extend(ev, &append->list->items, items_of(ev, log));
    }
}
