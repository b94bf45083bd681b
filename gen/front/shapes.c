/* Views that rearrange an array. */
#include "gen/front/array.h"
#include "gen/front/library.h"

#include <string.h>

Value restrided_view(Evaluator *ev, const Array *array, Shape shape, const int64_t *strides)
{
    Window window = array->window;
    window.strides = strides;
    return new_view(ev, array, shape, window);
}

static Value overlapping(Evaluator *ev, Value view)
{
    Array *array = duplicate(ev->job, view.array, 1, sizeof *array);
    array->broadcast = true;
    return (Value){VALUE_ARRAY, .array = array};
}

static Value builtin_permute(Evaluator *ev, Value *args, int last_two)
{
    const Array *array = to_array(ev, args[0]);
    int rank = array->shape.rank;
    if (last_two && rank < 2) refuse(ev, "%s has fewer than two axes", describe(ev, args[0]));
    bool listed = !last_two && is_given(args[1]);
    Shape axes = listed ? to_shape(ev, args[1]) : (Shape){rank};
    int64_t extents[MAX_RANK], strides[MAX_RANK];
    uint64_t seen = 0;
    for (int i = 0; i < axes.rank; i++) {
        int axis = listed         ? to_axis(ev, INT_VALUE(axes.extents[i]), array->shape)
                   : !last_two    ? rank - 1 - i
                   : i < rank - 2 ? i
                                  : 2 * rank - 3 - i;
        seen |= (uint64_t)1 << axis;
        extents[i] = array->shape.extents[axis];
        strides[i] = array->window.strides[axis];
    }
    if (axes.rank != rank || __builtin_popcountll(seen) != rank)
        refuse(ev, "the axes %s are not a permutation of those of the shape %s", describe_shape(ev, axes),
               describe_shape(ev, array->shape));
    return !rank && array->scalar ? args[0] : restrided_view(ev, array, (Shape){rank, extents}, strides);
}

bool broadcasts_to(Shape from, Shape to)
{
    for (int back = 1; back <= from.rank; back++) {
        int64_t extent = from.extents[from.rank - back];
        if (back > to.rank || (extent != 1 && extent != to.extents[to.rank - back])) return false;
    }
    return true;
}

static Value builtin_broadcast_to(Evaluator *ev, Value *args)
{
    const Array *array = to_array(ev, args[0]);
    Shape shape = to_shape(ev, args[1]);
    if (!broadcasts_to(array->shape, shape))
        refuse(ev, "the shape %s cannot be broadcast to %s", describe_shape(ev, array->shape),
               describe_shape(ev, shape));
    int64_t strides[MAX_RANK] = {0};
    for (int axis = 0; axis < array->shape.rank; axis++)
        if (array->shape.extents[axis] > 1)
            strides[axis + shape.rank - array->shape.rank] = array->window.strides[axis];
    return overlapping(ev, restrided_view(ev, array, shape, strides));
}

/* Every run of `size` cells along an axis, with a new last axis along the run. */
static Value builtin_sliding(Evaluator *ev, Value *args)
{
    const Array *array = args[0].array;
    int rank = array->shape.rank, axis = to_axis(ev, args[1], array->shape);
    int64_t extents[MAX_AXES], strides[MAX_AXES];
    memcpy(extents, array->shape.extents, (size_t)rank * sizeof *extents);
    memcpy(strides, array->window.strides, (size_t)rank * sizeof *strides);
    extents[rank] = to_integer(ev, args[2], "a window's size");
    strides[rank] = strides[axis];
    extents[axis] -= extents[rank] - 1;
    return overlapping(ev, restrided_view(ev, array, (Shape){rank + 1, extents}, strides));
}

/* Finds strides that give the array's cells a new shape, if there are any. Where they join axes, they are
 * right for NumPy only if its layout is row-major too. */
