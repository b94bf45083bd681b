"""Inputs that break tools of this kind, each with its right answer, on every back end."""

import numpy as np
import pytest
from differential.case import Case, Parameter
from differential.judge import same_cells
from numpy import inf, nan

BACKENDS = ["interp", "c", "llvm", "tcc"]


def f32(cells):
    return np.array(cells, np.float32)


def f64(cells):
    return np.array(cells, np.float64)


def ones(*shape):
    return np.ones(shape, np.float32)


def near(expected, tolerance):
    return lambda found: np.allclose(found, expected, rtol=tolerance, atol=0)


# A row is an expression of {0}, {1}, ..., then those operands, then the answer or a test of it.
ROWS = {
    "edges": [
        ("{0} @ {1}", ones(17, 3), ones(3, 19), 3 * ones(17, 19)),
        ("{0} @ {1}", f64(ones(126, 126)), f64(ones(126, 1)), f64(126 * ones(126, 1))),
        ("sum({0}, axis=1)", ones(3, 5, 66), 5 * ones(3, 66)),
        ("max({0})", f32([-5, -3, -4]), f32(-3)),
        ("log_softmax({0})", 0 * ones(2, 10), near(-2.302585, 1e-6)),
        ("permute_dims({0}, (2, 1, 0))", cube := f64(range(50**3)).reshape(50, 50, 50), cube.T),
        ("einsum('ij,jk->k', {0}, {1})", f32([[1, 2], [3, 4]]), f32([[5, 6], [7, 8]]), f32([62, 72])),
    ],
    "drift": [
        ("sum(broadcast_to({0}, (20_000_000, 2)), axis=0)", ones(2), f32([2e7, 2e7])),
        ("sum({0})", ones(10**6) / 255, near(3921.57, 5e-5)),
        ("sum(broadcast_to({0}, (2**15, 2**10)))", ones(2**10), f32(2**25)),
        ("sum(broadcast_to({0}, (10**4, 10**3)))", ones(10**3) / 10, near(1e6, 5e-5)),
    ],
    "nan": [
        ("argmax({0})", f32([2, nan, 7]), np.int64(1)),
        ("argmin({0})", f32([2, 1, 1, 5]), np.int64(1)),
        ("max({0})", f32([nan, 1]), f32(nan)),
        ("max({0})", f32([1, nan]), f32(nan)),
        ("min({0})", f32([-0.0, 1]), f32(0)),
        ("relu({0})", f32([nan, -0.0, -1]), f32([nan, -0.0, 0])),
        ("minimum({0}, {1})", f32([0.0, -0.0, nan, 1]), f32([-0.0, 0.0, 1, nan]), f32([0.0, -0.0, nan, nan])),
        ("clip({0}, -1, 1)", f32([nan, 5]), f32([nan, 1])),
        ("sum({0}, where={1})", f32([1, nan, 2]), np.array([True, False, True]), f32(3)),
        ("prod({0}, where={1})", f32([3, nan, 2]), np.array([True, False, True]), f32(6)),
        ("conv2d({0}, {1}, padding=1)", ones(1, 1, 1, 1), inf * ones(1, 1, 3, 3), nan * ones(1, 1, 1, 1)),
        ("(eye(12, dtype=f32) @ {0})[1:]", f32([inf] + [1] * 11), ones(11)),
    ],
    "saturation": [
        ("sigmoid({0})", f32([89, -89]), lambda found: found[0] == 1 and 0 <= found[1] < 3e-39),
        ("tanh({0})", f32([100]), f32([1])),
        ("softmax({0})", f32([1000, 1000]), f32([0.5, 0.5])),
        ("softmax({0})", f32([0, -inf]), f32([1, 0])),
        ("{0} * 2**-124", f32([0.1875]), f32([0.1875 * 2**-124])),
        ("astype({0}, i32)", f32([nan, 1e20, -1e20, -1.9]), np.int32([0, 2**31 - 1, -(2**31), -1])),
        ("astype({0}, u8)", f32([nan, 300, -4]), np.uint8([0, 255, 0])),
        ("{0} + 1", np.int32([2**31 - 1]), np.int32([-(2**31)])),
    ],
    "constants": [
        ("{0} * pi", f64([1]), f64([np.pi])),
        ("{0} * 1.23456789", f32([1]), f32([1.23456789])),
        ("where({0} > 0, -0.0, -inf)", f32([1, -1]), f64([-0.0, -inf])),
        ("{0} + nan", f32([1]), f32([nan])),
        ("{0} / sqrt(64)", f32([1]), f64([0.125])),
        ("{0} * 2.0", f32([1]), f32([2])),
        ("{0} @ eye(2)", f32([1, 2]), f64([1, 2])),
        ("einsum('i,i->i', {0}, {1})", f32([-1]), f32([0]), f32([0])),
        ("sum({0})", np.uint8([200, 200]), np.int64(400)),
        ("{0} @ {1}", f32([-1e-30]), f32([1e-30]), f32(-0.0)),
    ],
    "empty": [
        ("{0} @ {1}", ones(2, 0), ones(0, 3), 0 * ones(2, 3)),
        ("{0} @ {1}", ones(0, 3), ones(3), ones(0)),
        ("{0} + {1}", ones(1), ones(0), ones(0)),
        ("sum_to({0}, (1, 3))", ones(0, 3), 0 * ones(1, 3)),
        ("einsum('ij,i->i', {0}, {1})", ones(1, 0), f32([nan]), f32([0])),
        ("permute_dims({0}, ())", f32(7), f32(7)),
        ("sum({0})", f32(-0.0), f32(0)),
    ],
    "sequential": [
        ("sum({0})", f32([2**24, 1, -(2**24)]), f32(0)),
        ("sum({0})", f32([2**24, -(2**24), 1]), f32(1)),
        ("sum({0})", f32([1e10, 3, -1e10, -2, 0.25]), f32(-1.75)),
        ("{0} @ {1}", f32([-1, 1 + 2**-23]), f32([1, 1 - 2**-23]), f32(0)),
        ("{0} @ {1} + (-2**24)", f32([2**24, 1]), f32([1, 1]), f32(0)),
        ("sum_to({0}, {0}.shape)", f32([-0.0]), f32([0])),
        ("sum_to({0}, (3,))", table := f32([[1, 2, 3], [4, 5, 6]]), f32([5, 7, 9])),
        ("sum_to({0}, (2, 1))", table, f32([[6], [15]])),
        ("sum_to({0}, ())", table, f32(21)),
        ("(eye(12, dtype=f32) @ {0})[1]", f32([inf] + [1] * 11), f32(nan)),
        ("einsum('i,i,i', {0}, {1}, {2})", f32([1e30]), f32([1e30]), f32([1e-30]), f32(inf)),
        (
            "conv2d({0}, {1})",
            f32([2**24, 1, -(2**24), 1]).reshape(1, 2, 1, 2),
            ones(1, 2, 1, 2),
            ones(1, 1, 1, 1),
        ),
    ],
}


