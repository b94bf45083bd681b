#include "gen/passes/passes.h"
#include "tests/ir/draw.h"
#include "tests/ir/graphs.h"

#include <math.h>

TestSuite(simplify, .fini = free_job);
TestSuite(skip_zeros, .fini = free_job);
TestSuite(order_folds, .fini = free_job);

static void *small_integers(uint64_t *seed, Type type, int64_t cells)
{
    void *data = allocate(&job, (size_t)cells, (size_t)type_size(type));
    for (int64_t i = 0; i < cells; i++) cell_store(type, data, i, bits_of_integer(type, draw(seed, -3, 3)));
    return data;
}

static bool same_results(const Graph *before, const Graph *after)
{
    uint64_t seed = 7;
    int count = before->outputs.count;
    void **first = NEW_ARRAY(&job, void *, count), **second = NEW_ARRAY(&job, void *, count);
    const Argument *arguments = before->signature.arguments.at;
    for (int i = 0; i < count; i++) {
        first[i] = small_integers(&seed, arguments[i].type, argument_span(&arguments[i]));
        second[i] = before->outputs.at[i]
                        ? small_integers(&seed, arguments[i].type, argument_span(&arguments[i]))
                        : first[i];
    }
    bool same = interpret(&job, before, first) && interpret(&job, after, second);
    for (int i = 0; i < count; i++)
        same &= !memcmp(first[i], second[i],
                        (size_t)(argument_span(&arguments[i]) * type_size(arguments[i].type)));
    return same;
}

static Node *random_view(Graph *g, uint64_t *seed, Node *x)
{
    static const int orders[][3] = {{0, 2, 1}, {1, 0, 2}, {1, 2, 0}, {2, 0, 1}, {2, 1, 0}};
    int axis = (int)draw(seed, 0, 2);
    switch (draw(seed, 0, 3)) {
    case 0: return graph_broadcast(g, graph_slice(g, x, axis, draw(seed, 0, 3), 1, 1), x->shape);
    case 1: return graph_slice(g, x, axis, 3, 4, -1);
    case 2:
        return graph_reshape(g, graph_permute(g, graph_reshape(g, x, SHAPE(2, 32)), (int[]){1, 0}), x->shape);
    default: return graph_permute(g, x, orders[draw(seed, 0, 4)]);
    }
}

/* Every value is an i32[4, 4, 4]. */
static Node *random_value(Graph *g, uint64_t *seed, GraphLoop *outer, Nodes pool, int steps)
{
    Shape cube = SHAPE(4, 4, 4);
    pool.capacity = pool.count; /* so that pushing copies it */
    while (steps-- > 0) {
        Node *a = pool.at[draw(seed, MAX(pool.count - 3, 0), pool.count - 1)],
             *b = pool.at[draw(seed, 0, pool.count - 1)];
        int64_t kind = draw(seed, 0, 9);
        Node *made = NULL;
        if (kind < 3) {
            made = random_view(g, seed, a);
        } else if (kind < 6) {
            made = binary(g, (Op)draw(seed, OP_ADD, OP_MUL), a, b);
        } else if (kind == 6) {
            made = graph_broadcast(
                g, graph_fold(g, draw(seed, 0, 1) ? FOLD_SUM : FOLD_MAX, (int)draw(seed, 0, 3), a, NULL),
                cube);
        } else if (kind == 7) {
            Window window = {draw(seed, 0, 2) * 4,
                             draw(seed, 0, 1) ? INTEGERS(1, 4, 16) : INTEGERS(16, 4, 1)};
            made = graph_update(g, a, window, graph_slice(g, b, 1, 1, 2, 1), draw(seed, 0, 1));
        } else if (kind == 8) {
            made = draw(seed, 0, 1) ? graph_constant(g, TYPE_I32, cube, small_integers(seed, TYPE_I32, 64))
                                    : graph_filled(g, TYPE_I32, cube, 5);
        } else {
            GraphLoop *loop = graph_open_loop(g, outer, draw(seed, 1, 4), NULL);
            Window row = {0, INTEGERS(0, 4, 1)};
            PUSH(&job, row.lookups, (Lookup){graph_broadcast(g, loop->counter, cube), 16});
            Node *inside[] = {a, graph_view(g, b, cube, row), graph_carry(g, loop, a),
                              graph_carry(g, loop, b)};
            EACH(state, loop->states)
                state->next = random_value(g, seed, loop, (Nodes){inside, 4}, (int)draw(seed, 0, steps / 3));
            graph_close_loop(g, loop);
            made = loop->states.at[draw(seed, 0, 1)].final;
        }
        PUSH(&job, pool, made);
    }
    return LAST(pool);
}

