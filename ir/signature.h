/* What a kernel's caller sees. */
#ifndef KILN_IR_SIGNATURE_H
#define KILN_IR_SIGNATURE_H

#include "ir/op.h"

/* A plan's arrays have at most MAX_RANK axes. Products and fold orders add some of their own. */
enum { MAX_RANK = 32, MAX_AXES = 48 };
#define MAX_ARRAY_BYTES ((int64_t)1 << 46)

typedef struct {
    int rank;
    const int64_t *extents;
} Shape;

static inline int64_t shape_cells(Shape shape)
{
    uint64_t cells = 1; /* an empty shape's other extents may overflow */
    for (int axis = 0; axis < shape.rank; axis++) cells *= (uint64_t)shape.extents[axis];
    return (int64_t)cells;
}

/* A set of axes is a bit for each. */
static inline bool has_axis(uint64_t axes, int axis)
{
    return axes >> axis & 1;
}

static inline int64_t array_bytes(Type type, Shape shape)
{
    return shape_cells(shape) * type_size(type);
}

/* "f32[8, 64]", or just "f32" at rank 0. */
static inline const char *array_spelling(Job *job, Type type, Shape shape)
{
    Text extents = {job};
    put_integers(&extents, shape.extents, shape.rank);
    return shape.rank ? formatted(job, "%s[%s]", type_name(type), extents.bytes) : type_name(type);
}

typedef enum { ROLE_INPUT, ROLE_MUTABLE, ROLE_RESULT } Role;
typedef enum { LAYOUT_ROW_MAJOR, LAYOUT_COLUMN_MAJOR, LAYOUT_STRIDED } Layout;

typedef struct {
    const char *name; /* as in the plan; results are "out", or "out0", "out1", ... */
    Role role;
    Type type;
    Shape shape;
    Layout layout;
    const int64_t *strides; /* in cells, never negative, for every layout */
    bool packed;            /* then layout and strides describe what the packing function takes */
} Argument;

static inline bool argument_by_value(const Argument *argument)
{
    return argument->role == ROLE_INPUT && argument->shape.rank == 0 && !argument->packed;
}

/* The cells from the first to the last, gaps included. */
static inline int64_t argument_span(const Argument *argument)
{
    if (shape_cells(argument->shape) == 0) return 0;
    int64_t span = 1;
    for (int axis = 0; axis < argument->shape.rank; axis++)
        span += (argument->shape.extents[axis] - 1) * argument->strides[axis];
    return span;
}

typedef struct {
    const char *name; /* without the prefix */
    const char *doc;  /* or NULL */
    Place place;
    LIST(Argument) arguments; /* the parameters, then the results */
} Signature;

#endif
