/* Random graphs of views, writes, lookups and loops, whose programs must match the interpreter. Most
 * arrays have one of a few shapes, so that values are shared and compete for memory. */
#include "gen/nests/nests.h"
#include "ir/interpret.h"
#include "tests/ir/draw.h"
#include "tests/nests/execute.h"

#include <assert.h>
#include <criterion/criterion.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { PARAMETERS = 4, INDEX_COUNT = 12, LARGEST = 400 };

typedef struct {
    uint64_t seed;
    Graph *graph;
    Nodes pool;
    Node *indices;
    GraphLoop *loop;
    int nesting;
} Maker;

static int pick(Maker *m, int count)
{
    return (int)draw(&m->seed, 0, count - 1);
}

static Shape any_shape(Maker *m)
{
    static const int64_t extents[][3] = {{4, 4}, {4, 4}, {4, 6},    {6, 4}, {2, 3, 4},
                                         {24},   {4},    {4, 1, 4}, {0}};
    const int64_t *chosen = extents[pick(m, COUNT_OF(extents))];
    return (Shape){(chosen[0] > 0) + (chosen[1] > 0) + (chosen[2] > 0), chosen};
}

static Node *any_node(Maker *m)
{
    return m->pool.at[m->pool.count - 1 - pick(m, pick(m, 2) ? MIN(3, m->pool.count) : m->pool.count)];
}

static Node *fill(Maker *m, Shape shape)
{
    return graph_filled(m->graph, TYPE_F32, shape, bits_of_double(TYPE_F32, pick(m, 4)));
}

static Node *shaped(Maker *m, Shape shape)
{
    for (int tries = 0; tries < 6; tries++) {
        Node *x = any_node(m);
        if (shape_cells(x->shape) == shape_cells(shape)) return graph_reshape(m->graph, x, shape);
    }
    Node *x = any_node(m);
    int64_t strides[MAX_AXES], cells = 1, room = shape_cells(x->shape);
    if (!room) return fill(m, shape);
    for (int axis = shape.rank - 1; axis >= 0; axis--) {
        strides[axis] = cells * shape.extents[axis] <= room ? cells : 0;
        if (strides[axis]) cells *= shape.extents[axis];
    }
    return graph_view(m->graph, x, shape, (Window){pick(m, (int)(room - cells + 1)), strides});
}

/* An index below `extent`, or NULL. */
static Node *any_index(Maker *m, int64_t extent, int64_t count)
{
    Graph *graph = m->graph;
    if (extent < 2 || count > INDEX_COUNT) return NULL;
    if (count > 1) return graph_check(graph, graph_slice(graph, m->indices, 0, 0, count, 1), extent);
    GraphLoop *loop = m->loop;
    if (loop && !loop->limit && loop->count <= extent && pick(m, 3)) return loop->counter;
    if (loop && pick(m, 2)) return graph_check(graph, loop->counter, extent);
    return graph_check(graph, graph_view(graph, m->indices, (Shape){0}, (Window){pick(m, INDEX_COUNT)}),
                       extent);
}

/* Slices, reversals, a permutation and perhaps a lookup. */
static Window any_window(Maker *m, Shape array, Shape *shape)
{
    Job *job = m->graph->job;
    int rank = array.rank;
    int64_t *extents = duplicate(job, array.extents, (size_t)rank, sizeof(int64_t));
    int64_t *strides = row_major_strides(array, NEW_ARRAY(job, int64_t, rank));
    *shape = (Shape){rank, extents};
    Window window = {0, strides};
    if (!rank || !shape_cells(array)) return window;
    int a = pick(m, rank), b = pick(m, rank), looked_up = pick(m, 3) ? -1 : a;
    if (pick(m, 2)) {
        extents[a] = array.extents[b];
        extents[b] = array.extents[a];
        int64_t old = strides[a];
        strides[a] = strides[b];
        strides[b] = old;
    }
    for (int axis = 0; axis < rank; axis++) {
        if (axis == looked_up || pick(m, 2)) continue;
        int start = pick(m, (int)extents[axis]), step = 1 + !pick(m, 5);
        extents[axis] = pick(m, 40) ? 1 + pick(m, (int)(extents[axis] - start - 1) / step + 1) : 0;
        window.offset += start * strides[axis];
        strides[axis] *= step;
        if (pick(m, 6)) continue;
        window.offset += (extents[axis] - 1) * strides[axis];
        strides[axis] = -strides[axis];
    }
    int64_t count = pick(m, 2) ? 1 : pick(m, 2) ? 4 : INDEX_COUNT;
    Node *index = looked_up < 0 ? NULL : any_index(m, extents[a], count);
    if (!index) return window;
    int64_t along[MAX_AXES] = {0}, stride = strides[a];
    along[a] = count > 1;
    extents[a] = count;
    strides[a] = 0;
    PUSH(job, window.lookups, (Lookup){graph_view(m->graph, index, *shape, (Window){0, along}), stride});
    return window;
}

