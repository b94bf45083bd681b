#include "tests/ir/draw.h"
#include "tests/ir/graphs.h"

TestSuite(graph, .fini = free_job);

static int64_t in_layout(Shape array, const int64_t *layout, int64_t cell)
{
    int64_t position = 0;
    for (int axis = array.rank - 1; axis >= 0; cell /= array.extents[axis--])
        position += cell % array.extents[axis] * layout[axis];
    return position;
}

Test(graph, a_position_in_another_layout_names_the_same_cells)
{
    uint64_t seed = 1;
    int followed = 0;
    for (int round = 0; round < 20000; round++) {
        int64_t extents[3], layout[3], counts[2], strides[2], moved[2];
        for (int i = 0; i < 3; i++) extents[i] = draw(&seed, 1, 4);
        for (int i = 0; i < 3; i++) layout[i] = draw(&seed, -2, 6);
        for (int i = 0; i < 2; i++) counts[i] = draw(&seed, 1, 4);
        for (int i = 0; i < 2; i++) moved[i] = strides[i] = draw(&seed, -4, 8);
        Shape array = {3, extents};
        int64_t offset = draw(&seed, 0, shape_cells(array) - 1);
        Position position = {offset, 2, counts, moved};
        if (!position_in_layout(&position, array, layout)) continue;
        followed++;
        bool right = true;
        for (int64_t i = 0; i < counts[0]; i++)
            for (int64_t j = 0; j < counts[1]; j++)
                right &= position.offset + i * moved[0] + j * moved[1] ==
                         in_layout(array, layout, offset + i * strides[0] + j * strides[1]);
        if (!right) cr_assert_fail("round %d", round);
    }
    cr_assert_gt(followed, 2000);
}

Test(graph, views_merge_where_positions_stay_affine)
{
    Graph *g = new_graph();
    Node *x = input(g, TYPE_F32, SHAPE(4, 6));
    Node *turned = graph_permute(g, x, (int[]){1, 0});
    cr_expect_eq(graph_permute(g, turned, (int[]){1, 0}), x);
    cr_expect_eq(graph_reshape(g, graph_reshape(g, x, SHAPE(24)), SHAPE(4, 6)), x);
    cr_expect_eq(graph_reshape(g, turned, SHAPE(2, 3, 4))->args[0], x);
    cr_expect_eq(graph_slice(g, turned, 0, 5, 3, -2)->args[0], x);
    cr_expect_eq(graph_reshape(g, turned, SHAPE(24))->args[0], turned);
}

Test(graph, a_view_of_a_gather_is_one_gather)
{
    Graph *g = new_graph();
    Node *x = input(g, TYPE_I32, SHAPE(3, 2)), *rows = graph_check(g, input(g, TYPE_I32, SHAPE(2, 1)), 3);
    Window window = {0, INTEGERS(0, 1)};
    PUSH(&job, window.lookups, (Lookup){graph_broadcast(g, rows, SHAPE(2, 2)), 2});
    Node *turned = graph_permute(g, graph_view(g, x, SHAPE(2, 2), window), (int[]){1, 0});
    cr_expect_eq(turned->args[0], x);
    int32_t out[4];
    cr_assert(interpret(&job, returning(g, turned),
                        (void *[]){(int32_t[]){1, 2, 3, 4, 5, 6}, (int32_t[]){-1, 0}, out}));
    cr_expect_arr_eq(out, ((int32_t[]){5, 1, 6, 2}), sizeof out);
}

static void add_unlike_shapes(Job *unused, void *graph)
{
    (void)unused;
    Node *a = input(graph, TYPE_F32, SHAPE(2));
    graph_pointwise(graph, OP_ADD, TYPE_F32, a, input(graph, TYPE_F32, SHAPE(3)), NULL);
}

Test(graph, ill_formed_operands_are_an_internal_error)
{
    cr_assert_not(attempt(&job, add_unlike_shapes, new_graph()));
    cr_expect_str_eq(job_error(&job), "internal error: ill-formed graph: operands differ in shape");
}

Test(graph, prints_a_line_for_each_node)
{
    Graph *g = new_graph();
    Node *x = input(g, TYPE_F32, SHAPE(2, 3));
    Text text = {&job};
    graph_print(&text, returning(g, graph_fold(g, FOLD_SUM, 1, binary(g, OP_MUL, x, number(g, TYPE_F32, 0.5)),
                                               NULL)));
    cr_expect_str_eq(text_string(&text), "graph test\n"
                                         "  %0: f32[2, 3] = parameter x\n"
                                         "  %1: f32[] = constant 0.5\n"
                                         "  %2: f32[2, 3] = view %1 at 0 + (0, 0)\n"
                                         "  %3: f32[2, 3] = mul %0, %2\n"
                                         "  %4: f32[2] = sum %3\n"
                                         "  x = %4\n");
}
