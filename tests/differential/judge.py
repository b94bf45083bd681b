"""Runs a plan as the Python program that it is, on NumPy 2, and says whether kiln's answer agrees.

kiln must match NumPy exactly, except where the language leaves rounding open: the order of a fold, the last
places of `exp`. How far such a choice can move a result is found by experiment. The plan is run again with
noise of that size in those operations alone, and a cell may differ by a few times the spread that it shows.
Folds of small whole numbers are exact in any order, so they get no noise.
"""

import ast
import builtins
import math
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np

DTYPES = {"f32": "f4", "f64": "f8", "i32": "i4", "i64": "i8", "u8": "u1", "bool": "?"}
TYPE_NAMES = {np.dtype(code): name for name, code in DTYPES.items()}
NOISY_RUNS, SPREADS_ALLOWED = 60, 6
WILD = [np.nan, np.inf, -np.inf, 0, 1e9, -1e9]


@dataclass(frozen=True)
class Type:
    dtype: np.dtype

    def __getitem__(self, _):
        return self

    def __call__(self, value):
        return self.dtype.type(value)


def is_array(x):
    return isinstance(x, np.ndarray | np.generic)


def is_float(x):
    return np.asarray(x).dtype.kind == "f"


def as_real(x):
    return np.asarray(x, np.float64)


def astype(x, dtype):
    """Saturates, with NaN as 0."""
    x, dtype = x if is_array(x) else np.asarray(x), np.dtype(dtype)
    if x.dtype.kind != "f" or dtype.kind not in "iu":
        return x.astype(dtype)
    limits, real = np.iinfo(dtype), np.nan_to_num(as_real(x))
    result = np.array(
        np.where(abs(real) < 2.0**63, real, 0).astype(np.int64).clip(limits.min, limits.max), dtype
    )
    result[real >= limits.max], result[real <= limits.min] = limits.max, limits.min
    return result if isinstance(x, np.ndarray) else result[()]


def first_on_tie(choose):
    def pick(a, b):
        best = choose(a, b)
        return np.where(a == b, np.asarray(a, best.dtype), best)[()] if is_float(best) else best

    return pick


maximum, minimum = first_on_tie(np.maximum), first_on_tie(np.minimum)


def clip(x, low=None, high=None):
    x = np.asarray(x, np.result_type(*[v for v in (np.asarray(x), low, high) if v is not None]))
    x = x.copy() if low is None else maximum(x, low)
    return x if high is None else minimum(x, high)


class Add:
    """`np.add`, whose own `at` misreads values that broadcast against an index of rank 2."""

    __call__ = staticmethod(np.add)

    @staticmethod
    def at(a, indices, b):
        np.add.at(a, indices, np.array(np.broadcast_to(b, a[indices].shape)))


def plus_zero(x):
    return x + x.dtype.type(0) if is_float(x) else x


def pair(value):
    return tuple(np.broadcast_to(value, 2))


def taps(x, size, stride, padding, dilation, filler):
    """For each place in a window, the image that it sees."""
    (kh, kw), (sh, sw), (ph, pw), (dh, dw) = map(pair, (size, stride, padding, dilation))
    x = np.pad(x, [(0, 0)] * (x.ndim - 2) + [(ph, ph), (pw, pw)], constant_values=filler)
    rows, columns = x.shape[-2] - (kh - 1) * dh, x.shape[-1] - (kw - 1) * dw
    if min(rows, columns) < 1:
        raise ValueError("the window is larger than the image")
    return {
        (i, j): x[..., i * dh : i * dh + rows : sh, j * dw : j * dw + columns : sw]
        for i in range(kh)
        for j in range(kw)
    }


def convolve(x, w, stride, padding, dilation, groups):
    total = 0
    for (i, j), image in taps(x, w.shape[2:], stride, padding, dilation, 0).items():
        parts = zip(np.split(image, groups, -3), np.split(w[:, :, i, j], groups), strict=True)
        total = total + np.concat([np.einsum("...chw,oc->...ohw", a, b) for a, b in parts], -3)
    return total


