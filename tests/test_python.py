"""The Python module, as built into build/python."""

import gc
import importlib
import re
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

pytestmark = pytest.mark.packaging

PLAN = '''
B = 2

def layer(x: f32[B, 5], w: Packed[f32[5, 4]], gain: f32):
    """One layer."""
    return gain * (x @ w)

def update(c: Mut[ColMajor[f64[2, 3]]], row: i32, flag: bool):
    c[row] += where(flag, 1.0, 2.0)

def several(x: Strided[f64[3], (2,)]) -> (f64, Strided[f64[3], (4,)]):
    return sum(x), -x

def spin(x: Mut[f64[4]], n: i64):
    for _ in range(n):
        x[...] = sqrt(x + 1)
'''
X, W = np.arange(15, dtype="f4").reshape(3, 5), np.arange(20, dtype="f4").reshape(5, 4)
SHIFT = 3


@pytest.fixture(scope="module")
def module(module_kiln):
    folder = module_kiln.build / "python"
    if not (folder / "kiln").is_dir():
        pytest.skip("kiln was built without KILN_PYTHON")
    sys.path.insert(0, str(folder))
    return importlib.import_module("kiln")


@pytest.fixture(scope="module", params=["orc", "tcc"])
def kernels(module, request):
    if request.param not in module.engines():
        pytest.skip(f"kiln was built without {request.param}")
    return module.compile(PLAN, B=3, engine=request.param)


class Foreign:
    """Offers nothing but DLPack."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def test_every_way_to_call(kernels):
    packed, out = kernels.layer.pack("w", W), np.empty((3, 4), "f4")
    for result in (
        kernels.layer(X, W, 2.0),
        kernels.layer(X, packed, 2.0),
        kernels.layer(X, packed, 2),
        kernels.layer(X, gain=2.0, w=packed),
        kernels.layer(X, W, np.float32(2)),
        kernels["layer"](gain=np.float32(2), w=Foreign(W), x=Foreign(X)),
    ):
        np.testing.assert_array_equal(result, 2 * X @ W, strict=True)
    assert kernels.layer(X, packed, 3.0, out=out) is out
    assert (out == 3 * X @ W).all()
    assert kernels.layer.__doc__ == "One layer."
    assert [kernel.__name__ for kernel in kernels] == ["layer", "update", "several", "spin"]


def test_layouts_and_several_results(kernels):
    c = np.zeros((2, 3), order="F")
    assert kernels.update(c, -1, True) is None
    kernels.update(Foreign(c), 0, False)
    assert c.tolist() == [[2, 2, 2], [1, 1, 1]]
    total, negated = kernels.several(np.arange(6.0)[::2])
    assert (total, negated.tolist(), negated.strides) == (6, [0, -2, -4], (32,))


def test_what_does_not_fit_is_named(module, kernels):
    c, frozen = np.zeros((2, 3), order="F"), np.zeros((2, 3), order="F")
    frozen.flags.writeable = False
    other = module.compile(PLAN).layer.pack("w", W)
    shared = X.copy()
    for call, kind, message in [
        (lambda: kernels.layer(X.astype("f8"), W, 1.0), TypeError, "x must be f32[3, 5], not f64[3, 5]"),
        (lambda: kernels.layer(X.astype(">f4"), W, 1.0), TypeError, "not >f4[3, 5]"),
        (lambda: kernels.layer(X, W.T, 1.0), ValueError, "w must be f32[5, 4], not f32[4, 5]"),
        (lambda: kernels.layer(X.tolist(), W, 1.0), TypeError, "not a list"),
        (lambda: kernels.layer(np.ma.array(X), W, 1.0), TypeError, "mask"),
        (lambda: kernels.layer(X, W), TypeError, "missing a required argument: 'gain'"),
        (lambda: kernels.layer(X, W, x=X), TypeError, "multiple values"),
        (lambda: kernels.layer(X, W, 10**400), OverflowError, "too large"),
        (lambda: kernels.layer(X, other, 1.0), TypeError, "packed for another kernel"),
        (
            lambda: kernels.layer(shared, W, 1.0, out=shared.ravel()[:12].reshape(3, 4)),
            ValueError,
            "overlaps",
        ),
        (lambda: kernels.update(np.zeros((2, 3)), 0, True), ValueError, "strides of (8, 16) bytes"),
        (lambda: kernels.update(frozen, 0, True), ValueError, "read-only"),
        (lambda: kernels.update(c, 2, True), IndexError, "out of range"),
        (lambda: kernels.update(c, 0.5, True), TypeError, "row must be i32"),
        (lambda: kernels.update(c, 2**32, True), OverflowError, "int32"),
        (lambda: module.compile("def f(x: f32[2]):\n  return y"), module.PlanError, "<plan>:2:10: error"),
        (lambda: module.compile(PLAN, C=1), module.PlanError, "C"),
    ]:
        with pytest.raises(kind) as caught:
            call()
        assert message in str(caught.value)


def test_a_kernel_keeps_its_module_and_drops_its_arguments(module):
    layer = module.compile(PLAN, B=3).layer
    gc.collect()
    counts = sys.getrefcount(X), sys.getrefcount(W)
    assert sys.getrefcount(layer(X, W, 1.0)) <= 2
    assert (sys.getrefcount(X), sys.getrefcount(W)) == counts


def test_a_long_kernel_releases_the_gil(kernels):
    """With switches all but off, this thread goes on before the kernel returns only if the kernel lets it."""
    x, returned = np.zeros(4), []
    kernels.spin(x, 0)
    thread = threading.Thread(target=lambda: returned.append(kernels.spin(x, 10**7)))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        thread.start()
        overtook = not returned
        thread.join()
    finally:
        sys.setswitchinterval(interval)
    assert overtook


def test_threads_do_not_share_scratch(module):
    (chain,) = module.compile("def chain(a: f32[200, 200]): return (a @ a).T @ a")
    inputs = [np.full((200, 200), i % 4, "f4") for i in range(32)]
    with ThreadPoolExecutor(4) as pool:
        assert [set(y.flat) for y in pool.map(chain, inputs)] == [{40000 * (i % 4) ** 3} for i in range(32)]


def test_a_path_may_load_beside_itself(module, kiln):
    np.save(kiln.folder / "table.npy", np.arange(2.0))
    plan = kiln.plan("def f(x: f64[2]): return x + load('table.npy')")
    assert module.compile(plan).f(np.ones(2)).tolist() == [1, 2]
    with pytest.raises(module.PlanError):
        module.compile(plan.read_text())


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "latin-1"])
def test_a_path_is_read_as_the_command_reads_it(module, kiln, encoding):
    plan = kiln.folder / "saved.plan"
    plan.write_bytes("# Größe\r\ndef f(x: f64): return x + 1\r\n".encode(encoding))
    assert module.compile(plan).f(2.0) == 3


def shifted(x):
    return np.maximum(x - SHIFT, 0)


def test_jit_follows_types_layouts_helpers_and_constants(module):
    scale, softmax = 2.0, module.softmax

    def plain(a: np.ndarray, b, alpha, axis=0):
        return np.sum(softmax(shifted(a) @ b.T * alpha) * scale, axis=axis) + module.relu(alpha)

    compiled = module.jit(plain)
    wide = X.astype("f8")
    for arguments in [
        (wide, wide, 0.01),
        (wide, wide, 0.02),
        (wide, wide, 0.02, 1),
        (X, X, np.float64(0.01)),
        (wide, wide, 0.03),
        (wide, wide, 0.03, 1),
        (wide, wide, 0.03, 0),
        (wide, wide, 0),
        (wide.T, wide.T, 0.01),
        (wide[:, ::2], wide[:2, 1:4], np.float64(0.03)),
        (X, X, np.float32(0.01)),
    ]:
        np.testing.assert_allclose(compiled(*arguments), plain(*arguments), rtol=1e-5, strict=True)


def test_jit_updates_in_place_and_keeps_f32(module):
    @module.jit
    def accumulate(c, a, alpha):
        c += alpha * a
        a = a * alpha
        a += 1
        return a

    c = np.zeros_like(X)
    for _ in range(2):
        np.testing.assert_array_equal(accumulate(c, X, 0.5), X / 2 + 1, strict=True)
    assert (c == X).all()
    with pytest.raises(TypeError, match="cannot use W"):

        @module.jit
        def uses_a_global_array(x):
            return x @ W

        uses_a_global_array(X)


def test_a_plan_runs_as_plain_python(module):
    plan = """from kiln import *
