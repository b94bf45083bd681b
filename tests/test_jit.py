"""The libtcc engine's routines against the interpreter, and libkiln as a linker sees it."""

import math
import random
import re

import pytest

EXTENTS = [1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 13, 15, 16, 17, 23, 24, 31, 32, 33, 49, 65, 70]


def array(dtype, shape):
    return f"{dtype}[{', '.join(map(str, shape))}]"


def some_shape(draw, rank, most=20_000):
    while math.prod(shape := [draw.choice(EXTENTS * 3 + [130, 517, 2100]) for _ in range(rank)]) > most:
        pass
    return shape


def product(draw, t):
    m, k, n = some_shape(draw, 3, 200_000)
    if draw.random() < 0.25:  # an operand that fits in registers
        k, n = draw.randint(1, 9), draw.randint(1, 9)
    batch = draw.choice([[], [], [], [3], [19]]) if m * k * n < 5000 else []
    a, b = draw.choice(["a", "a.mT"]), draw.choice(["b", "b.mT"])
    left = array(t, batch + ([m, k] if a == "a" else [k, m]))
    right = array(t, batch + ([k, n] if b == "b" else [n, k]))
    right = draw.choice([right, right, f"Packed[{right}]"])
    c = array(t, [*batch, m, n])
    return draw.choice([
        f"(a: {left}, b: {right}): return {a} @ {b}",
        f"(a: {left}, b: {right}, c: Mut[{c}]): c += {a} @ {b}",
        f"(a: {left}, b: {right}, c: Mut[ColMajor[{c}]]): c -= {a} @ {b}",
        f"(a: {left}, b: {right}, bias: {t}[{n}]): return relu({a} @ {b} + bias)",
    ])  # fmt: skip


def permutation(draw, t):
    shape = some_shape(draw, draw.choice([2, 2, 3, 4]))
    axes = tuple(draw.sample(range(len(shape)), len(shape)))
    if draw.random() < 0.2:  # a batch of tiny matrices
        shape, axes = [shape[0], draw.randint(2, 5), draw.randint(2, 5)], (0, 2, 1)
    return f"(x: {array(draw.choice([t, t, t, 'i32', 'u8']), shape)}): return permute_dims(x, {axes})"


def fold(draw, t):
    shape = some_shape(draw, draw.choice([1, 2, 2, 3, 5]))
    name = draw.choice(["sum", "sum", "sum", "prod", "max", "min", "argmax", "argmin"])
    axes = tuple(draw.sample(range(len(shape)), draw.randint(1, len(shape))))
    term = draw.choice(["x", "x", "x * x", "x[..., ::-1]"])
    dtype = draw.choice([t, t, t, t, t, "i32", "i64", "u8", "bool"])
    return f"(x: {array(dtype, shape)}): return {name}({term}, axis={axes[0] if 'arg' in name else axes})"


def chain(draw, t):
    m, n = some_shape(draw, 2)
    body = draw.choice([
        "return softmax(x * row, axis=-1)",
        "return log_softmax(x, axis=0) + column",
        "return layer_norm(x + y.T, row, row)",
        "return where(x > column, exp(x), 2 * y.T), x < row",
        "return gelu(x) * x + tanh(row) * column",
        "return astype(x * 100, i32) + 1, sqrt(abs(x)) / (x + 3)",
        "i = astype(x * 50, i32); return 3 * i - 1, where(i > 2, i, 0), (5 == i) & True, astype(i, u8) + 7",
        "t = x * x; return t, (t + x) * t",
        "z[...] = z * 2 + x",
        "old = z.copy(); z[...] = sigmoid(z); return old",
        "add.at(z, rows, x[rows] * row)",
    ])  # fmt: skip
    types = {"x": f"{t}[{m}, {n}]", "y": f"{t}[{n}, {m}]", "z": f"Mut[{t}[{m}, {n}]]"}
    types |= {"row": f"{t}[{n}]", "column": f"{t}[{m}, 1]", "rows": "i32[5]"}
    parameters = [f"{name}: {types[name]}" for name in types if name in re.findall("[a-z]+", body)]
    return f"({', '.join(parameters)}): {body}"


def random_plan(family, seed, count):
    draw = random.Random(seed)
    return "".join(
        draw.choice(["@sequential\n"] + [""] * 5) + f"def k{n}{family(draw, draw.choice(['f32', 'f64']))}\n"
        for n in range(count)
    )


@pytest.mark.parametrize("family", [product, permutation, fold, chain])
def test_routines_give_the_interpreters_bits(kiln, family):
    kiln.needs("tcc")
    kiln("check", kiln.plan(random_plan(family, 1, 100)), "--backend", "tcc")
    # An odd seed shares even small nests among threads.
    kiln("check", kiln.plan(random_plan(family, 3, 40)), "--backend", "tcc", "--random-schedule", "1")


@pytest.mark.parametrize("target", ["x86-64-v4", "aarch64", "generic"])
def test_calls_of_other_processors_routines_are_proved(kiln, target):
    for family in (product, permutation, fold, chain):
        plan = kiln.plan(random_plan(family, 2, 60))
        listing = kiln(
            "explain", plan, "--backend", "tcc", "--target", target, "--dump-after", "place"
        ).stdout
        assert listing.count("call ") > 40


@pytest.mark.packaging
@pytest.mark.parametrize("library", ["libkiln.so", "libkiln.a"])
def test_only_the_headers_names_are_exported(kiln, sh, library):
    declared = set(
        re.findall(r"^KILN_API .*?(kiln_\w+)\(", (kiln.root / "gen/api/kiln.h").read_text(), re.MULTILINE)
    )
    dynamic = ["--dynamic"] if library.endswith(".so") else []
    listing = sh(
        "nm", "--extern-only", "--defined-only", "--just-symbols", *dynamic, kiln.build / library
    ).stdout
    assert "kiln_compile" in declared
    assert set(listing.split()) == declared


@pytest.mark.packaging
def test_block_products_example_links_statically_and_needs_no_tools(kiln, sh):
    kiln.needs("tcc")
    program, example = kiln.folder / "blocks", kiln.root / "examples/blocks"
    includes = [f"-I{kiln.root / folder}" for folder in ("gen/api", "runtime")]
    sh("cc", "-O1", *includes, example / "blocks.c", kiln.build / "libkiln.a", "-lm", "-o", program)
    nothing = {"PATH": "", "TMPDIR": "/nonexistent"}
    assert "27 kernels" in sh(program, input="5 13 5 23 13 5\n", env=nothing).stdout
    assert "block sizes" in sh(program, input="5 x\n", status=1).stderr
