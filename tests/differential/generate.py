"""Random kernels over the whole language. Each statement is run on NumPy as soon as it is written, so the
next can look at real shapes and types, and one that NumPy rejects is simply dropped."""

import math
import random
import warnings
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from . import judge
from .case import Case, Parameter


@dataclass(frozen=True)
class Scale:
    extents: tuple
    cells: int  # at most, in any array
    statements: int


SCALES = {
    "small": Scale(
        (0, 1, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 5, 5, 6, 7, 8, 8, 9, 11, 13, 15, 16, 17, 31, 32, 33), 3000, 9
    ),
    "medium": Scale(
        (1, 2, 3, 4, 5, 6, 7, 8, 12, 15, 16, 17, 23, 24, 31, 32, 33, 47, 48, 63, 64, 65, 97, 128, 129, 257),
        60_000,
        6,
    ),
    "large": Scale(
        (1, 3, 8, 16, 31, 64, 96, 127, 192, 255, 256, 257, 384, 511, 513, 768, 1025, 4095, 4097, 20_011),
        600_000,
        3,
    ),
}
FOLDS = ["sum"] * 4 + ["max", "min", "mean", "var", "linalg.norm", "argmax", "argmin", "prod", "sum_to"]
MOST_MULTIPLIES_PER_CELL = 150
SPECIAL = (np.nan, np.inf, -np.inf, -0.0, 0.0, 1e-40, -1e-310, 1e30, -3e38, 88.8, -104.0, 2.0**31, 0.5)
REJECTIONS = (
    ValueError,
    TypeError,
    IndexError,
    OverflowError,
    ZeroDivisionError,
    AttributeError,
    DeprecationWarning,
)


class Unsuitable(Exception):
    """The statement would be too large, or there is nothing to apply it to."""


def spelled(items):
    return f"({', '.join(map(str, items))}{',' * (len(items) == 1)})"


