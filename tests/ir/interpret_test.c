#include "tests/ir/graphs.h"

#include <math.h>

TestSuite(interpret, .fini = free_job);

static Bits folded(Fold fold, int64_t count, const float *a, const float *b)
{
    Graph *g = new_graph();
    Node *x = graph_constant(g, TYPE_F32, SHAPE(count), a),
         *y = b ? graph_constant(g, TYPE_F32, SHAPE(count), b) : NULL;
    Node *total = graph_ordered_fold(g, fold, 1, x, y);
    return cell_load(total->type, interpret_constant(&job, g, total), 0);
}

static Bits f32(double value)
{
    return bits_of_double(TYPE_F32, value);
}

Test(interpret, lanes_decide_the_order_of_a_sum)
{
    const float terms[] = {0x1p24F, 1, -0x1p24F, 1, 1};
    cr_expect_eq(folded((Fold){FOLD_SUM, 1}, 5, terms, NULL), f32(2));
    cr_expect_eq(folded((Fold){FOLD_SUM, 2}, 5, terms, NULL), f32(3));
    /* The fifth term goes to the last lane, not the first. */
    cr_expect_eq(folded((Fold){FOLD_SUM, 4}, 5, terms, NULL), f32(3));
    cr_expect_eq(folded((Fold){FOLD_SUM, 1}, 1, (float[]){-0.0F}, NULL), f32(0));
}

Test(interpret, only_a_fused_dot_rounds_once)
{
    const float a[] = {-1, 1 + 0x1p-23F}, b[] = {1, 1 - 0x1p-23F};
    cr_expect_eq(folded((Fold){FOLD_DOT, 1}, 2, a, b), f32(0));
    cr_expect_eq(folded((Fold){FOLD_DOT, 1, true}, 2, a, b), f32(-0x1p-46));
}

Test(interpret, extremes)
{
    cr_expect_eq(folded((Fold){FOLD_MAX, 1}, 3, (float[]){-5, -3, -4}, NULL), f32(-3));
    cr_expect_eq(folded((Fold){FOLD_MIN, 1}, 2, (float[]){-0.0F, 1}, NULL), f32(0));
    cr_expect(isnan(bits_to_double(TYPE_F32, folded((Fold){FOLD_MAX, 1}, 3, (float[]){1, NAN, 2}, NULL))));
    cr_expect_eq(folded((Fold){FOLD_ARGMAX, 1}, 4, (float[]){2, NAN, 7, NAN}, NULL), 1);
    cr_expect_eq(folded((Fold){FOLD_ARGMIN, 1}, 4, (float[]){2, 1, 7, 1}, NULL), 1);
}

Test(interpret, a_mutable_argument_is_read_before_it_is_written_and_keeps_its_gaps)
{
    Graph *g = new_graph();
    add_argument(g, ROLE_MUTABLE, TYPE_I32, SHAPE(2, 2), NULL)->strides = INTEGERS(3, 1);
    g->outputs.at[0] = graph_permute(g, graph_parameter(g, 0), (int[]){1, 0});
    int32_t c[] = {1, 2, -1, 3, 4};
    cr_assert(interpret(&job, g, (void *[]){c}));
    cr_expect_arr_eq(c, ((int32_t[]){1, 3, -1, 2, 4}), sizeof c);
}

static Window at_index(Node *index, int64_t offset)
{
    Window window = {offset, CLONE(&job, INTEGERS(0), 1)};
    PUSH(&job, window.lookups, (Lookup){index, 1});
    return window;
}

Test(interpret, repeated_indices_add_up_and_a_bad_one_writes_nothing)
{
    Graph *g = new_graph();
    Node *index = graph_check(g, input(g, TYPE_I64, SHAPE(3)), 2);
    Node *zeros = graph_filled(g, TYPE_I32, SHAPE(2), 0), *ones = graph_filled(g, TYPE_I32, SHAPE(3), 1);
    returning(g, graph_update(g, zeros, at_index(index, 0), ones, true));
    int32_t out[] = {9, 9};
    cr_expect_not(interpret(&job, g, (void *[]){INTEGERS(0, 2, 1), out}));
    cr_expect_not(interpret(&job, g, (void *[]){INTEGERS(0, -3, 1), out}));
    cr_expect_arr_eq(out, ((int32_t[]){9, 9}), sizeof out);
    cr_assert(interpret(&job, g, (void *[]){INTEGERS(1, -2, -1), out}));
    cr_expect_arr_eq(out, ((int32_t[]){1, 2}), sizeof out);
}

Test(interpret, an_update_leaves_a_base_that_is_still_needed)
{
    Graph *g = new_graph();
    Node *base = binary(g, OP_ADD, input(g, TYPE_I32, SHAPE(2)), number(g, TYPE_I32, 1));
    Node *reversed = graph_slice(g, base, 0, 1, 2, -1);
    Node *changed = graph_update(g, base, (Window){0}, number(g, TYPE_I32, 100), false);
    int32_t out[2];
    cr_assert(interpret(&job, returning(g, binary(g, OP_ADD, changed, reversed)),
                        (void *[]){(int32_t[]){1, 2}, out}));
    cr_expect_arr_eq(out, ((int32_t[]){103, 5}), sizeof out);
}

/* Copying the array on each pass would move 300 GB. */
Test(interpret, a_long_loop_updates_in_place, .timeout = 60)
{
    enum { PASSES = 200000 };
    Graph *g = new_graph();
    GraphLoop *loop = graph_open_loop(g, NULL, PASSES, NULL);
    Node *y = graph_carry(g, loop, graph_filled(g, TYPE_I64, SHAPE(PASSES + 1), 0));
    Node *sum = binary(g, OP_ADD, graph_view(g, y, SCALAR, at_index(loop->counter, 0)), loop->counter);
    loop->states.at[0].next = graph_update(g, y, at_index(loop->counter, 1), sum, false);
    graph_close_loop(g, loop);
    int64_t *out = NEW_ARRAY(&job, int64_t, PASSES + 1);
    cr_assert(interpret(&job, returning(g, loop->states.at[0].final), (void *[]){out}));
    cr_expect_eq(out[PASSES], (int64_t)PASSES * (PASSES - 1) / 2);
}

Test(interpret, nested_loops_with_limits_and_states_that_swap)
{
    Graph *g = new_graph();
    Node *n = input(g, TYPE_I64, SCALAR), *step = binary(g, OP_ADD, n, n);
    GraphLoop *outer = graph_open_loop(g, NULL, 0, n);
    Node *a = graph_carry(g, outer, step), *b = graph_carry(g, outer, n);
    GraphLoop *inner = graph_open_loop(g, outer, 0, outer->counter);
    Node *sum = graph_carry(g, inner, a);
    inner->states.at[0].next = binary(g, OP_ADD, sum, step);
    graph_close_loop(g, inner);
    outer->states.at[0].next = b;
    outer->states.at[1].next = inner->states.at[0].final;
    graph_close_loop(g, outer);
    returning(g, outer->states.at[1].final);
    for (int64_t limit = -1; limit < 6; limit++) {
        int64_t x = 2 * limit, y = limit, out = 0;
        for (int64_t pass = 0; pass < limit; pass++) {
            int64_t next = x + pass * 2 * limit;
            x = y;
            y = next;
        }
        cr_assert(interpret(&job, g, (void *[]){&limit, &out}));
        cr_expect_eq(out, y);
    }
}