class Operations:
    """The operations whose rounding is open. With a generator they are noisy, and otherwise NumPy's."""

    def __init__(self, rng=None):
        self.rng = rng
        self.wild = WILD if rng is None or rng.random() < 0.5 else [rng.choice(WILD)]

    def _blur(self, result, size, unknown=False):
        """Moves a result by a few roundings of `size`. Where nothing is known, it becomes anything."""
        if self.rng is None or not is_float(result):
            return result
        limits, shape = np.finfo(result.dtype), np.shape(result)
        error = (limits.eps * size + 2 * as_real(limits.smallest_subnormal) * (size > 0)) * self.rng.uniform(
            -4, 4, shape
        )
        blurred = np.where(np.isfinite(result) & (size > 0), result + error, result)
        if self.rng.random() < 0.25:  # terms may also cancel exactly
            blurred = np.where(abs(result) < 4 * limits.eps * size, 0, blurred)
        wild = self.rng.choice(self.wild, shape)
        noisy = np.array(result)  # keeps the layout, which decides what a reshape aliases
        noisy[...] = np.where(unknown, wild, blurred)
        return noisy if isinstance(result, np.ndarray) else noisy[()]

    def _linear(self, function, *operands, any_order=False):
        """A sum of products of the operands' cells."""
        result = plus_zero(function(*operands))
        if self.rng is None or not is_float(result):
            return result
        finite = [np.nan_to_num(as_real(x), posinf=0, neginf=0) for x in operands]
        size = function(*map(abs, finite))
        whole = all((x == np.round(x)).all() for x in finite)
        exact = whole & (size < 1 / np.finfo(result.dtype).eps)
        # Zeros that are skipped, or sums taken first, decide which infinities meet.
        sparse = len(operands) > 1 and any(2 * np.count_nonzero(x) <= np.size(x) for x in operands)
        largest = math.prod(max(float(abs(x).max(initial=0)), 1) for x in finite)
        overflows = ~(size < np.finfo(result.dtype).max / 2) | (any_order and largest > 1e30)
        tiny = 0 if whole else np.finfo(result.dtype).tiny * (largest if any_order else 1)
        drift = (
            1 + function(*map(np.ones_like, finite)) / 32
        )  # NumPy itself may add all its terms in one chain
        return self._blur(
            result,
            np.where(exact, 0, (size + tiny) * drift),
            overflows | (~np.isfinite(result) & (sparse or any_order)),
        )

    def _rounded(self, result, unknown=False):
        return self._blur(result, abs(as_real(result)), unknown)

    def _function(self, function, x):
        result = function(x)
        if result.dtype not in TYPE_NAMES:
            raise TypeError("kiln has no such type")
        return self._blur(result, abs(as_real(result)) + (np.isfinite(x) & (x != 0)) * 1e-320)

    def exp(self, x):
        return abs(self._function(np.exp, x))

    def log(self, x):
        return self._function(np.log, x)

    def tanh(self, x):
        return self._function(np.tanh, x)

    def sin(self, x):
        return self._function(np.sin, x)

    def cos(self, x):
        return self._function(np.cos, x)

    def erf(self, x):
        return self._function(lambda x: np.vectorize(math.erf, otypes=[np.tanh(x).dtype])(x)[()], x)

    def power(self, x, n):
        if not is_array(x) and not is_array(n):
            return x**n
        if is_array(x) and x.dtype == bool:
            raise TypeError("kiln has no i8")
        if np.ndim(n) == 0 and abs(n) == 0.5:
            root = np.sqrt(astype(x, np.result_type(x, n)))
            return root if n > 0 else 1 / root
        result = x**n
        if self.rng is None or not is_float(result) or (np.ndim(n) == 0 and n in (0, 1, 2, -1)):
            return result
        extreme = (
            np.isfinite(x)
            & (x != 0)
            & ~(abs(np.log2(abs(as_real(result)))) < np.finfo(result.dtype).maxexp - 4)
        )
        return self._blur(result, abs(as_real(result)) * (1 + abs(n) / 4), extreme)

    def matmul(self, a, b):
        return self._linear(np.matmul, a, b)

    def dot(self, a, b):
        return a * b if min(np.ndim(a), np.ndim(b)) == 0 else self._contract(np.dot, a, b)

    def tensordot(self, a, b, axes=2):
        return np.asarray(self._contract(lambda a, b: np.tensordot(a, b, axes), a, b))

    def _contract(self, function, a, b):
        """NumPy hands an operand of one cell to BLAS's axpy, for which zero times infinity is zero."""

        def whole(a, b):
            if 1 not in (np.size(a), np.size(b)) or not is_float(function(a, b)):
                return function(a, b)
            if np.size(a) == 1:
                return function(np.ones_like(a), b) * np.ravel(a)[0] + 0
            return function(a, np.ones_like(b)) * np.ravel(b)[0] + 0

        return self._linear(whole, a, b, any_order=True)

    def einsum(self, subscripts, *operands):
        if len(operands) == 1:
            view = np.einsum(subscripts, *operands)
            if not np.ndim(operands[0]) or view.base is not None:
                return view

        def contract(*xs):
            dtype = np.result_type(*map(np.asarray, xs))
            return np.einsum(subscripts, *[np.asarray(x, dtype) for x in xs])

        return self._linear(contract, *operands, any_order=True)

    def sum(self, x, axis=None, dtype=None, *, keepdims=False, where=True):
        x = np.asarray(x, dtype or (None if is_float(x) else np.int64))
        return self._linear(lambda x: np.sum(x, axis, x.dtype, keepdims=keepdims, where=where), x)

    def prod(self, x, axis=None, *, keepdims=False, where=True):
        x = np.asarray(x, None if is_float(x) else np.int64)
        result = np.prod(x, axis, keepdims=keepdims, where=where)
        logs = np.nan_to_num(abs(np.log2(abs(as_real(x)))), posinf=0)
        extreme = np.sum(logs, axis, keepdims=keepdims, where=where) > 120
        return self._blur(result, abs(as_real(result)) * math.sqrt(x.size / max(result.size, 1)), extreme)

    def max(self, x, axis=None, *, keepdims=False):
        return plus_zero(np.max(x, axis, keepdims=keepdims))

    def min(self, x, axis=None, *, keepdims=False):
        return plus_zero(np.min(x, axis, keepdims=keepdims))

    def mean(self, x, axis=None, *, keepdims=False):
        total = self.sum(x if is_float(x) else as_real(x), axis, keepdims=keepdims)
        return total / (np.size(x) // max(total.size, 1))

    def var(self, x, axis=None, *, ddof=0, keepdims=False):
        squares = self.sum((x - self.mean(x, axis, keepdims=True)) ** 2, axis, keepdims=keepdims)
        return squares / max(np.size(x) // max(squares.size, 1) - ddof, 0)

    def norm(self, x, axis=None, keepdims=False):
        return np.sqrt(self.sum(np.square(x if is_float(x) else as_real(x)), axis, keepdims=keepdims))

    def sum_to(self, x, shape):
        if np.broadcast_shapes(shape, x.shape) != x.shape:
            raise ValueError("the shape does not broadcast")
        padded = (1,) * (x.ndim - len(shape)) + tuple(shape)
        return self.sum(x, tuple(i for i, n in enumerate(padded) if n != x.shape[i])).reshape(shape)

    def sigmoid(self, x):
        return self._rounded(1 / (1 + self._decay(-x)))

    def silu(self, x):
        return self._rounded(x / (1 + self._decay(-x)), x == -np.inf)

    def gelu(self, x):
        return self._rounded(0.5 * x * (1 + self.erf(x * 0.5**0.5)), x == -np.inf)

    def _decay(self, x):
        """Inside the prelude's formulas, `exp` rounds its argument once more, and may drop a subnormal."""
        e = self.exp(self._blur(x, abs(as_real(x)) / 8))
        if not self.rng:
            return e
        return e * ((e > 2 * np.finfo(e.dtype).tiny) | (self.rng.random(np.shape(e)) < self.rng.random()))

    def softmax(self, x, axis=-1):
        e = self._decay(x - self.max(x, axis, keepdims=True))
        return abs(self._rounded(e / self.sum(e, axis, keepdims=True)))

    def log_softmax(self, x, axis=-1):
        d = x - self.max(x, axis, keepdims=True)
        return d - self.log(self.sum(self.exp(d), axis, keepdims=True))

    def layer_norm(self, x, gain, bias, eps=1e-5):
        spread = np.sqrt(self.var(x, -1, keepdims=True) + eps)
        return self._rounded((x - self.mean(x, -1, keepdims=True)) / spread) * gain + bias

    def attention(self, q, k, v):
        scores = self._linear(np.matmul, q * max(q.shape[-1], 1) ** -0.5, k.mT, any_order=True)
        return self._linear(np.matmul, self.softmax(scores), v, any_order=True)

    def conv2d(self, x, w, bias=None, stride=1, padding=0, dilation=1, groups=1):
        y = self._linear(lambda x, w: convolve(x, w, stride, padding, dilation, groups), x, w)
        return y if bias is None else y + bias[:, None, None]

    def max_pool2d(self, x, kernel_size, stride=None, padding=0, dilation=1):
        lowest = -np.inf if is_float(x) else np.iinfo(x.dtype).min
        return self.max(
            np.stack([*taps(x, kernel_size, stride or kernel_size, padding, dilation, lowest).values()]), 0
        )

    def avg_pool2d(self, x, kernel_size, stride=None, padding=0):
        return self.mean(np.stack([*taps(x, kernel_size, stride or kernel_size, padding, 1, 0).values()]), 0)

    def _factored(self, function, a, *others):
        result = function(a, *others)
        if self.rng is None or not result.size:
            return result
        size = np.nan_to_num(
            np.linalg.cond(np.nan_to_num(as_real(a))).max() * abs(as_real(result)).max(), nan=np.inf
        )
        return self._blur(result, size * a.shape[-1], not size < 1e30 or not np.isfinite(a).all())

    def solve(self, a, b):
        return self._factored(np.linalg.solve, a, b)

    def inv(self, a):
        return self._factored(np.linalg.inv, a)

    def cholesky(self, a):
        return self._factored(np.linalg.cholesky, a)


class Numpy(SimpleNamespace):
    """`np`, with the language's own rules in place."""

    def __getattr__(self, name):
        return getattr(np, name)


def overloaded(name, on_arrays):
    def function(x, *arguments, **keywords):
        chosen = on_arrays if is_array(x) or "axis" in keywords else getattr(builtins, name)
        return chosen(x, *arguments, **keywords)

    return function


FROM_NUMPY = """outer permute_dims transpose swapaxes reshape broadcast_to concat concatenate stack split pad
argmax argmin sqrt where zeros ones full zeros_like ones_like full_like eye arange array asarray
pi inf nan take"""


def library(rng=None):
    """The names that a plan starts with."""
    operations = Operations(rng)
    names = {name: getattr(operations, name) for name in dir(Operations) if not name.startswith("_")}
    names |= {"astype": astype, "maximum": maximum, "minimum": minimum, "clip": clip, "add": Add()}
    names["linalg"] = SimpleNamespace(
        **{name: names.pop(name) for name in ("solve", "inv", "cholesky", "norm")}
    )
    names["np"] = Numpy(**names)
    names |= {name: getattr(np, name) for name in FROM_NUMPY.split()}
    names |= {name: overloaded(name, names[name]) for name in ("sum", "max", "min")}
    names |= {name: Type(np.dtype(code)) for name, code in DTYPES.items()}
    names |= dict.fromkeys(("Mut", "Packed", "ColMajor", "Strided"), names["f32"])
    return names | {"relu": lambda x: maximum(x, 0), "sequential": lambda function: function}


class OperatorsAsCalls(ast.NodeTransformer):
    def visit_BinOp(self, node):
        self.generic_visit(node)
        name = {ast.MatMult: "matmul", ast.Pow: "power"}.get(type(node.op))
        return ast.Call(ast.Name(name, ast.Load()), [node.left, node.right], []) if name else node


def compiled(text):
    return compile(ast.fix_missing_locations(OperatorsAsCalls().visit(ast.parse(text))), "plan", "exec")


def as_argument(value, mutable):
    """As a kernel sees it: a copy, a scalar if it is passed by value, and read-only unless it is Mut."""
    array = np.array(value)
    array.flags.writeable = mutable
    return array if array.ndim or mutable else array[()]


def run(text, kernel, inputs, mutable=(), rng=None):
    """The kernel's results, then its Mut parameters."""
    names = library(rng)
    arguments = {name: as_argument(value, name in mutable) for name, value in inputs.items()}
    with np.errstate(all="ignore"):
        exec(compiled(text), names)
        returned = names[kernel](**arguments)
    results = [] if returned is None else returned if isinstance(returned, tuple) else [returned]
    outputs = [np.array(x) for x in (*results, *(arguments[name] for name in inputs if name in mutable))]
    if any(x.dtype not in TYPE_NAMES for x in outputs):
        raise TypeError("kiln has no such type")
    return outputs


def same_cells(a, b):
    """Bit for bit, but for the sign and payload of a NaN."""
    if not is_float(a):
        return np.asarray(a == b)
    return np.asarray(((a == b) & (np.signbit(a) == np.signbit(b))) | (np.isnan(a) & np.isnan(b)))


def first_difference(position, found, expected, wrong):
    cell = tuple(int(i) for i in np.argwhere(wrong)[0])
    count = f"{wrong.sum()} of {wrong.size} differ"
    return f"output {position}{list(cell)} is {found[cell]}, not {expected[cell]}; {count}"


def disagreement(found, text, kernel, inputs, mutable=()):
    """What is wrong with kiln's outputs, or None."""
    expected = run(text, kernel, inputs, mutable)
    for a, b in zip(found, expected, strict=True):
        if (a.dtype, a.shape) != (b.dtype, b.shape):
            return f"an output is {a.dtype}{list(a.shape)}, not {b.dtype}{list(b.shape)}"
    wrong = [~same_cells(a, b) for a, b in zip(found, expected, strict=True)]
    rng = np.random.default_rng(0)
    for _ in range(NOISY_RUNS):
        if not any(cells.any() for cells in wrong):
            return None
        try:
            noisy = run(text, kernel, inputs, mutable, rng)
        except (IndexError, np.linalg.LinAlgError):
            return None  # an index or a pivot hangs on the rounding
        with np.errstate(all="ignore"):
            for i, (a, b, c) in enumerate(zip(found, expected, noisy, strict=True)):
                error, spread = abs(as_real(a) - as_real(b)), abs(as_real(c) - as_real(b))
                unstable = ~np.isfinite(spread) | ((b != 0) & (2 * spread > abs(as_real(b))))
                excused = (error <= SPREADS_ALLOWED * spread) | unstable | (not is_float(a))
                wrong[i] &= ~(excused & ~same_cells(b, c))
    problems = [
        first_difference(i, found[i], expected[i], cells) for i, cells in enumerate(wrong) if cells.any()
    ]
    return problems[0] if problems else None