Test(simplify, keeps_the_results_of_random_graphs)
{
    for (uint64_t round = 0; round < 1500; round++) {
        uint64_t seed = round;
        Graph *g = new_graph();
        Node *inputs[] = {input(g, TYPE_I32, SHAPE(4, 4, 4)), input(g, TYPE_I32, SHAPE(4, 4, 4))};
        returning(g, random_value(g, &seed, NULL, (Nodes){inputs, 2}, 16));
        if (!same_results(g, order_folds(simplify(g)))) cr_assert_fail("round %d", (int)round);
        job_free(&job);
    }
}

Test(simplify, shares_equal_nodes_and_drops_dead_ones_but_not_checks)
{
    Graph *g = new_graph();
    Node *x = input(g, TYPE_I32, SHAPE(5));
    graph_check(g, x, 9);
    binary(g, OP_SUB, x, x);
    Node *first = binary(g, OP_ADD, x, number(g, TYPE_I32, 2)),
         *second = binary(g, OP_ADD, x, number(g, TYPE_I32, 2));
    Graph *simple = simplify(returning(g, binary(g, OP_MUL, first, second)));
    cr_expect_eq(count_nodes(simple, NODE_POINTWISE), 2);
    cr_expect_eq(count_nodes(simple, NODE_CHECK), 1);
}

Test(simplify, folds_constants_unless_they_would_grow)
{
    uint64_t seed = 1;
    Graph *g = new_graph();
    Node *row = graph_constant(g, TYPE_F32, SHAPE(1000), small_integers(&seed, TYPE_F32, 1000));
    Node *squares = graph_broadcast(g, binary(g, OP_MUL, row, row), SHAPE(1000, 1000));
    Graph *simple = simplify(returning(g, binary(g, OP_ADD, squares, graph_reshape(g, row, SHAPE(1000, 1)))));
    cr_expect_eq(count_nodes(simple, NODE_POINTWISE), 1);
    cr_expect_eq(LAST(simple->nodes)->op, OP_ADD);
}

Test(simplify, a_loop_that_changes_nothing_vanishes)
{
    Graph *g = new_graph();
    Node *x = input(g, TYPE_F32, SHAPE(3));
    GraphLoop *loop = graph_open_loop(g, NULL, 10, NULL);
    Node *carried = graph_carry(g, loop, x);
    loop->states.at[0].next = carried;
    graph_close_loop(g, loop);
    cr_expect_eq(simplify(returning(g, loop->states.at[0].final))->nodes.count, 1);
}

Test(simplify, work_is_done_before_a_permutation_or_a_broadcast)
{
    Graph *g = new_graph();
    Node *x = input(g, TYPE_F32, SHAPE(5, 6, 7)), *bias = input(g, TYPE_F32, SHAPE(7, 1, 1));
    Node *turned = graph_permute(g, x, (int[]){2, 0, 1});
    Node *spread = graph_pointwise(g, OP_EXP, TYPE_F32, graph_broadcast(g, bias, turned->shape), NULL, NULL);
    Graph *simple =
        simplify(returning(g, graph_permute(g, binary(g, OP_ADD, turned, spread), (int[]){1, 2, 0})));
    const Node *sum = LAST(simple->outputs);
    cr_assert_eq(sum->kind, NODE_POINTWISE);
    cr_expect_eq(sum->args[0]->kind, NODE_PARAMETER);
    cr_expect_eq(shape_cells(sum->args[1]->args[0]->shape), 7);
    cr_expect(same_results(g, simple));
}