static bool restride(const Array *array, Shape shape, int64_t *strides, bool *joins)
{
    int old_axis = array->shape.rank;
    int64_t left = 1, stride = 0; /* of the old axes taken so far, what is not yet given to new ones */
    for (int axis = shape.rank - 1; axis >= 0; axis--) {
        while (left % shape.extents[axis]) {
            int64_t extent = array->shape.extents[--old_axis], old_stride = array->window.strides[old_axis];
            if (extent == 1) continue;
            if (left > 1 && old_stride != stride * left) return false;
            *joins |= left > 1;
            if (left == 1) stride = old_stride;
            left *= extent;
        }
        strides[axis] = stride;
        stride *= shape.extents[axis];
        left /= shape.extents[axis];
    }
    return true;
}

Value reshape(Evaluator *ev, Value value, Value new_shape)
{
    const Array *array = to_array(ev, value);
    Shape asked = to_shape(ev, new_shape);
    int64_t extents[MAX_RANK], strides[MAX_RANK] = {0}, cells = shape_cells(array->shape);
    Shape shape = {asked.rank, extents};
    int unknown = -1;
    for (int axis = 0; axis < asked.rank; axis++) {
        if (asked.extents[axis] == -1 && unknown < 0) unknown = axis;
        extents[axis] = axis == unknown ? 1 : asked.extents[axis];
    }
    check_shape(ev, array_type(array), shape);
    int64_t known = shape_cells(shape);
    if (unknown >= 0 && known) extents[unknown] = cells / known;
    if (shape_cells(shape) != cells || (unknown >= 0 && !known))
        refuse(ev, "the shape %s cannot be reshaped to %s", describe_shape(ev, array->shape),
               describe_shape(ev, asked));
    if (array->scalar && !shape.rank) return value;
    bool joins = false;
    if (cells && (!restride(array, shape, strides, &joins) || (joins && !array->storage->row_major)))
        return new_relative(ev, array, shape);
    return restrided_view(ev, array, shape, strides);
}

static Value builtin_reshape(Evaluator *ev, Value *args)
{
    return reshape(ev, args[0], args[1]);
}

/* Unlike a reshape, NumPy's is a view only of contiguous cells. */
static Value builtin_ravel(Evaluator *ev, Value *args)
{
    const Array *array = to_array(ev, args[0]);
    if (window_is_whole((Window){0, array->window.strides}, array->shape))
        return reshape(ev, args[0], INT_VALUE(-1));
    return new_relative(ev, array, (Shape){1, &(int64_t){shape_cells(array->shape)}});
}

static Value builtin_copy(Evaluator *ev, Value *args)
{
    const Array *array = to_array(ev, args[0]);
    return array->scalar ? args[0] : new_array(ev, read_array(ev, array));
}

static Value builtin_add_at(Evaluator *ev, Value *args)
{
    if (args[0].kind != VALUE_ARRAY) refuse(ev, "expected an array, not %s", describe(ev, args[0]));
    assign_to_array(ev, args[0].array, args[1], args[2], true);
    return NONE_VALUE;
}

static Value builtin_axis(Evaluator *ev, Value *args)
{
    return INT_VALUE(to_axis(ev, args[0], to_shape(ev, args[1])));
}

/* A new array with the first's cells, in whatever layout NumPy would have given the second's results. */
static Value builtin_laid_out_like(Evaluator *ev, Value *args)
{
    return args[0].array->shape.rank ? new_result(ev, read_array(ev, args[0].array), &args[1], 1) : args[0];
}

const Builtin shape_builtins[] = {
    {"permute_dims", "a axes=", .run_as = builtin_permute, false},
    {"matrix_transpose", "x", .run_as = builtin_permute, true},
    {"broadcast_to", "array shape", builtin_broadcast_to},
    {"reshape", "a shape", builtin_reshape},
    {"ravel", "a", builtin_ravel},
    {"ndarray.copy", "self", builtin_copy},
    {"add.at", "a indices b", builtin_add_at},
    {"_sliding", "a axis size", builtin_sliding},
    {"_laid_out_like", "a model", builtin_laid_out_like},
    {"_axis", "axis shape", builtin_axis},
    {0},
};