def run(kiln, backend, case):
    if backend != "interp":
        kiln.needs(backend)
    count = len(case.results) + len(case.mutable())
    return kiln.run(
        kiln.plan(case.text()),
        case.name,
        "--backend",
        backend,
        "--target",
        "native",
        outputs=count,
        **case.inputs(),
    )


def assert_same(found, expected, context):
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape), context
    assert same_cells(found, expected).all(), (context, found)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("kind", ROWS)
def test_rows(kiln, kind, backend):
    parameters, results = [], []
    for expression, *operands, _ in ROWS[kind]:
        own = [Parameter(f"p{len(parameters) + i}", value) for i, value in enumerate(operands)]
        results.append(expression.format(*(p.name for p in own)))
        parameters += own
    outputs = run(kiln, backend, Case("rows", tuple(parameters), (), tuple(results), kind == "sequential"))
    for found, (expression, *_, answer) in zip(outputs, ROWS[kind], strict=True):
        if callable(answer):
            assert answer(found), (expression, found)
        else:
            assert_same(found, answer, expression)


@pytest.mark.parametrize("backend", BACKENDS)
def test_writes_and_aliases(kiln, backend):
    row, square = f32(range(13)), f32(range(25)).reshape(5, 5)
    mutable = {"x": row, "c": square, "y": row, "d": row, "e": square}
    lines = (
        "x += 1; c[...] = c.T; y[1:] = y[:-1]",
        "old = d[:1]; d += 1; t = a * 2; u = t; t += 1; v = e[0]; v += 1",
    )
    parameters = (*(Parameter(name, value, "Mut") for name, value in mutable.items()), Parameter("a", row))
    found = run(kiln, backend, Case("writes", parameters, lines, ("old", "u")))
    first_row_raised = square + f32([[1], [0], [0], [0], [0]])
    expected = [f32([1]), 2 * row + 1, row + 1, square.T, f32([0, *range(12)]), row + 1, first_row_raised]
    for position, (a, b) in enumerate(zip(found, expected, strict=True)):
        assert_same(a, b, position)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_first_best_wins_wherever_it_falls(kiln, dtype, backend):
    """Rows of -inf with a few zeros of both signs, ones and NaNs: ties within a step, a pair and a lane."""
    rng = np.random.default_rng(0)
    rare = rng.choice([0.0, -0.0, 1, nan], (203, 203), p=[0.4, 0.4, 0.1, 0.1])
    density = np.geomspace(0.003, 1, 203)
    x = np.where(rng.random(rare.shape) < np.sqrt(np.outer(density, density)), rare, -inf).astype(dtype)
    results = [f"argmax(x[:, -{n}:], axis=1)" for n in (3, 9, 71, 203)]
    results += ["argmax(x[-8:], axis=0)", "argmin(-x, axis=0)", "argmax(x[:6, :37])", "max(x, axis=1)"]
    results += [
        "argmax(x.reshape(-1))",
        "argmin(x.reshape(-1, 7), axis=0)",
        "argmax(stairs)",
        "argmin(stairs[::-1])",
    ]
    inputs = {"x": x, "stairs": (np.arange(5003) // 3).astype(dtype)}
    parameters = tuple(Parameter(*named) for named in inputs.items())
    outputs = run(kiln, backend, Case("best", parameters, (), tuple(results)))
    for found, result in zip(outputs, results, strict=True):
        assert_same(found, eval(result, vars(np) | inputs) + 0, result)


@pytest.mark.parametrize("backend", BACKENDS[1:])
def test_arrays_past_the_caches(kiln, backend):
    """They are moved by streaming stores, in small boxes and large, and folded in parts with a remainder."""
    x = f32(np.random.default_rng(0).integers(-99, 100, (467, 521, 19)))
    results = (
        "permute_dims(x, (1, 0, 2))",
        "x.reshape(467, -1).T",
        "sum(x, axis=2)",
        "argmax(x, axis=2)",
        "sum(x, axis=1)",
        "min(x, axis=(0, 1))",
    )
    outputs = run(kiln, backend, Case("huge", (Parameter("x", x),), (), results))
    for found, result in zip(outputs, results, strict=True):
        assert np.array_equal(found, eval(result, vars(np) | {"x": x})), result


@pytest.mark.parametrize("backend", BACKENDS)
def test_every_remainder_of_a_product(kiln, backend):
    """Each of M, N and K takes every value from 1 to 33."""
    rng = np.random.default_rng(0)
    a, b = f32(rng.integers(-9, 10, (2, 33, 33)))
    sizes = list(zip(*(rng.permutation(33) + 1 for _ in "mnk"), strict=True))
    results = tuple(f"a[:{m}, :{k}] @ b[:{k}, :{n}]" for m, n, k in sizes)
    outputs = run(kiln, backend, Case("products", (Parameter("a", a), Parameter("b", b)), (), results))
    for found, (m, n, k) in zip(outputs, sizes, strict=True):
        assert_same(found, a[:m, :k] @ b[:k, :n] + 0, (m, n, k))


def test_check_takes_one_nan_for_another(kiln):
    kiln("check", kiln.plan("def k(x: f32[40]): return max(sqrt(-abs(x)))"), "--target", "native")


def test_a_load_is_not_repeated_after_a_store(kiln):
    plan = kiln.plan("def k(x: Mut[f32[3]]):\n x[1:] = x[:-1]\n return x + x")
    kiln("check", plan, "--backend", "c")


def test_one_index_many_times(kiln):
    plan = kiln.plan("""
        def constant(y: Mut[i32[2]], v: i32[9]): add.at(y, [1] * 9, v)
        def given(y: Mut[f32[3, 20]], v: f32[40, 20], i: i32): add.at(y, broadcast_to(i, 40), v)
        def half(y: Mut[f32[3]], v: f32[17, 9], i: i32[9]): add.at(y, broadcast_to(i, (17, 9)), v)
        def only_row(y: Mut[ColMajor[f32[1, 5, 2]]], i: i64[2]): add.at(y, i, 1)
        def last(y: Mut[f32[3]], v: f32[19], i: i32): y[broadcast_to(i, 19)] = v
    """)
    kiln("check", plan, "--target", "native")


def test_thread_counts_give_the_same_bits(kiln):
    plan = kiln.plan("""
        def wide(a: f32[1, 56], b: f32[56, 444]): return a @ b
        def long_sum(x: f32[3_000_001]): return sum(x)
    """)
    assert "2 of 2 kernels match" in kiln("check", plan, "--target", "native", "--threads", "1,2,3,7").stdout


@pytest.mark.parametrize("backend", BACKENDS)
def test_bad_indices_are_reported(kiln, backend):
    if backend != "interp":
        kiln.needs(backend)
    plan = kiln.plan("""
        def pick(x: f32[4], i: i64, n: i32):
            total = x[i]
            for t in range(n):
                total += x[t]
            return total
    """)
    x, options = f32([1, 2, 4, 8]), ("--backend", backend, "--target", "native")
    assert kiln.run(plan, "pick", *options, x=x, i=-4, n=4) == [16]
    for i, n in [(4, 0), (0, 5)]:
        assert (
            "index"
            in kiln(
                "run", plan, "pick", "x=x.npy", f"i={i}", f"n={n}", "-o", "y.npy", *options, status=1
            ).stderr
        )