Test(simplify, padding_and_pooling_keep_the_order_of_their_image)
{
    Graph *g = new_graph();
    Node *image = graph_permute(g, input(g, TYPE_F32, SHAPE(6, 5)), (int[]){1, 0});
    Node *padded =
        graph_update(g, graph_filled(g, TYPE_F32, SHAPE(5, 8), 0), (Window){1, INTEGERS(8, 1)}, image, false);
    Node *windows = graph_view(g, padded, SHAPE(5, 3, 3), (Window){0, INTEGERS(8, 2, 1)});
    Node *pooled = graph_fold(g, FOLD_MAX, 1, windows, NULL);
    Graph *simple = simplify(returning(g, graph_fold(g, FOLD_SUM, 1, pooled, NULL)));
    const Node *pool = LAST(simple->outputs)->args[0]->args[0];
    cr_assert(same_shape(pool->shape, SHAPE(3, 5)));
    cr_expect_eq(pool->args[0]->args[0]->args[1]->kind, NODE_PARAMETER);
    cr_expect(same_results(g, simple));
}

static Graph *sparse_product(bool sequential)
{
    static const float operator[] = {2, 0, 0, 0, 0, 0, -1, 0, 3};
    Graph *g = new_graph();
    g->sequential = sequential;
    Node *x = input(g, TYPE_F32, SHAPE(3, 2));
    return returning(g, matmul(g, graph_constant(g, TYPE_F32, SHAPE(3, 3), operator), x));
}

Test(skip_zeros, a_zero_does_not_meet_an_infinity)
{
    float x[] = {1, 2, INFINITY, INFINITY, 3, 4}, out[6];
    Graph *skipped = skip_zeros(simplify(sparse_product(false)));
    cr_expect_eq(count_nodes(skipped, NODE_POINTWISE), 3);
    cr_assert(interpret(&job, skipped, (void *[]){x, out}));
    cr_expect_arr_eq(out, ((float[]){2, 4, 0, 0, 8, 10}), sizeof out);
    cr_assert(interpret(&job, skip_zeros(simplify(sparse_product(true))), (void *[]){x, out}));
    cr_expect(isnan(out[0]));
}

Test(skip_zeros, a_dense_constant_stays_a_product)
{
    Graph *g = new_graph();
    Node *x = input(g, TYPE_F32, SHAPE(5, 2));
    returning(g, matmul(g, x, graph_constant(g, TYPE_F32, SHAPE(2, 2), (float[]){1, 0, 2, 3})));
    cr_expect_eq(count_nodes(skip_zeros(simplify(g)), NODE_FOLD), 1);
}

/* Checks the results and every chain's length, and returns the first fold. */
static const Node *first_fold(const Graph *graph)
{
    const Graph *ordered = order_folds(simplify(graph));
    cr_expect(same_results(graph, ordered));
    const Node *first = NULL;
    EACH(item, ordered->nodes) {
        const Node *node = *item;
        if (node->kind != NODE_FOLD) continue;
        first = first ? first : node;
        if (fold_order_is_free(node->fold.kind, node->type)) continue;
        cr_expect_leq(shape_cells(node->args[0]->shape) / shape_cells(node->shape) / node->fold.lanes,
                      LONGEST_CHAIN);
    }
    return first;
}

static const Node *fold_of(FoldKind kind, Shape shape, const int *order, int axes)
{
    Graph *g = new_graph();
    return first_fold(
        returning(g, graph_fold(g, kind, axes, graph_permute(g, input(g, TYPE_F32, shape), order), NULL)));
}