for n in (2,):
    @export(f"net_{n}")
    def net(x: f32[1, 4, 9, 8], w: f32[6, n, 3, 2]):
        y = gelu(conv2d(x, w, ones(6, f32), stride=(2, 1), padding=1, dilation=(1, 2), groups=2))
        z = concat([max_pool2d(y, 3, 2, 1), avg_pool2d(silu(y), 3, 2, 1)], axis=1)[0]
        z = layer_norm(attention(z, z, sigmoid(z)), 2.0, 1.0) * max(1, n)
        return log_softmax(sum_to(z, (3, 4)) / 50), astype(array([nan, 1e20, -2.5]) + 0 * max(x), i32)
"""
    scope = {}
    exec(plan, scope)
    random = np.random.default_rng(0)
    arguments = random.random((1, 4, 9, 8), "f4") - 0.5, random.random((6, 2, 3, 2), "f4")
    for found, expected in zip(
        module.compile(plan).net_2(*arguments), scope["net_2"](*arguments), strict=True
    ):
        np.testing.assert_allclose(found, expected, rtol=1e-3, strict=True)


@pytest.mark.parametrize(
    "expression",
    [
        "gelu(x, approximate='tanh')",
        "conv2d(x, x[:, :, :2, :3], padding='same', dilation=(1, 2))",
        "conv2d(x[0], x[:, :, :2, :3], padding='valid')",
        "max_pool2d(x - 9, 3, 2, 1, ceil_mode=True)",
        "max_pool2d(astype(x * 9, i32), 2, padding=1, dilation=2)",
        "avg_pool2d(x, 3, 2, 1, ceil_mode=True)",
        "avg_pool2d(x, (3, 2), 2, 1, True, count_include_pad=False)",
        "avg_pool2d(x, 2, divisor_override=3)",
        "max([x, np.square(x)], axis=0) + empty_like(x)",
    ],
)
def test_plain_python_takes_the_same_arguments(module, expression):
    plan, scope = f"from kiln import *\n@export\ndef f(x: f32[2, 2, 8, 7]): return {expression}", {}
    exec(plan, scope)
    x = np.random.default_rng(0).standard_normal((2, 2, 8, 7), "f4")
    np.testing.assert_allclose(module.compile(plan).f(x), scope["f"](x), atol=1e-5, strict=True)


def test_plain_python_has_every_operation_of_the_manual(module, kiln):
    section = (kiln.root / "docs/language.md").read_text().partition("## Operations")[2].partition("\n## ")[0]
    cells = [line.split(" | ", 1)[1] for line in section.splitlines() if " | " in line]
    names = {name for cell in cells for name in re.findall(r"`([a-z]\w+)[`(.]", cell)}
    assert len(names) > 60
    assert names - set(module.__all__) == {"abs", "dtype", "shape"}  # Python's own, and two arguments