class Writer:
    """Each method that returns an expression or statement may add the parameters that it needs."""

    def __init__(self, seed, scale):
        self.random, self.rng, self.scale = random.Random(seed), np.random.default_rng(seed), scale
        self.choice, self.between = self.random.choice, self.random.randint
        self.real = self.choice(["f32", "f32", "f64"])
        self.data = self.choice(["whole", "whole", "real", "special"])
        self.mixed = self.chance(0.35)
        self.parameters, self.lines, self.pool, self.counters, self.named = [], [], [], [], 0
        self.values = judge.library()

    def chance(self, p):
        return self.random.random() < p

    def weighted(self, weights):
        return self.random.choices(list(weights), list(weights.values()))[0]

    def name(self, letter):
        self.named += 1
        return f"{letter}{self.named}"

    def extent(self, beside=1):
        return self.choice([n for n in self.scale.extents if n * beside <= self.scale.cells] or [1])

    def shape(self, rank=None, beside=1):
        extents = []
        for _ in range(self.choice([0, 1, 1, 2, 2, 2, 2, 3, 3, 4, 5]) if rank is None else rank):
            extents.append(self.extent(beside * math.prod(max(n, 1) for n in extents)))
        return tuple(self.random.sample(extents, len(extents)))

    def dtype(self):
        return self.choice([*judge.DTYPES, self.real]) if self.mixed else self.real

    def cells(self, shape, dtype):
        values = self.rng.integers(-3, 4, shape)
        if dtype[0] == "f" and self.data != "whole":
            values = self.rng.normal(size=shape)
        if self.data == "special" and dtype != "bool":
            special = (
                SPECIAL if dtype[0] == "f" else (2**31 - 1, -(2**31), 2**63 - 1, -(2**63), 255, 2**24 + 1)
            )
            rare = self.rng.random(shape) < self.choice([0.3, 2 / max(math.prod(shape), 1)])
            values = np.where(rare, self.rng.choice(special, shape), values)
        return np.asarray(values > 0 if dtype == "bool" else values).astype(judge.DTYPES[dtype])

    def parameter(self, shape, dtype=None, role="", value=None):
        if math.prod(shape) > 2 * self.scale.cells:
            raise Unsuitable
        value = self.cells(shape, dtype or self.dtype()) if value is None else np.asarray(value)
        parameter = Parameter(self.name("p"), value, role).laid_out(self.random)
        self.parameters.append(parameter)
        self.values[parameter.name] = judge.as_argument(value, role == "Mut")
        return parameter.name

    def constant(self, shape):
        count, dtype = math.prod(shape), self.dtype()
        if count <= 200 and count and self.chance(0.6):
            cells = self.rng.integers(-3, 4, shape) * (self.rng.random(shape) < self.choice([0.15, 1]))
            return f"array({abs(cells).tolist() if dtype == 'u8' else cells.tolist()}, dtype={dtype})"
        if len(shape) == 2 and self.chance(0.5):
            return f"eye({shape[0]}, {shape[1]}, {self.between(-1, 2)}, dtype={dtype})"
        return self.choice([
            f"astype(arange({count}) & 3, {dtype}).reshape({spelled(shape)})",
            f"full({spelled(shape)}, 2, dtype={dtype})",
            f"{self.choice(['zeros', 'ones'])}({spelled(shape)}, {dtype})",
        ])  # fmt: skip

    def shaped(self, shape, packable=False):
        """Any expression of this shape."""
        shape = tuple(shape)
        known = [name for name in self.pool if self.values[name].shape == shape]
        if known and self.chance(0.6):
            return self.choice(known)
        if self.counters and self.chance(0.5):
            counter, passes = self.choice(self.counters)
            if passes < 9 and counter[0] == "t" and self.chance(0.2):
                return f"[{self.constant(shape)} + astype(array(i), u8) for i in range({passes})][{counter}]"
            return f"{self.parameter((passes, *shape))}[{self.choice([counter, counter, f'-1 - {counter}'])}]"
        if self.chance(0.1):
            return self.constant(shape)
        role = "Packed" if shape and self.chance(0.3 if packable else 0.02) else ""
        if len(shape) > 1 and self.chance(0.25):
            return self.parameter((*shape[:-2], shape[-1], shape[-2]), role=role) + ".mT"
        return self.parameter(shape, role=role)

    def broadcastable(self, shape):
        kept = shape[self.between(0, len(shape)) :] if self.chance(0.3) else shape
        return self.shaped([1 if self.chance(0.2) else n for n in kept])

    def number(self):
        if self.counters and self.chance(0.3):
            return self.choice(["{}", "({} * 0.25)", "(2 * {} - 3)", "({} % 3)"]).format(
                self.choice(self.counters)[0]
            )
        return self.choice(["2", "1", "0", "(-1)", "3", "0.5", "(-2.5)", "0.1", "2.0", "0.0", "True"])

    def operand(self, least_rank=0, floats=False):
        """A recent array, so that statements form chains."""
        fitting = [
            name
            for name in self.pool
            if self.values[name].ndim >= least_rank and (not floats or judge.is_float(self.values[name]))
        ]
        if fitting and self.chance(0.95):
            name = fitting[-1] if self.chance(0.6) else self.choice(fitting)
        else:
            shape = max((self.shape() for _ in range(self.choice([1, 1, 4]))), key=math.prod)
            name = self.parameter(
                shape if len(shape) >= least_rank else self.shape(least_rank), self.real if floats else None
            )
            self.pool.append(name)
        return name, self.values[name].shape

    def beside(self, shape):
        if self.chance(0.25):
            return self.number()
        return self.broadcastable(
            [self.extent(math.prod(shape)) if n == 1 and self.chance(0.3) else n for n in shape]
        )

    def axis(self, shape):
        return self.random.randrange(-len(shape), len(shape))

    def condition(self, x, shape):
        return f"({x} {self.choice(['<', '<=', '>', '>=', '==', '!='])} {self.beside(shape)})"

    # Expressions

    def pointwise(self):
        x, shape = self.operand()
        other, test = partial(self.beside, shape), partial(self.condition, x, shape)
        sign = -1 if all(shape) else 1  # NumPy refuses negative powers of integers only if there are some
        return self.choice([
            lambda: f"{x} {self.choice('+-*')} {other()}",
            lambda: f"{other()} {self.choice('+-*/')} {x}",
            lambda: f"{x} {self.choice('*/')} {other()} + {other()}",
            lambda: f"{self.choice(['maximum', 'minimum'])}({x}, {other()})",
            lambda: f"{self.choice(['-', 'abs', 'relu', '~'])}({x})",
            lambda: f"{self.choice(['exp', 'tanh', 'erf', 'log', 'sqrt'])}({self.choice(['', 'abs'])}({x}))",
            lambda: f"{x} ** {self.choice([2, 2, 3, 5, 0, 1, sign, 2 * sign, 0.5, -0.5, 2.0])}",
            lambda: f"where({test()}, {self.choice([x, self.number()])}, {other()})",
            lambda: f"clip({x}, {self.choice(['-1', '0', 'None'])}, {other()})",
            lambda: f"astype({x}, {self.choice(list(judge.DTYPES)) if self.mixed else self.real})",
            lambda: f"{test()} {self.choice('&|^')} ~{test()}" if self.mixed else x,
            lambda: f"{x} {self.choice('&|^')} {other()}",
        ])()  # fmt: skip

    def slice(self, n):
        if self.chance(0.3):
            return ":"
        start, stop = sorted(self.between(0, n) for _ in "ab")
        step = self.choice([1, 1, 1, 2, 3, -1, -2])
        if step < 0:
            start, stop = stop, start
        bounds = [self.choice(["", "", i, i, i - n - 1]) for i in (start, stop)]
        return f"{bounds[0]}:{bounds[1]}" + f":{step}" * (step != 1)

    def position(self, n):
        if not n:
            return ":"
        if self.counters and self.chance(0.7):
            counter, passes = self.choice(self.counters)
            fits = (
                [counter, f"{n - 1} - {counter}", f"{counter}:{counter} + {n - passes + 1}"]
                if passes <= n
                else []
            )
            return self.choice([*fits, f"{counter} % {n}"])
        return self.indices(n, ()) if self.chance(0.25) else str(self.between(-n, n - 1))

    def indices(self, n, shape):
        dtype = self.choice(["i4", "i8", "i8", "u1"] if n < 256 else ["i4", "i8"])
        values = self.rng.integers(0 if dtype == "u1" else -n, n, shape).astype(dtype)
        if shape and self.chance(0.1):
            return f"broadcast_to({self.indices(n, shape[1:])}, {shape})"
        if shape and 0 < values.size < 30 and self.chance(0.25):
            return str(values.tolist())
        return self.parameter(shape, value=values)

    def index(self, shape, gather=False):
        items = [self.position(n) if self.chance(0.25) else self.slice(n) for n in shape]
        if gather:
            axes = self.random.sample(range(len(shape)), min(len(shape), self.choice([1, 1, 2])))
            common = self.shape(self.choice([1, 1, 2]), max(math.prod(shape) // max(shape[axes[0]], 1), 1))
            for axis in axes:
                items[axis] = self.indices(shape[axis], tuple(1 if self.chance(0.15) else n for n in common))
        if items and self.chance(0.2):
            at = self.between(0, len(items))
            items[at : at + self.between(0, 2)] = ["..."]
        if self.chance(0.15):
            items.insert(self.between(0, len(items)), "None")
        return (
            ", ".join(items[: self.between(1, len(items))] if items and self.chance(0.2) else items) or "..."
        )

    def regrouped(self, shape):
        factors = []
        for n in shape:
            divisors = [d for d in range(2, min(n, 65)) if n % d == 0]
            factors += [d := self.choice(divisors), n // d] if divisors and self.chance(0.4) else [n]
        if self.chance(0.25):
            self.random.shuffle(factors)
        extents = factors[:1]
        for n in factors[1:]:
            extents += [extents.pop() * n] if self.chance(0.4) else [n]
        if extents and all(extents) and self.chance(0.3):
            extents[self.random.randrange(len(extents))] = -1
        return spelled(extents)

    def widened(self, shape):
        return [self.between(1, 4) if n == 1 else n for n in shape]

    def view(self):
        x, shape = self.operand(1)
        return self.choice([
            lambda: f"{x}.{self.choice(['T', 'mT', 'copy()'])}",
            lambda: f"swapaxes({x}, {self.axis(shape)}, {self.axis(shape)})",
            lambda: f"reshape({x}, {self.regrouped(shape)})",
            lambda: f"{x}.reshape{self.regrouped(shape)}",
            lambda: f"{x}[{self.index(shape)}]",
            lambda: f"{x}[{self.index(shape)}]",
            lambda: f"broadcast_to({x}, {spelled(self.widened((1, *shape)))})",
            lambda: f"split({x}, {self.choice([2, 3, [1], [2, 5]])}, {self.axis(shape)})[1]",
        ])()  # fmt: skip

    def permutation(self):
        x, shape = self.operand(2)
        return f"permute_dims({x}, {spelled(self.random.sample(range(len(shape)), len(shape)))})"

    def gather(self):
        x, shape = self.operand(1)
        if self.chance(0.75):
            return f"{x}[{self.index(shape, gather=True)}]"
        axis = self.axis(shape)
        taken = self.shape(self.between(0, 2), max(math.prod(shape), 1))
        return f"take({x}, {self.indices(shape[axis], taken)}, axis={axis})"

    def join(self):
        x, shape = self.operand(1)
        axis, kind = self.axis(shape), self.choice(["concat", "stack", "pad"])
        if kind == "pad":
            how = self.choice(["", "", ", constant_values=2", ", 'edge'", ", 'reflect'", ", 'wrap'"])
            return f"pad({x}, {spelled([(self.between(0, 2), self.choice([0, 1, 3])) for _ in shape])}{how})"
        parts = [x]
        for _ in range(self.between(0, 3)):
            other = list(shape)
            other[axis] = other[axis] if kind == "stack" else self.extent(max(math.prod(shape), 1))
            parts.insert(self.between(0, len(parts)), self.shaped(other))
        return f"{kind}({spelled(parts)}, axis={axis})"

    def fold(self):
        x, shape = self.operand(self.chance(0.9))
        name = self.choice(FOLDS)
        if name == "sum_to":
            return (
                f"sum_to({x}, {spelled([self.choice([1, n]) for n in shape[self.between(0, len(shape)) :]])})"
            )
        axes = self.choice([None, self.axis(shape), self.axis(shape), -1]) if shape else None
        if name[:3] not in ("arg", "lin") and self.chance(0.3):
            axes = tuple(self.random.sample(range(len(shape)), self.between(0, len(shape))))
        mask = (
            f", where={self.broadcastable(shape)} > 0"
            if name in ("sum", "prod") and self.chance(0.25)
            else ""
        )
        return f"{name}({x}, axis={axes}{', keepdims=True' * self.chance(0.4)}{mask})"

    def afford(self, *extents):
        if math.prod(extents) > MOST_MULTIPLIES_PER_CELL * self.scale.cells:
            raise Unsuitable

    def product(self):
        x, shape = self.operand(1)
        on_left = self.chance(0.7)
        k = shape[-1] if on_left or len(shape) == 1 else shape[-2]
        n = self.extent(max(k, math.prod(shape) // max(k, 1), 1))
        self.afford(*shape, n)
        batch = [self.choice([1, m, m]) for m in shape[:-2]][self.choice([0, 0, 1, 9]) :]
        other = self.shaped(
            [k] if self.chance(0.15) else [*batch, k, n] if on_left else [*batch, n, k], packable=True
        )
        a, b = (x, other) if on_left else (other, x)
        gram_cells = math.prod(shape[:-1]) * math.prod(shape[-2:-1])
        return self.weighted(
            {
                f"{a} @ {b}": 20,
                f"dot({a}, {b})": not batch,
                f"tensordot({a}, {b}, 1)": not batch,
                f"{x} @ {x}.mT": n == k and gram_cells <= MOST_MULTIPLIES_PER_CELL * self.scale.cells,
            }
        )

    def einsum(self):
        x, shape = self.operand()
        if self.chance(0.1):
            return f"outer({x}, {self.shaped([self.extent(max(math.prod(shape), 1))])})"
        extents, term = {}, ""
        for n in shape:
            twins = [letter for letter in term if extents[letter] == n]
            term += self.choice(twins) if twins and self.chance(0.25) else "qbAzkm"[len(extents)]
            extents[term[-1]] = n
        terms, operands = [term], [x]
        extents |= {letter: self.extent(max(math.prod(shape) // 16, 1)) for letter in "ij"}
        self.afford(*[max(n, 1) for n in extents.values()], 10)
        for _ in range(self.choice([0, 1, 1, 1, 2, 2, 3])):
            terms.append("".join(self.random.sample(list(extents), self.between(1, min(3, len(extents))))))
            operands.append(
                self.shaped(
                    [1 if self.chance(0.05) else extents[letter] for letter in terms[-1]], packable=True
                )
            )
        used = sorted(set("".join(terms)))
        output = "".join(self.random.sample(used, self.between(0, len(used))))
        subscripts = ",".join(terms) + ("" if self.chance(0.15) else f"->{output}")
        if term and self.chance(0.2):
            subscripts = subscripts.replace(term[0], "...")
        return f"einsum('{subscripts}', {', '.join(operands)})"

    def layer(self):
        x, shape = self.operand(1, floats=True)
        kind = self.choice(["softmax", "log_softmax", "layer_norm", "attention", "activation", "rms"])
        if kind == "layer_norm":
            return f"layer_norm({x}, {self.shaped(shape[-1:])}, {self.shaped(shape[-1:])})"
        if kind == "attention":
            keys = self.extent(max(math.prod(shape[:-1]), math.prod(shape[:-2]) * shape[-1], 1))
            self.afford(*shape, keys)
            k, v = (self.shaped([*shape[:-2], keys, n]) for n in (shape[-1], self.choice([shape[-1], 3])))
            return f"attention({x}, {k}, {v})"
        if kind == "rms":
            return f"{x} / sqrt(mean({x} * {x}, axis={self.axis(shape)}, keepdims=True) + 0.5)"
        if kind == "activation":
            return f"{self.choice(['sigmoid', 'silu', 'gelu'])}({x})"
        return f"{kind}({x}, axis={self.choice([-1, self.axis(shape)])})"

    def image(self):
        x, shape = self.operand(floats=True)
        if len(shape) != 4 or not all(shape):
            side = round(self.scale.cells**0.3)
            shape = (
                self.between(1, 2),
                self.choice([1, 2, 3, 4, 8, 16, 18]),
                self.between(1, side),
                self.between(1, side),
            )
            x = self.parameter(shape, self.real)
        size = (self.between(1, 3), self.choice([1, 2, 3, 3, 5]))
        geometry = (
            f"stride={self.choice([1, 1, 2, (1, 2)])}, padding={tuple(self.between(0, k // 2) for k in size)}"
        )
        dilation = f"dilation={self.choice([1, 1, 1, 2])}"
        if self.chance(0.3):
            return self.choice(
                [f"max_pool2d({x}, {size}, {geometry}, {dilation})", f"avg_pool2d({x}, {size}, {geometry})"]
            )
        groups = self.choice([1, 1, 1, shape[1], math.gcd(shape[1], 2)])
        outputs = groups * self.choice([1, 2] if groups > 2 else [1, 3, 8, 16, 17, 32])
        self.afford(*shape, *size, outputs // groups)
        w = self.shaped((outputs, shape[1] // groups, *size), packable=True)
        bias = self.shaped([outputs]) if self.chance(0.5) else None
        return f"conv2d({x}, {w}, {bias}, {geometry}, {dilation}, groups={groups})"

    def solve(self):
        n = self.choice([1, 2, 2, 3, 3, 4, 5, 6, 9, 11])
        batch, kind = (
            self.shape(self.choice([0, 1, 1, 2]), 8 * n * n),
            self.choice(["solve", "solve", "inv", "cholesky"]),
        )
        cells = self.rng.normal(size=(*batch, n, n))
        if kind == "cholesky":
            cells = cells @ cells.mT + np.eye(n)
        else:
            cells += 2 * n * np.eye(n)[self.rng.permutation(n)]
        a = self.parameter(cells.shape, value=cells.astype(judge.DTYPES[self.real]))
        sides = self.choice([(n,), (*batch, n, 1), (*batch, n, self.between(2, 10)), (n, 2)])
        return f"linalg.{kind}({a}{f', {self.shaped(sides)}' if kind == 'solve' else ''})"

    def expression(self):
        weights = {self.pointwise: 30, self.view: 16, self.fold: 14, self.product: 16, self.einsum: 5,
                   self.layer: 6, self.join: 4, self.gather: 4, self.image: 2, self.solve: 0.7,
                   self.permutation: 5}  # fmt: skip
        return self.weighted(weights)()

    # Statements

    def execute(self, text):
        exec(judge.compiled(text), self.values)

    def peek(self, expression):
        self.execute(f"peeked = {expression}")
        return self.values["peeked"]

    def define(self, expression=None):
        name = self.name("v")
        line = f"{name} = {expression or self.expression()}"
        self.execute(line)
        value = self.values[name]
        if (
            not judge.is_array(value)
            or value.size > self.scale.cells
            or value.ndim > 6
            or value.dtype not in judge.TYPE_NAMES
        ):
            raise Unsuitable
        if not value.size and self.chance(0.8):
            raise Unsuitable
        self.pool.append(name)
        return [line]

    def write(self):
        writable = [name for name in self.pool if self.values[name].flags.writeable]
        if writable and self.chance(0.7):
            target, lines = self.choice(writable), []
        else:
            target = self.parameter(self.operand()[1] if self.chance(0.6) else self.shape(), role="Mut")
            lines = self.define(target)
        array = self.values[target]
        scatters = array.ndim and self.chance(0.3)
        index = self.index(array.shape, scatters) if scatters or self.chance(0.6) else "..."
        shape = self.peek(f"{target}[{index}]").shape
        value = self.beside(shape)
        if shape == array.shape[::-1] and self.chance(0.2):
            value = f"{target}.T"
        if array.ndim and self.chance(0.12):
            index, value = self.choice([("1:", ":-1"), (":-1", "1:"), ("::-1", ":"), ("..., 1:", "..., :-1")])
            value = f"{target}[{value}]"
        exact = f"astype(asarray({value}), {judge.TYPE_NAMES[array.dtype]})"
        operator = self.choice(["=", "=", "+=", "+=", "-=", "*="])
        if scatters and array.dtype != bool and ":" not in index and self.chance(0.7):
            line = f"add.at({target}, ({index},), {exact})"
        elif operator == "=" or not (shape or judge.is_float(array)):  # NumPy casts one cell unsafely
            line = f"{target}[{index}] {operator} {value if judge.is_float(array) else exact}"
        else:
            line = f"{target}{'' if index == '...' else f'[{index}]'} {operator} {value}"
        self.execute(line)
        return [*lines, line]

    def loop(self):
        (start, shape), state = self.operand(), self.name("s")
        passes = min(
            self.choice([0, 1, 3, 5, 6, 8, 13, 40, 70]), 1 + 2 * self.scale.cells // max(math.prod(shape), 1)
        )
        count = self.parameter((), value=np.int64(passes)) if self.chance(0.3) else passes
        counter, parameters = self.name("t" if count == passes else "r"), len(self.parameters)
        passes = max(passes, 1) + (count != passes) * self.between(0, 2)
        header = self.weighted(
            {f"range({count})": 6, f"reversed(range({count}))": 2, f"range(1, {count}, 2)": 1}
        )
        lines = [f"{state} = {start}{self.choice(['', '.copy()', '.copy()'])}"]
        self.execute(f"{lines[0]}\n{counter} = 0")
        outside = len(self.pool)
        self.pool.append(state)
        self.counters.append((counter, passes))
        body = [line for _ in range(self.between(1, 3)) for line in self.statement()]
        last, dtype = self.pool[-1], judge.TYPE_NAMES[self.values[state].dtype]
        fitted = last if self.values[last].shape == shape else f"{state} + max({last}.reshape(-1)[:1])"
        body.append(self.choice([
            f"{state} = astype(tanh(1.0 * ({fitted})), {dtype})",
            f"{state} = astype(clip({fitted}, 0, 3), {dtype})",
            f"{state} = {fitted}",
            f"{state} += astype({last}, {dtype})",
        ]))  # fmt: skip
        self.execute(body[-1])
        never_written = count in (0, 1) and any(p.role == "Mut" for p in self.parameters[parameters:])
        if self.values[state].shape != shape or never_written:
            raise Unsuitable
        after = []
        if isinstance(count, int) and count > 1 and self.chance(0.25):
            log = self.name("v")
            lines.append(f"{log} = []")
            body.insert(self.choice([0, len(body)]), f"{log}.append({self.choice([state, f'{state} * 2'])})")
            after.append(f"{log} = stack({log}, {self.choice([0, 0, -1])})")
            self.values[log] = np.zeros((passes, *shape))
            if not self.counters[:-1]:
                self.pool.insert(outside, log)
                outside += 1
        elif self.chance(0.5):
            log = self.name("v")
            lines.append(f"{log} = zeros({spelled([passes, *shape])}, {dtype})")
            body.append(f"{log}[{counter}] = astype({state}, {dtype})")
            self.pool.insert(outside, log)
            outside += 1
        self.counters.pop()
        self.pool[outside + 1 :] = [last] if last != state and count != 0 and self.chance(0.1) else []
        return [*lines, f"for {counter} in {header}:", *[f"    {line}" for line in body], *after]

    def replay(self):
        self.values = judge.library() | {
            p.name: judge.as_argument(p.value, p.role == "Mut") for p in self.parameters
        }
        self.execute("\n".join(self.lines))

    def statement(self):
        return self.weighted({self.define: 20, self.write: 4, self.loop: 1.5 / 3 ** len(self.counters)})()

    def add_statement(self):
        lines, parameters, pool = len(self.lines), len(self.parameters), list(self.pool)
        try:
            self.lines += self.statement()
            if any(line.startswith(" ") for line in self.lines[lines:]):
                self.replay()
                if any(self.values[name].dtype not in judge.TYPE_NAMES for name in self.pool):
                    raise Unsuitable
        except (Unsuitable, KeyError, NameError, *REJECTIONS):
            del self.lines[lines:], self.parameters[parameters:]
            self.pool, self.counters = pool, []
            self.replay()

    def case(self, name):
        wanted = self.between(1, self.scale.statements)
        while len(self.lines) < wanted:
            self.add_statement()
        case = Case(
            name, (), tuple(self.lines), (), self.chance(0.15), self.between(0, 1) * self.between(1, 999)
        )
        text = "\n".join(self.lines) + " "
        unused = [v for v in self.pool if sum(text.count(v + after) for after in " .,)[\n") == 1]
        results = dict.fromkeys(
            [self.pool[-1], *unused[-2:], *([self.choice(self.pool)] if self.chance(0.25) else [])]
        )
        case = replace(case, results=tuple(results))
        return replace(case, parameters=tuple(p for p in self.parameters if case.mentions(p.name)))


def random_case(seed, scale):
    with np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.simplefilter("error", DeprecationWarning)
        return Writer(seed, SCALES[scale]).case(f"{scale}_{seed}")