Test(order_folds, sums_get_lanes_from_their_layout_and_their_results)
{
    cr_expect_eq(fold_of(FOLD_SUM, SHAPE(197, 70), (int[]){0, 1}, 1)->fold.lanes, 16);
    cr_expect_eq(fold_of(FOLD_SUM, SHAPE(70, 197), (int[]){1, 0}, 1)->fold.lanes, 1);
    cr_expect_eq(fold_of(FOLD_SUM, SHAPE(1000, 3), (int[]){0, 1}, 1)->fold.lanes, 1);
    cr_expect_eq(fold_of(FOLD_SUM, SHAPE(4096), (int[]){0}, 1)->fold.lanes, 64);
    cr_expect_eq(fold_of(FOLD_SUM, SHAPE(16384, 5), (int[]){1, 0}, 1)->fold.lanes, 8);
    const Node *pool = fold_of(FOLD_SUM, SHAPE(64, 7, 7), (int[]){0, 2, 1}, 2);
    cr_expect_eq(pool->fold.lanes, 16);
    cr_expect_eq(pool->args[0]->shape.rank, 2);
}

Test(order_folds, long_folds_are_cut_into_blocks)
{
    cr_expect_eq(fold_of(FOLD_SUM, SHAPE(600011), (int[]){0}, 1)->shape.rank, 1);
    cr_expect_eq(fold_of(FOLD_MAX, SHAPE(600011), (int[]){0}, 1)->shape.rank, 1);
    cr_expect_eq(fold_of(FOLD_SUM, SHAPE(4099, 130), (int[]){1, 0}, 1)->shape.rank, 2);
    cr_expect_gt(fold_of(FOLD_SUM, SHAPE(5003, 70, 3), (int[]){1, 2, 0}, 2)->shape.rank, 1);
}

static const Node *product_of(int64_t m, int64_t k, int64_t n, bool transposed, bool packed)
{
    Graph *g = new_graph();
    Node *a = input(g, TYPE_F32, SHAPE(m, k)),
         *b = input(g, TYPE_F32, transposed ? SHAPE(n, k) : SHAPE(k, n));
    LAST(g->signature.arguments).packed = packed;
    return first_fold(returning(g, matmul(g, a, transposed ? graph_permute(g, b, (int[]){1, 0}) : b)));
}

Test(order_folds, only_thin_products_get_lanes)
{
    cr_expect(product_of(8, 8, 8, false, false)->fold.fused);
    cr_expect_eq(product_of(200, 64, 1, false, false)->fold.lanes, 16);
    cr_expect_eq(product_of(1, 64, 200, true, false)->fold.lanes, 16);
    cr_expect_eq(product_of(1, 64, 200, true, true)->fold.lanes, 1);
    cr_expect_eq(product_of(8, 256, 8, true, false)->fold.lanes, 16);
    cr_expect_eq(product_of(64, 256, 64, true, false)->fold.lanes, 1);
}

Test(order_folds, a_deep_product_is_added_up_in_chunks_unless_it_is_thin)
{
    const Node *chunk = product_of(33, 2500, 33, false, false);
    cr_expect(same_shape(chunk->args[0]->shape, SHAPE(33, 33, 1250)));
    cr_expect(same_shape(product_of(8, 8192, 8, false, false)->shape, SHAPE(8, 8, 8)));
}

Test(order_folds, a_sequential_kernel_keeps_the_textbook_order)
{
    Graph *g = new_graph();
    g->sequential = true;
    Node *x = input(g, TYPE_F32, SHAPE(100000));
    const Node *dot = LAST(order_folds(returning(g, graph_fold(g, FOLD_DOT, 1, x, x)))->nodes);
    cr_expect(dot->fold.lanes == 1 && !dot->fold.fused && dot->args[0]->kind == NODE_PARAMETER);
}
