/* NumPy's arrays, which are mutable and alias each other, over the graph's immutable nodes. */
#ifndef KILN_GEN_FRONT_ARRAY_H
#define KILN_GEN_FRONT_ARRAY_H

#include "gen/front/syntax.h"
#include "ir/cell.h"

/* A block of cells. A write gives it a new node, which every array on it then sees. */
typedef struct Storage Storage;
struct Storage {
    Node *node;
    const Trace *trace;
    int64_t born;
    const char *read_only; /* why it may not be written, or NULL */
    bool written;
    bool row_major; /* NumPy would surely lay it out so */

    /* Storages that NumPy might or might not have made one, depending on layouts, form a family. A write
     * to one member leaves the others unusable. */
    Storage *family;
    const Storage *last_written; /* in the family that this one heads, and when */
    int64_t written_at;

    const RolledLoop *pinned_by; /* a loop that took this storage's contents for fixed */
};

/* A window on a storage. The indices of its lookups have rank 0. */
struct Array {
    Storage *storage;
    Shape shape;
    Window window;
    bool scalar;    /* one of NumPy's scalars: immutable, unlike an array of rank 0 */
    bool broadcast; /* or otherwise overlapping itself, so it may not be written */
};

static inline Type array_type(const Array *array)
{
    return array->storage->node->type;
}

/* The graph that is being built, set to give new nodes the current place. */
Graph *graph_of(Evaluator *ev);

/* Refuses a shape past the limits. */
void check_shape(Evaluator *ev, Type type, Shape shape);
/* From an integer or a sequence of them. */
Shape to_shape(Evaluator *ev, Value value);
int to_axis(Evaluator *ev, Value value, Shape shape);
Type to_type(Evaluator *ev, Value value);

/* A row-major array with storage of its own. */
Value new_array(Evaluator *ev, Node *node);
/* The same for a computed result: a scalar at rank 0, and laid out like its operands. */
Value new_result(Evaluator *ev, Node *node, const Value *operands, int count);
Value new_view(Evaluator *ev, const Array *base, Shape shape, Window window);
/* The reshaped cells of `base`, where NumPy might give either a view or a copy. */
Value new_relative(Evaluator *ev, const Array *base, Shape shape);

/* From an array, a number or nested sequences. */
const Array *to_array(Evaluator *ev, Value value);
/* The same, except that the items of a tuple or list are converted to `type`. */
const Array *to_array_of(Evaluator *ev, Value value, Type type);
Node *read_array(Evaluator *ev, const Array *array);
/* `value` has the array's shape and type. */
void write_array(Evaluator *ev, const Array *array, Node *value);
/* Through a window whose lookups may have any rank, as long as they broadcast to `shape`. */
Node *read_window(Evaluator *ev, Storage *storage, Shape shape, Window window);
void write_window(Evaluator *ev, const Array *array, Window window, Node *value, bool added);
void set_contents(Evaluator *ev, Storage *storage, Node *node);

/* constants.c */

bool depends_on_arguments(Evaluator *ev, const Node *node);
/* As `graph_fold`. */
Node *new_fold(Evaluator *ev, FoldKind kind, int axes, Node *a, Node *b);
/* The node's row-major cells, or NULL if they are not known while generating. */
const void *constant_cells(Evaluator *ev, const Node *node);
/* The contents of a storage made at the top level, as a node of the kernel being traced. */
Node *import_constant(Evaluator *ev, Storage *storage);
/* Room for the cells of a new constant. */
void *allocate_cells(Evaluator *ev, Type type, Shape shape);
Value number_in_cell(Type type, const void *cells, int64_t position);
Bits bits_of_number(Evaluator *ev, Type type, Value number);

/* promotion.c */

/* NumPy 2's result type. Operands that are neither arrays nor numbers are made arrays, in place. */
Type promote(Evaluator *ev, Value *operands, int count);
/* A Python number's own type, if it meets no array. */
Type number_type(Value number);
Node *convert(Evaluator *ev, Node *node, Type type);
Node *to_node(Evaluator *ev, Value value, Type type);
/* False only of an integer that may lie outside the type. */
bool number_fits(Value number, Type type);
/* What `target op= ...` stores: refuses a result of a wider kind, as NumPy does. */
Node *narrow_result(Evaluator *ev, Node *result, Type target);

/* pointwise.c */

/* Widens a shape, whose extents have room for MAX_RANK, to take in `other`. False if they clash. */
bool broadcast_into(int64_t *extents, int *rank, Shape other);
/* Applies a primitive to nodes of one shape, and works out the result's type. */
Node *apply(Evaluator *ev, Op op, Node *a, Node *b);
Node *filled_like(Evaluator *ev, const Node *model, int64_t value);
Value array_unary(Evaluator *ev, Operator op, Value operand);
Value array_binary(Evaluator *ev, Operator op, Value left, Value right);

/* index.c */

Value index_array(Evaluator *ev, const Array *array, Value index);
void assign_to_array(Evaluator *ev, const Array *array, Value index, Value value, bool added);

/* shapes.c */

bool broadcasts_to(Shape from, Shape to);
Value restrided_view(Evaluator *ev, const Array *array, Shape shape, const int64_t *strides);
Value reshape(Evaluator *ev, Value value, Value new_shape);

/* join.c */

Shape with_axis(Evaluator *ev, Shape shape, int axis, int64_t extent);
/* Writes the parts into an array of `shape`, each further along `axis`. One that lacks the axis is one row.
 */
Node *join_nodes(Evaluator *ev, Nodes parts, Shape shape, int axis);
Value stack_arrays(Evaluator *ev, Values parts);

/* products.c */

Value matmul(Evaluator *ev, Value left, Value right);

#endif
