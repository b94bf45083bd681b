"""A plan means what Python and NumPy make of it, or is refused at its place."""

import re

import numpy as np
import pytest
from plans import agrees, graph, kernel, refusal

X = np.arange(12, dtype=np.float32).reshape(3, 4) - 5

PYTHON = r"""
7 // 2, -7 // 2, 7 // -2, -7 % 3, 7 % -3, 7.5 // 2, -7.5 % 2, 2 ** 10, 2 ** -2, -2 ** 2, 2 ** 3 ** 2, 7 / 2
1_000, 0x_fF, 0o17, 0b101, 00, 1e3, 1.e-7, .5, 1_0.2_5e1_0, 1e22, 1e16, 0.1 + 0.2, -0.0, 1e999, 5e-324
6 & 3, 6 | 3, 6 ^ 3, ~5, 1 << 40, -9 >> 1, True + True, True & False, -True, not 0, 1 + 2 * 3 - 4
1 < 2 < 3, 1 < 3 < 2, (1 < 2) < 3, 1 == 1.0, 2 ** 53 + 1 == 2.0 ** 53, (1, 2) < (1, 3), [1] == (1,), 'a' < 'b'
0 or 2, 0 and 1 / 0, 1 or 1 / 0, 1 and 0 or 3, 1 if [] else 2 if () else 3, None is None, [] is not None
2 in (1, 2), 'b' not in 'abc', 5 in range(3), (1, 2) + (3,), [0] * 3, 2 * 'ab', [1] * -1, (*[1, 2], *range(2))
[1, 2, 3, 4][::-1], (1, 2, 3)[-2:], 'größe'[2:4], len('größe'), [1, 2, 3][5:]
list(range(9)[7:1:-3]), (1,)[-1]
[i * j for i in range(3) for j in range(i) if j != 1], [[j for j in range(i)] for i in (1, 2)]
list(zip('ab', range(9))), list(enumerate('ab', 1)), list(reversed(range(0, 7, 3))), tuple(i for i in [1])
min(3, 1, 2), max([1, 5.0, 5]), sum(range(5), 10), abs(-3), abs(-0.5), int(-2.7), float(2), float('-inf')
f'{1 + 1}x{"a"}{{}}{7:03d}{7:3}|{(1, 2)[0]}', 'a' "b", '%d_%02d%%%s' % (1, 2, 'c')
str(1.5), '-'.join(['a', 'b'])
len('\x41\101\u00e9\n\q'), len(r'\n'), '\x41\101\u00e9', all([]), any([0, 1]), isinstance(1, int), bool(2)
math.sqrt(2), math.floor(-0.5), math.ceil(2.1), math.prod((2, 3)), math.log2(8), math.pi
""".strip().splitlines()


@pytest.mark.filterwarnings("ignore:.*escape")
@pytest.mark.parametrize("line", PYTHON)
def test_python_values(kiln, line):
    expected = eval(f"str(({line}))", {"math": __import__("math")})
    assert f"assertion failed: {expected}\n" in refusal(kiln, f"import math\nassert False, str(({line}))")