static Node *any_update(Maker *m, Node *base)
{
    Shape shape;
    Window window = any_window(m, base->shape, &shape);
    Node *value = shaped(m, shape);
    if (!pick(m, 3))
        value = graph_pointwise(m->graph, OP_SUB, TYPE_F32, graph_view(m->graph, base, shape, window), value,
                                NULL);
    return graph_update(m->graph, base, window, value, !pick(m, 4));
}

static Node *any_concatenation(Maker *m, Shape shape)
{
    Node *whole = fill(m, shape);
    if (!shape.rank || !shape_cells(shape)) return whole;
    int axis = pick(m, shape.rank);
    int64_t strides[MAX_AXES], extents[MAX_AXES];
    row_major_strides(shape, strides);
    memcpy(extents, shape.extents, (size_t)shape.rank * sizeof *extents);
    for (int64_t at = 0; at < shape.extents[axis]; at += extents[axis]) {
        extents[axis] = 1 + pick(m, (int)(shape.extents[axis] - at));
        if (!pick(m, 6)) continue;
        whole = graph_update(m->graph, whole, (Window){at * strides[axis], strides},
                             shaped(m, (Shape){shape.rank, extents}), false);
    }
    return whole;
}

static Node *any_fold(Maker *m, Node *x)
{
    int wanted = 1 + !pick(m, 4), axes = MIN(x->shape.rank, wanted);
    int lanes = axes && x->shape.extents[x->shape.rank - 1] >= 4 ? 1 << pick(m, 3) : 1;
    Node *other = pick(m, 2) ? shaped(m, x->shape) : NULL;
    return graph_ordered_fold(m->graph, (Fold){other ? FOLD_DOT : FOLD_SUM, lanes}, axes, x, other);
}

static Node *any_product(Maker *m, Shape shape)
{
    int64_t extents[MAX_AXES];
    for (int axis = 0; axis < shape.rank; axis++) extents[axis] = shape.extents[axis];
    extents[shape.rank] = 4;
    Shape terms = {shape.rank + 1, extents};
    return graph_fold(m->graph, FOLD_DOT, 1, shaped(m, terms), shaped(m, terms));
}

static Node *any_like(Maker *m, Node *x)
{
    switch (pick(m, 7)) {
    case 0: return shaped(m, x->shape);
    case 1: return any_concatenation(m, x->shape);
    case 2: return any_product(m, x->shape);
    case 3:
    case 4: return any_update(m, x);
    }
    return graph_pointwise(m->graph, pick(m, 4) ? OP_SUB : OP_MUL, TYPE_F32, x, shaped(m, x->shape), NULL);
}

static void grow(Maker *m, int count);

/* y[t] = ... for every t. */
static Node *row_by_row(Maker *m, Node *carried)
{
    assert(carried);
    int64_t strides[MAX_AXES];
    Shape row = {carried->shape.rank - 1, carried->shape.extents + 1};
    Window window = {0, row_major_strides(carried->shape, strides) + 1};
    PUSH(m->graph->job, window.lookups,
         (Lookup){graph_broadcast(m->graph, m->loop->counter, row), strides[0]});
    return graph_update(m->graph, carried, window, shaped(m, row), false);
}

static void add_loop(Maker *m)
{
    Graph *graph = m->graph;
    GraphLoop *outer = m->loop;
    Node *limit =
        pick(m, 4) ? NULL : graph_view(graph, m->indices, (Shape){0}, (Window){pick(m, INDEX_COUNT)});
    if (limit) limit = graph_pointwise(graph, OP_CONVERT, TYPE_I64, limit, NULL, NULL);
    GraphLoop *loop = graph_open_loop(graph, outer, pick(m, 2) ? 4 : 2, limit);
    int outside = m->pool.count;
    for (int n = 1 + pick(m, 3); n > 0; n--) graph_carry(graph, loop, any_node(m));
    Node *rows = NULL;
    EACH(state, loop->states) {
        Shape shape = state->carried->shape;
        if (!rows && !limit && shape.rank && shape.extents[0] == loop->count && pick(m, 2))
            rows = state->carried;
        else
            PUSH(graph->job, m->pool, state->carried);
    }
    m->loop = loop;
    m->nesting++;
    grow(m, pick(m, 4));
    EACH(state, loop->states)
        state->next = state->carried == rows ? row_by_row(m, rows) : any_like(m, state->carried);
    graph_close_loop(graph, loop);
    m->nesting--;
    m->loop = outer;
    m->pool.count = outside;
    EACH(state, loop->states) PUSH(graph->job, m->pool, state->final);
}

