/* The tensor graph says what a kernel computes, down to the bit. Nodes are immutable values with
 * no layout: a write is a node that gives the array afterwards, and broadcasting is a view. */
#ifndef KILN_IR_GRAPH_H
#define KILN_IR_GRAPH_H

#include "ir/map.h"
#include "ir/position.h"
#include "ir/text.h"

typedef struct Node Node;
typedef struct GraphLoop GraphLoop;
typedef LIST(Node *) Nodes;

/* A run-time part of a position. `index` is an i64 node of the window's shape: a CHECK, or the COUNTER
 * of a loop of constant count, or a view without lookups of one of those. So its range is known. */
typedef struct {
    Node *index;
    int64_t stride;
} Lookup;

/* Picks cells of an array by their row-major positions in it. Cell i of the window is at
 *
 *     offset + sum of i[axis] * strides[axis] + sum of lookup.index[i] * lookup.stride
 *
 * which covers slices, permutations, reshapes, broadcasts, diagonals, sliding windows and gathers. */
typedef struct {
    int64_t offset;
    const int64_t *strides;
    LIST(Lookup) lookups;
} Window;

typedef enum {
    NODE_PARAMETER, /* `argument` as it is on entry */
    NODE_CONSTANT,  /* `data`, row-major. A filled array is a view of one cell. */
    NODE_VIEW,      /* the cells of args[0] in `window` */
    NODE_POINTWISE, /* `op` of args, which all have the node's shape */
    NODE_FOLD,      /* `fold` over the axes of args[0] (and args[1]) that follow the node's own */
    NODE_UPDATE,    /* args[0], with args[1] written to (or `added` to) `window`, in row-major order;
                       only lookups can make that window name a cell twice */
    NODE_CHECK,     /* the integers args[0] as i64 in [0, `extent`), negative ones counted from the end;
                       any other makes the kernel return KILN_BAD_INDEX */
    NODE_COUNTER,   /* the i64 number of the current pass of `loop`, from 0 */
    NODE_CARRIED,   /* state `slot` of `loop` at the start of the current pass */
    NODE_FINAL,     /* state `slot` of `loop` after its last pass */
} NodeKind;

struct Node {
    NodeKind kind;
    int id; /* dense in its graph, and greater than its operands' */
    Type type;
    Shape shape;
    Place place;
    GraphLoop *scope; /* the innermost loop with whose passes it varies, or NULL */
    Node *args[MAX_OPERANDS];

    int argument;
    const void *data;
    Window window;
    bool added;
    Op op;
    Fold fold;
    int64_t extent;
    GraphLoop *loop;
    int slot;
};

typedef struct {
    Node *initial, *carried, *next, *final; /* one type and shape */
} LoopState;

/* Its body is the nodes whose scope it is. Their ids are below those of its FINAL nodes. */
struct GraphLoop {
    GraphLoop *scope; /* as for a node */
    int64_t count;    /* the passes, unless there is a `limit` */
    Node *limit;      /* a rank-0 i64: that many passes, and none if it is negative */
    Node *counter;
    LIST(LoopState) states;
};

typedef struct {
    Job *job;
    Signature signature;
    bool sequential;
    Nodes nodes;   /* by id */
    Nodes outputs; /* for each argument: its value on return, or NULL for an input */
    Place place;   /* given to new nodes */
    Map *shared;   /* if given, a constructor returns an equal node rather than make another */
} Graph;

/* Constructors. They copy shapes and strides, keep `data`, work out `scope`, and treat ill-formed
 * operands as an internal error: the front end has already told the user. */
Node *graph_parameter(Graph *graph, int argument);
Node *graph_constant(Graph *graph, Type type, Shape shape, const void *data);
Node *graph_filled(Graph *graph, Type type, Shape shape, Bits bits);
/* Drops a view that changes nothing, and makes one view of two where positions stay affine. A scattered
 * gather stays whole, so that its views share it. */
Node *graph_view(Graph *graph, Node *x, Shape shape, Window window);
Node *graph_pointwise(Graph *graph, Op op, Type type, Node *a, Node *b, Node *c);
/* Folds the last `axes` axes (maybe none) in the textbook order, unfused. `b` is for FOLD_DOT. */
Node *graph_fold(Graph *graph, FoldKind kind, int axes, Node *a, Node *b);
Node *graph_ordered_fold(Graph *graph, Fold fold, int axes, Node *a, Node *b);
/* One that writes nothing, or everything, is one of its operands. */
Node *graph_update(Graph *graph, Node *base, Window window, Node *value, bool added);
Node *graph_check(Graph *graph, Node *index, int64_t extent);

/* Common views. */
Node *graph_reshape(Graph *graph, Node *x, Shape shape);
/* Some axes in a new order, at index 0 of the others. */
Node *graph_on_axes(Graph *graph, Node *x, int count, const int *axes);
Node *graph_permute(Graph *graph, Node *x, const int *axes);
Node *graph_broadcast(Graph *graph, Node *x, Shape shape);
Node *graph_slice(Graph *graph, Node *x, int axis, int64_t start, int64_t count, int64_t step);

/* Open a loop inside `outer` (or NULL), add states, build the body from their `carried` nodes and the
 * counter, set each state's `next`, and close it, which makes the `final` nodes. */
GraphLoop *graph_open_loop(Graph *graph, GraphLoop *outer, int64_t count, Node *limit);
Node *graph_carry(Graph *graph, GraphLoop *loop, Node *initial);
void graph_close_loop(Graph *graph, GraphLoop *loop);

/* A view that no run-time index moves. */
static inline bool node_is_plain_view(const Node *node)
{
    return node->kind == NODE_VIEW && !node->window.lookups.count;
}

/* Whether a window of this shape is all of an array of the same shape, in order. */
bool window_is_whole(Window window, Shape shape);
/* A bit for each axis along which a node's cells may differ, or a window's indices. */
uint64_t node_varying_axes(const Node *node);
uint64_t window_picked_axes(Window window);
/* Whether its indices pick single cells, and not rows or blocks. */
bool window_is_scattered(Window window, Shape shape);
/* A lookup's index is below this. */
int64_t lookup_extent(Lookup lookup);
/* The nodes that this one is computed from; for a loop's nodes, the state's and the loop's own. */
void node_operands(Job *job, const Node *node, Nodes *operands);
/* The nodes that the roots need, themselves included, by id. */
Nodes nodes_needed(Job *job, Nodes roots);
/* Those that the outputs need. A CHECK counts even if its value is unused, and so does its loop. */
Nodes graph_live_nodes(const Graph *graph);

void graph_print(Text *out, const Graph *graph);

#endif