PROGRAMS = {
    "helpers": """
        def scale(v, by=2, *rest, shift=0):
            "A docstring."
            return v * by + len(rest) + shift
        def twice(f):
            def both(v): return f(f(v))
            return both
        def depth(n): return 0 if n == 0 else 1 + depth(n - 1)
        return scale(x), scale(by=3, v=x), scale(x, 1, 0, 0, shift=5), twice(scale)(x), x * depth(150)
    """,
    "assignment": """
        a = b = x.copy(); (first, *rest), n = x, x.ndim
        *batch, last = x.shape
        a[0], a[1] = a[1].copy(), a[0].copy()
        items = [1, 2, 3]; same = items; items += [4]; items[0] = 9; items[1:3] = [7]; items.append(5)
        return b, first, rest[1] * n, x.reshape(*batch, 2, last // 2), array(same)
    """,
    "control": """
        y = x
        for i in range(20):
            if i == 2: continue
            elif i > 6: break
            else:
                y = y + i
        for row in x:
            pass
        return y * i, row
    """,
    "scalars are copies": """
        y = x.copy(); cell = y[0, 0]; view = y[0, 0, ...]; y += 1; cell += 5; kept = cell; cell += 1
        return y, cell, view, kept
    """,
    "reshapes that alias": """
        y = x + 1; flat = y.reshape(-1); flat[::5] = 0; split = y.T.reshape(2, 2, 3); split[1] *= 2
        einsum('ii->i', y[:, :3])[...] += 7
        alone = (x.T * 2).reshape(-1); alone += 1
        return y, flat, alone
    """,
    "conversions": """
        y = x * 1; same = np.float32(y); same += 1
        items = [1, 2]; backwards = reversed(items); items.append(3)
        return y, array([[2**53 + 1], [0.5]], i64), x * pow(2, 3), array(list(backwards))
    """,
    "triangles and flat views": """
        y = np.empty_like(x); y[...] = x; y[1:].ravel()[5] = 99
        return y, np.ravel(x[:, ::2]), np.tril(x), np.triu(stack([x, -x]) > 0, 1)
    """,
    "methods": """
        return (x.sum(axis=0), x.reshape(2, -1), x[None].transpose(0, 2, 1), x.transpose(), x.max(1),
                x.argmin(), x.astype(np.float64), x.mean(), x.flatten(), x.dot(x.T), x.clip(0, 2),
                x.astype('int32'), x * x.size)
    """,
    "numpy's spellings": """
        return (np.sum([[1, 2], [3, 4]]), sum([x, x]), np.float32(0.1) * x, np.concatenate([x, x], 1),
                np.zeros(2, dtype=int), x[:, np.newaxis], np.expand_dims(x, -1).squeeze(), np.linalg.norm(x),
                np.square(x), np.full_like(x, 2.5), np.ones_like(x, dtype=bool), np.eye(2, k=1),
                np.array([1, 2.5]), np.array([x[0], x[1]]))
    """,
    "constants": """
        angles = arange(4)[:, None] * 10000 ** (-arange(0, 6, 2) / 6)
        return (sin(angles), cos(angles), 2 ** arange(5), arange(1, 2, 0.3),
                arange(5, 0, -2, dtype=f32), x[int(sqrt(4))])
    """,
    "promotion": """
        b, u, i = x > 0, astype(x + 5, u8), astype(x, i32)
        return (b + b, b * 2, b + 0.5, u + i, u * x, i * x, u / u, u < 300, u + 250, b @ b.T,
                sum(b), mean(i), i ** 2, sqrt(abs(i)))
    """,
    "indices": """
        y = stack([x, x + 100])
        return (y[[0, 1], :, [1, 2]], y[:, [[0], [2]], [1, 3]], y[0, :, [1, 2]], y[..., range(2)],
                x[-9:9:5], take(x, [5, -1]))
    """,
    "contractions": """
        chain = einsum('ab,bc,cd,de,ef,fg,gh,hi,ij,jk,kl,lm->am', *[astype(x[:2, :2] > -4, f32)] * 12)
        return (chain, einsum('ii', x[:, :3]), einsum('...j,j', x, x[0]), einsum('Ba', x),
                tensordot(x, x, ([1, 0], [1, 0])))
    """,
    "padding": """
        return pad(x, 1), pad(x, (1, 2), constant_values=(7, 8)), pad(x, ((0, 5), (6, 1)), 'reflect')
    """,
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_programs_mean_what_numpy_computes(kiln, name):
    agrees(kiln, kernel(PROGRAMS[name]), x=X)


def test_constants_do_not_drift(kiln):
    plan = kiln.plan("""
        TENTHS = full(10**7, 0.1, f32)
        TOTAL, SQUARES = sum(TENTHS), TENTHS @ TENTHS
        def k(x: f32): return x * TOTAL, x * SQUARES, x * float(sum(TENTHS))
    """)
    assert np.allclose(kiln.run(plan, "k", "--backend", "interp", outputs=3, x=1), [1e6, 1e5, 1e6], rtol=5e-5)


def test_einsum_takes_the_cheapest_order(kiln):
    text = kernel("return einsum('ij,jk,k->i', a, a, v)", "a: f32[50, 50], v: f32[50]")
    assert "[50, 50, 50]" not in graph(kiln, text)
    assert "[50, 50, 50]" in graph(kiln, "@sequential\n" + text)


@pytest.mark.parametrize("n", [1, 2, 6, 8, 9, 20])
def test_solves_pivot(kiln, n):
    rng = np.random.default_rng(n)
    a = rng.normal(size=(5, n, n)) * (1 - np.eye(n) * (n > 1))
    body = (
        "return linalg.solve(a, a[0, 0]), linalg.solve(a[0], a[1]), linalg.inv(a), linalg.cholesky(a @ a.mT)"
    )
    agrees(kiln, kernel(body, f"a: f64[5, {n}, {n}]"), a=a)


def test_singular_matrices_give_no_numbers(kiln):
    plan = kiln.plan(kernel("return linalg.inv(a), linalg.cholesky(-a)[0, 0]", "a: f32[3, 3]"))
    for found in kiln.run(plan, "k", "--backend", "interp", outputs=2, a=np.ones((3, 3), np.float32)):
        assert not np.isfinite(found).any()


def test_pools_round_up_as_pytorch_does(kiln):
    body = """
        return (max_pool2d(x, 2, ceil_mode=True), avg_pool2d(x, 2, ceil_mode=True),
                avg_pool2d(x, 3, 2, 1, False, False))
    """
    x = np.arange(9, dtype=np.float32).reshape(1, 3, 3)
    found = kiln.run(kiln.plan(kernel(body, "x: f32[1, 3, 3]")), "k", "--backend", "interp", outputs=3, x=x)
    assert [y.ravel().tolist() for y in found] == [[4, 5, 7, 8], [2, 3.5, 6.5, 8], [2, 3, 5, 6]]


# The ^ marks where the error points.
WRONG = {
    "return zeros((2, 3)) ^@ zeros((4, 2))": "[2, 3] and [4, 2]",
    "return zeros((0, 3)) ^- zeros((2, 3))": "[0, 3] and [2, 3]",
    "return ^permute_dims(x, (0, 0))": "[0, 0] are not a permutation of those of the shape [3, 4]",
    "return ^permute_dims(x, (0,))": "[3, 4]",
    "return ^permute_dims(x, (0, 2))": "axis 2 is out of range for the shape [3, 4]",
    "return ^reshape(x, (5,))": "[3, 4] cannot be reshaped to [5]",
    "return ^sum_to(x[:, 0], (2, 3))": "[2, 3] does not broadcast to [3]",
    "return ^zeros((2**40, 2**40))": "2^46 bytes",
    "return ^softmax(x, axis=2)": "softmax: axis 2 is out of range",
    "return ^max(x[:0], axis=0)": "is empty",
    "return ^max(x, 0.0)": "use maximum",
    "return ^einsum('ij,jk', x, x)": "[3, 4] and [3, 4]",
    "return ^concat([x, x.T])": "[3, 4] and [4, 3]",
    "return ^conv2d(x[None, None], ones((1, 2, 1, 1)))": "[1, 1, 3, 4]",
    "return linalg.^solve(x, x)": "square",
    "return x^[3]": "index 3 is out of range",
    "return x^[[0, 7]]": "index 7 is out of range",
    "return x^[x > 0]": "use where",
    "return ^x if x[0, 0] > 0 else -x": "use where",
    "return ^sin(x)": "must be constant",
    "return x ^** 1.5": "exponent",
    "return x ^// 2": "does not work on f32[3, 4]",
    "return astype(x, u8) ^+ 256": "256 does not fit in u8",
    "return ^array([[1], [300]], u8)": "300 does not fit in u8",
    "y = x * 1; add.^at(y, [0, 0], ones(4))": "f32(values)",
    "return ^exp(x > 0)": "f16",
    "return np.^sort(x)": "no np.sort",
    "return ^sum(x, out=x)": "no parameter called out",
    "return ^_two(1, 'a', 0)": "not defined",
    "return x * (1 ^/ 0)": "division by zero",
    "return ^lambda: x": "no 'lambda'",
    "return ^{1: 2}": "no dictionaries",
    "return ^010": "cannot start with 0",
    "return x ^− 1": "U+2212",
    "return ^(x": "never closed",
    "^while x: pass": "no 'while'",
    "x ^+= 1": "'x' is not Mut",
    "y = astype(x, i32); y ^*= 0.5": "use astype",
    "y = x[0] * 1; y ^+= x": "does not fit",
    "y = broadcast_to(x * 1, (2, 3, 4)); y^[0] = 1": "broadcast view",
    "y = x * 1; z = y.T.reshape(-1); z[0] = 1; return y ^+ 1": "memory layout",
    "y = x * 1; z = y.T.reshape(-1); y[0] = 1; return z ^+ 1": "memory layout",
    "z = zip(x, x); list(z); ^list(z)": "used before",
    "a, b = ^a, x": "before it is assigned",
    "return x[:^int(x[0, 0])]": "known while generating",
}


@pytest.mark.parametrize("line", WRONG)
def test_mistakes_are_refused_at_their_place(kiln, line):
    message = refusal(kiln, kernel(line.replace("^", "")))
    assert message.startswith(f"test.plan:2:{line.index('^') + 5}: error: "), message
    assert WRONG[line] in message.splitlines()[0]


WRONG_PLANS = {
    "def k(c: Mut[f32[2]]):\n c = c + 1": "'c' is Mut but is never written",
    "def k(x: f32[2]) -> f32[3]: return x": "f32[2], but its annotation says f32[3]",
    "def k(x: f32[2]) -> f32[2]: return x + zeros(2)": "f64[2]",
    "def k(x: f32[2], n): return x": "'n' needs a type",
    "def k(x: f32[2]): x * 2": "does nothing",
    "def k(x: Mut[Strided[f32[2, 3], (2, 1)]]): x += 1": "may overlap itself",
    "def k(x: Mut[Packed[f32[2]]]): x += 1": "cannot be Mut",
    "def k(x: f32[-1]): return x": "negative",
    "T = zeros(2)\ndef k(x: f64[2]):\n T[0] = 1": "outside the kernel",
    "def k(x: f32[9], n: i32): return x[:n]": "known while generating",
    "def k(x: f32[9], n: i32):\n for i in range(n):\n  if i == 3: x = -x\n return x": "use where",
    "def k(x: f32[9], n: i32):\n for i in range(n): x = x[1:]\n return x": "f32[9] before this loop",
    "def k(x: f32[9], n: i32):\n for i in range(n): y = x[i]\n return y": "may have no passes",
    "def k(x: f32):\n\tx = 1\n        return x": "tabs and spaces",
    "def helper(x): return x": "no kernel",
    "def twice(f): return abs\n@twice\ndef k(x: f32): return x": "cannot replace a kernel",
    "import os": "but not os",
    "def k(x: f32): return x\ndef k(x: f32): return x": "two kernels called 'k'",
    "def k(x: f32): return x\ndef k_with(x: f32): return x": "both need the name k_with",
    "@export('a-b')\ndef k(x: f32): return x": "only ASCII letters",
    **{
        f"def {name}(x: f32): return x": "cannot be called"
        for name in ["exp", "main", "new", "sinf", "free", "kiln_k", "größe"]
    },
}


@pytest.mark.parametrize("text", WRONG_PLANS)
def test_wrong_plans(kiln, text):
    message = refusal(kiln, text)
    assert re.match(r"test.plan:\d+:\d+: error: ", message)
    assert WRONG_PLANS[text] in message.splitlines()[0]


def test_a_prefix_frees_a_reserved_name(kiln):
    kiln("gen", kiln.plan("def exp(x: f32[2]): return -x"), "--prefix", "my_", "-o", "x.c")


def test_families_see_their_own_pass(kiln):
    plan = kiln.plan("""
        import numpy as np
        from kiln import *
        for n in (2, 3):
            factor = n * 10
            @export(f"times_{n}")
            def times(x: f32) -> f32:
                return later(x) * factor
        def later(v: np.ndarray) -> np.ndarray:
            return v + one()
        def one(flag: bool = True):
            return 1
    """)
    assert [kiln.run(plan, f"times_{n}", "--backend", "interp", x=1) for n in (2, 3)] == [[40], [60]]


def test_what_people_paste(kiln):
    text = """
        from math import sqrt
        from numpy import (tanh as squash, sum,)
        from numpy.linalg import norm
        @export
        def k(x: f32[3, 4]) -> tuple[f32[3, 4], f32]:
            scale: float = sqrt(4)
            return squash(x) / scale, norm(concat([x, x[0]], axis=None))
    """
    squashed, length = kiln.run(kiln.plan(text), "k", "--backend", "interp", outputs=2, x=X)
    np.testing.assert_allclose(squashed, np.tanh(X) / 2, rtol=1e-6)
    assert length == np.sqrt(np.float32(146 + 54))


@pytest.mark.parametrize(
    ("passes", "line"),
    [
        ("read simplify sparse order", "= mul %"),
        ("nests pack schedule", "= f32 mul %"),
        ("tuning", "kernel k on "),
        ("lower place", "= mul f32"),
    ],
)
def test_each_pass_prints_its_ir(kiln, passes, line):
    plan = kiln.plan(kernel("for t in range(n): x = x * x\nreturn x[n]", "x: f32[3, 4], n: i32"))
    for name in passes.split():
        assert line in kiln("explain", plan, "--dump-after", name).stdout


def test_definitions(kiln):
    text = "A, B = 2, 3\nT = f32\nNAME = 'k'\nC = A * 2\n@export(NAME)\ndef k(x: T[B, C]): return -x"
    printed = graph(kiln, text, "-D", "A=2+3", "-D", "T=f64", "-D", "NAME=other")
    assert "f64[3, 10]" in printed
    assert "other" in printed
    assert "no top-level constant called 'x'" in refusal(kiln, text, "-D", "x=1")


CLEAN = "# größe\ndef k(x: f32[2, 3],):\n    '''A\n    b.'''\n    return (x +\n  1_000) \\\n     * 2\n"


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        CLEAN.encode("latin-1"),
        CLEAN.replace("    r", "\tr").replace("    '''A", "\t'''A").encode(),
        ("\f\n" + CLEAN.rstrip()).encode(),
    ],
)
def test_however_it_was_saved(kiln, saved):
    (kiln.folder / "saved.plan").write_bytes(saved)
    assert kiln("explain", "saved.plan", "--dump-after", "read").stdout == graph(kiln, CLEAN)