static void grow(Maker *m, int count)
{
    for (; count > 0; count--) {
        Node *x = any_node(m);
        int kind = pick(m, 12);
        if (kind == 0 && m->nesting < 2) {
            add_loop(m);
            continue;
        }
        Shape shape;
        if (kind <= 2) {
            Window window = any_window(m, x->shape, &shape);
            x = graph_view(m->graph, x, shape, window);
        } else {
            x = kind == 3 ? any_fold(m, x) : any_like(m, x);
        }
        if (shape_cells(x->shape) <= LARGEST) PUSH(m->graph->job, m->pool, x);
    }
}

static int add_argument(Maker *m, Role role, Type type, Shape shape)
{
    Job *job = m->graph->job;
    int64_t *strides = row_major_strides(shape, NEW_ARRAY(job, int64_t, shape.rank)), stride = 1;
    Layout layout = role == ROLE_RESULT || type != TYPE_F32 || pick(m, 2) ? LAYOUT_ROW_MAJOR : LAYOUT_STRIDED;
    for (int axis = 0; layout == LAYOUT_STRIDED && axis < shape.rank; axis++) {
        strides[axis] = stride;
        stride *= shape.extents[axis] + pick(m, 2);
    }
    int number = m->graph->signature.arguments.count;
    PUSH(job, m->graph->signature.arguments,
         (Argument){formatted(job, "a%d", number), role, type, shape, layout, strides});
    PUSH(job, m->graph->outputs, NULL);
    return number;
}

static Graph *any_graph(Job *job, Maker *m)
{
    Graph *graph = m->graph = CLONE(job, &((Graph){job, .shared = NEW(job, Map)}), 1);
    for (int i = 0; i < PARAMETERS; i++) {
        add_argument(m, i < 2 ? ROLE_INPUT : ROLE_MUTABLE, TYPE_F32, any_shape(m));
        PUSH(job, m->pool, graph_parameter(graph, i));
    }
    static const int64_t index_count = INDEX_COUNT;
    m->indices = graph_parameter(graph, add_argument(m, ROLE_INPUT, TYPE_I32, (Shape){1, &index_count}));
    grow(m, pick(m, 12));
    for (int i = 2; i < PARAMETERS; i++) {
        Node *parameter = m->pool.at[i];
        graph->outputs.at[i] = pick(m, 8) ? any_like(m, parameter) : parameter;
        PUSH(job, m->pool, graph->outputs.at[i]);
        grow(m, pick(m, 2));
    }
    for (int n = pick(m, 3); n > 0; n--) {
        Node *result = any_node(m);
        int number = add_argument(m, ROLE_RESULT, TYPE_F32, result->shape);
        graph->outputs.at[number] = result;
    }
    return graph;
}

static void *any_cells(Maker *m, const Argument *argument)
{
    int64_t span = argument_span(argument);
    float *cells = NEW_ARRAY(m->graph->job, float, span);
    for (int64_t i = 0; i < span; i++) {
        int32_t index = pick(m, 200) ? pick(m, 4) - 2 : pick(m, 14) - 7;
        cells[i] = (float)(pick(m, 2001) - 1000) / 777;
        if (argument->type == TYPE_I32) memcpy(&cells[i], &index, sizeof index);
    }
    return cells;
}

typedef struct {
    Maker maker;
    Program program;
} Trial;

static void compare(Job *job, void *data)
{
    Trial *trial = data;
    const Graph *graph = any_graph(job, &trial->maker);
    int count = graph->signature.arguments.count;
    void **expected = NEW_ARRAY(job, void *, count), **actual = NEW_ARRAY(job, void *, count);
    for (int i = 0; i < count; i++) {
        const Argument *argument = &graph->signature.arguments.at[i];
        expected[i] = any_cells(&trial->maker, argument);
        actual[i] = duplicate(job, expected[i], (size_t)argument_span(argument), sizeof(float));
    }
    trial->program = build_nests(graph);
    bool good = interpret(job, graph, expected);
    if (execute(job, &trial->program, actual) != good) fail_internal(job, "the status differs");
    for (int i = 0; i < count && good; i++)
        for (int64_t cell = 0; cell < argument_span(&graph->signature.arguments.at[i]); cell++) {
            const float *x = (float *)expected[i] + cell, *y = (float *)actual[i] + cell;
            if (memcmp((const char *)x, (const char *)y, sizeof *x) != 0 && !(isnan(*x) && isnan(*y)))
                fail_internal(job, "cell %d of argument %d is %g, not %g", (int)cell, i, *y, *x);
        }
}

Test(nests, random_graphs_match_the_interpreter)
{
    const char *wanted = getenv("KILN_TRIALS");
    for (long seed = 0; seed < (wanted ? strtol(wanted, NULL, 10) : 3000); seed++) {
        Job job = {0};
        Trial trial = {{(uint64_t)seed}};
        if (!attempt(&job, compare, &trial)) {
            Text text = {&job};
            graph_print(&text, trial.maker.graph);
            program_print(&text, &trial.program);
            cr_assert_fail("seed %ld: %s\n%s", seed, job_error(&job), text_string(&text));
        }
        job_free(&job);
    }
}
