"""The outline of some schedules, as `kiln explain` tells it. Each once cost a kernel much of its speed."""

import re

import pytest

pytestmark = pytest.mark.parametrize("target", ["x86-64-v3", "x86-64-v4", "aarch64"])


@pytest.fixture
def explain(kiln, target):
    return lambda plan, *options: kiln("explain", kiln.plan(plan), "--target", target, *options).stdout


def scratch_bytes(report):
    return sum(map(int, re.search(r"Scratch: (\d+) bytes, and (\d+)", report).groups()))


def heaviest(report, kind):
    """The result's extents and the rest of the line, for the nest of that kind that takes longest."""
    nests = re.findall(rf"(\d+)% +[^:\n]*\b{kind}\b[^:\n]*: ([\d x]+) cells (.*)", report)
    _, extents, rest = max(nests, key=lambda nest: int(nest[0]))
    return [int(extent) for extent in extents.split(" x ")], rest


@pytest.mark.parametrize(("positions", "most"), [(128, 12 * 128 * 128 * 4 // 2), (4096, 16 << 20)])
def test_attention_never_holds_all_its_scores(explain, positions, most):
    report = explain(f"""
        T = f32[{positions}, 12, 32]
        def f(q: T, k: T, v: T):
            return attention(q.swapaxes(0, 1), k.swapaxes(0, 1), v.swapaxes(0, 1)).swapaxes(0, 1)""")
    assert scratch_bytes(report) < most


@pytest.mark.parametrize(
    "norm", ["x * y / sqrt(mean(x * x, axis=-1, keepdims=True))", "layer_norm(x + y, 2, 1)"]
)
def test_rows_that_are_read_twice_go_a_few_at_a_time(explain, norm):
    report = explain(f"def f(x: f32[5000, 768], y: f32[5000, 768]): return {norm}")
    rows, columns = map(int, re.search(r"(\d+) x (\d+) cells of out", report).groups())
    assert rows <= 8
    assert columns == 768


@pytest.mark.parametrize("shape", ["23833, 51", "158280, 83"])
def test_a_sum_of_columns_reads_whole_rows(explain, shape):
    report = explain(f"def f(x: f64[{shape}]): return sum(x, axis=0)")
    assert heaviest(report, "sum")[0][-1] == int(shape.split()[1])


@pytest.mark.parametrize(
    "shapes", ["a: f32[1024, 1024], b: f32[1024, 1024]", "a: f32[132, 775], b: f32[775, 1389]"]
)
def test_a_large_product_reads_panels(explain, shapes):
    assert re.search(r"from .*\bt\d", heaviest(explain(f"def f({shapes}): return a @ b"), "dot")[1])


def test_short_rows_between_kept_cells_are_folded_last(explain):
    assert "each of 5 terms" in explain("def f(x: f32[90, 300, 5]): return sum(x, axis=(0, 2))")


@pytest.mark.parametrize(("fold", "axis"), [("sum", 1), ("argmax", 1), ("sum", 0), ("max", 0)])
def test_a_huge_array_is_folded_in_four_parts(explain, fold, axis):
    report = explain(f"def f(x: f32[400001, 45]): return {fold}(x, axis={axis})")
    assert heaviest(report, fold)[0][0] == 4


def test_a_long_argmax_searches_only_its_best_block(explain):
    report = explain("def f(x: f32[1000003]): return argmax(x)")
    assert re.search(r"(9\d|100)% +max: .*on threads", report)


def test_a_thin_product_runs_along_its_terms(explain):
    assert "in 16 lanes" in explain("def f(a: f32[384, 1060], b: f32[1060, 2]): return a @ b")


def test_a_thin_product_shares_each_load_among_many_cells(explain, target):
    report = explain("def f(a: f32[368, 152], b: f32[4, 152]): return a @ b.mT")
    rows, columns = map(int, re.search(r"tile (\d+)x(\d+)x16", report).groups())
    assert rows * columns >= (4 if target == "aarch64" else 8)


def test_a_sparse_operator_stores_each_row_before_it_starts_the_last(explain):
    plan = "def f(b: f64[40, 960]): return (2 * eye(40) - 3 * eye(40)[::-1]) @ b"
    code = explain(plan, "--dump-after", "lower")
    assert code.index("store") < len(code) / 4 < code.rindex("fma")


def test_a_deep_thin_product_transposes_one_block_at_a_time(explain):
    report = explain("def f(a: f32[31, 17818], b: f32[17818, 6]): return a @ b")
    assert scratch_bytes(report) < 17818 * 6 * 4 // 2


def test_a_huge_array_splits_into_a_few_planes_without_a_buffer(explain):
    assert "past the caches" not in explain("def f(x: f64[1000003, 13]): return x.T")


def test_a_thin_product_keeps_its_totals_along_the_wide_operand(explain):
    report = explain("def f(a: f32[900, 420], b: f32[900, 3]): return a.T @ b")
    assert heaviest(report, "dot")[0] == [3, 420]
    assert "each of 4 terms" in report


def test_a_shared_loop_leaves_constants_to_a_loop_inside(explain):
    code = explain("def f(a: f64[30000, 5], b: f64[7, 5]): return a @ b.T", "--dump-after", "lower")
    assert int(re.search(r"< (\d+) parallel", code)[1]) < 100


def test_a_sum_takes_the_addition_before_it_along(explain):
    report = explain("def f(x: f32[32, 768], y: f32[32, 768]): return layer_norm(x + y, 2, 1)")
    assert "add, sum" in report


def test_a_norm_divides_one_tile_while_it_sums_the_next(explain, target):
    if target == "x86-64-v4":
        pytest.skip("there the quotients come from reciprocals")
    report = explain("def f(x: f32[62, 248]): return x / sqrt(sum(x * x, axis=1, keepdims=True))")
    assert re.search(r"div, mul, sum, sqrt: \d+ cells of out", report)


def test_narrow_columns_are_summed_several_rows_to_a_vector(explain):
    assert "in 8 lanes" in explain("def f(x: f32[137, 149, 2]): return sum(x, axis=1)")


def test_rows_that_are_read_again_and_again_are_padded(explain):
    report = explain("def f(a: f32[867, 489], b: f32[489, 4]): return a @ b")
    assert f"({4 * 496 * 4} bytes)" in report


def test_a_tall_product_transposes_blocks_that_stay_in_the_first_cache(explain):
    assert scratch_bytes(explain("def f(a: f32[10, 29], b: f32[10352, 29]): return a @ b.T")) < 32 << 10


def test_short_rows_far_apart_in_a_huge_array_take_short_turns(explain):
    report = explain("def f(x: f64[73, 8, 491, 56]): return sum(x, axis=(1, 3))")
    assert re.search(r"tile \d+x1x1x8", report)
