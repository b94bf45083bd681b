/* Folds along any axes: a view moves those to the end, in their order, where the graph folds them. */
#include "gen/front/array.h"
#include "gen/front/library.h"

/* A bit for each axis to fold. */
static uint64_t folded_axes(Evaluator *ev, FoldKind kind, Shape shape, Value axes)
{
    if (!is_given(axes)) return ((uint64_t)1 << shape.rank) - 1;
    if ((kind == FOLD_MAX || kind == FOLD_MIN) &&
        (axes.kind == VALUE_FLOAT || known_number(ev, axes).kind == VALUE_ARRAY))
        refuse(ev, "the second argument is an axis: to compare two values use maximum, minimum or where");
    Values items = axes.kind == VALUE_TUPLE && kind < FOLD_ARGMAX ? axes.sequence->items : (Values){&axes, 1};
    uint64_t folded = 0;
    EACH(item, items) {
        int axis = to_axis(ev, *item, shape);
        if (has_axis(folded, axis))
            refuse(ev, "axis %d of the shape %s is named twice", axis, describe_shape(ev, shape));
        folded |= (uint64_t)1 << axis;
    }
    return folded;
}

static Node *fold_along(Evaluator *ev, FoldKind kind, Node *terms, Value axes, Value keepdims)
{
    Shape shape = terms->shape;
    uint64_t folded = folded_axes(ev, kind, shape, axes);
    int count = __builtin_popcountll(folded), order[MAX_RANK], next[2] = {0, shape.rank - count};
    int64_t extents[MAX_RANK];
    for (int axis = 0; axis < shape.rank; axis++) {
        bool is_folded = has_axis(folded, axis);
        if (is_folded && kind >= FOLD_MAX && !shape.extents[axis])
            refuse(ev, "axis %d of the shape %s is empty, so there is nothing to choose from", axis,
                   describe_shape(ev, shape));
        order[next[is_folded]++] = axis;
        extents[axis] = is_folded ? 1 : shape.extents[axis];
    }
    Graph *graph = graph_of(ev);
    Node *result = new_fold(ev, kind, count, graph_permute(graph, terms, order), NULL);
    return is_given(keepdims) && to_bool(ev, keepdims)
               ? graph_reshape(graph, result, (Shape){shape.rank, extents})
               : result;
}

static Value builtin_total(Evaluator *ev, Value *args, int kind)
{
    Value dtype = args[2], mask = args[4];
    Type type = is_given(dtype) ? to_type(ev, dtype) : MAX(promote(ev, args, 1), TYPE_I64);
    if (type == TYPE_BOOL) refuse(ev, "the type of a total cannot be bool");
    Node *terms = to_node(ev, args[0], type);
    if (is_given(mask)) {
        Node *keep = read_array(ev, to_array(ev, mask));
        if (keep->type != TYPE_BOOL || !broadcasts_to(keep->shape, terms->shape))
            refuse(ev, "'where' must be bools that broadcast to the shape %s, not %s",
                   describe_shape(ev, terms->shape), array_spelling(ev->job, keep->type, keep->shape));
        keep = graph_broadcast(graph_of(ev), keep, terms->shape);
        terms = graph_pointwise(graph_of(ev), OP_SELECT, type, keep, terms,
                                filled_like(ev, terms, kind == FOLD_PRODUCT));
    }
    return new_result(ev, fold_along(ev, (FoldKind)kind, terms, args[1], args[3]), args, 1);
}

static Value builtin_best(Evaluator *ev, Value *args, int kind)
{
    Type type = promote(ev, args, 1);
    Node *best = fold_along(ev, (FoldKind)kind, to_node(ev, args[0], MAX(type, TYPE_U8)), args[1], args[2]);
    return new_result(ev, kind < FOLD_ARGMAX ? convert(ev, best, type) : best, args, 1);
}

const Builtin fold_builtins[] = {
    {"sum", "a axis= dtype= * keepdims= where=", .run_as = builtin_total, FOLD_SUM},
    {"prod", "a axis= dtype= * keepdims= where=", .run_as = builtin_total, FOLD_PRODUCT},
    {"max", "a axis= * keepdims=", .run_as = builtin_best, FOLD_MAX},
    {"min", "a axis= * keepdims=", .run_as = builtin_best, FOLD_MIN},
    {"argmax", "a axis= * keepdims=", .run_as = builtin_best, FOLD_ARGMAX},
    {"argmin", "a axis= * keepdims=", .run_as = builtin_best, FOLD_ARGMIN},
    {0},
};
