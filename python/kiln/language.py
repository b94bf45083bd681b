"""The plan language's names, on NumPy, so that a plan also runs as plain Python. The results agree with
kiln's within rounding: the order of a sum is NumPy's here."""

import builtins
import math
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

Array = Any
Pair = int | tuple[int, int]
Widths = list[tuple[int, int]]  # of padding, before and after each of two axes
Flag = builtins.bool  # `bool` is a kiln type here

TYPE_NAMES: dict[np.dtype[Any], str] = {
    np.dtype(code): name
    for code, name in {"f4": "f32", "f8": "f64", "i4": "i32", "i8": "i64", "u1": "u8", "?": "bool"}.items()
}


def type_spelling(dtype: np.dtype[Any], shape: tuple[int, ...]) -> str:
    return TYPE_NAMES.get(dtype, str(dtype)) + (str(list(shape)) if shape else "")


@dataclass(frozen=True)
class Type:
    """`f32`, or `f32[2, 3]`. NumPy takes it as a dtype."""

    dtype: np.dtype[Any]
    shape: tuple[int, ...] = ()

    def __getitem__(self, shape: int | tuple[int, ...]) -> "Type":
        return Type(self.dtype, shape if isinstance(shape, tuple) else (shape,))

    def __call__(self, value: Any) -> Any:
        return self.dtype.type(value)

    def __repr__(self) -> str:
        return type_spelling(self.dtype, self.shape)


class Qualifier:
    """Says how a compiled kernel's argument lies in memory, which is nothing to NumPy."""

    def __getitem__(self, inner: Type | tuple[Type, Any]) -> Type:
        return inner[0] if isinstance(inner, tuple) else inner


f32, f64, i32, i64, u8, bool = map(Type, TYPE_NAMES)
Mut = Packed = ColMajor = Strided = Qualifier()


def export(name: Any) -> Any:
    if callable(name):  # a bare @export
        return name

    def define(function: Any) -> Any:
        function.__globals__[name] = function
        return function

    return define


def sequential(function: Any) -> Any:
    function.sequential = True  # for kiln.jit
    return function


def load(path: str) -> Any:
    """Relative to the file that calls it. A safetensors file needs the package of that name."""
    file = Path(sys._getframe(1).f_code.co_filename).parent / path
    if file.suffix != ".safetensors":
        return np.load(file)
    from safetensors.numpy import load_file

    return {name: x.astype(np.float32) if x.dtype == np.float16 else x for name, x in load_file(file).items()}


def _fold(name: str) -> Callable[..., Any]:
    def fold(x: Any, /, *arguments: Any, **keywords: Any) -> Any:
        on_array = isinstance(x, np.ndarray) or "axis" in keywords
        return getattr(np if on_array else builtins, name)(x, *arguments, **keywords)

    fold.__name__ = name
    return fold


sum, max, min = map(_fold, ("sum", "max", "min"))


def astype(x: Array, dtype: Any) -> Array:
    """To an integer it saturates, with NaN as 0."""
    x, dtype = np.asarray(x), np.dtype(dtype)
    if x.dtype.kind != "f" or dtype.kind not in "iu":
        return x.astype(dtype)
    limits = np.iinfo(dtype)
    low, high = x <= limits.min, x >= limits.max
    inside = np.where(low | high | np.isnan(x), 0, x).astype(dtype)
    return np.where(low, limits.min, np.where(high, limits.max, inside))


def sum_to(x: Array, shape: tuple[int, ...]) -> Array:
    padded = (1,) * (x.ndim - len(shape)) + tuple(shape)
    return np.sum(x, axis=tuple(i for i, n in enumerate(padded) if n != x.shape[i])).reshape(shape)


def erf(x: Array) -> Array:
    return np.vectorize(math.erf, otypes=[np.result_type(x, 0.0)])(x)


def relu(x: Array) -> Array:
    return np.maximum(x, 0)


def sigmoid(x: Array) -> Array:
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(-x))


def silu(x: Array) -> Array:
    return x * sigmoid(x)


def gelu(x: Array, approximate: str = "none") -> Array:
    if approximate == "tanh":
        return 0.5 * x * (1 + np.tanh((2 / math.pi) ** 0.5 * (x + 0.044715 * x**3)))
    return 0.5 * x * (1 + erf(x * 0.5**0.5))


def log_softmax(x: Array, axis: int = -1) -> Array:
    shifted = x - x.max(axis, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))


def softmax(x: Array, axis: int = -1) -> Array:
    weights = np.exp(x - x.max(axis, keepdims=True))
    return weights / weights.sum(axis, keepdims=True)


def layer_norm(x: Array, gain: Array, bias: Array, eps: float = 1e-5) -> Array:
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + eps) * gain + bias


def attention(q: Array, k: Array, v: Array) -> Array:
    return softmax(q @ k.mT / math.sqrt(q.shape[-1])) @ v


def _two(value: Any) -> list[int]:
    return [int(n) for n in np.broadcast_to(value, 2)]


def _windows(x: Array, size: Pair, stride: Pair, widths: Widths, dilation: Pair, filler: Any) -> Array:
    """[..., H, W] becomes [..., rows, columns, height, width]."""
    steps, gaps = _two(stride), _two(dilation)
    padded = np.pad(x, [(0, 0)] * (x.ndim - 2) + widths, constant_values=filler)
    spans = [(k - 1) * gap + 1 for k, gap in zip(_two(size), gaps, strict=True)]
    windows = sliding_window_view(padded, spans, axis=(-2, -1))
    return windows[..., :: steps[0], :: steps[1], :: gaps[0], :: gaps[1]]


def conv2d(
    x: Array,
    w: Array,
    bias: Array = None,
    stride: Pair = 1,
    padding: Pair | str = 0,
    dilation: Pair = 1,
    groups: int = 1,
) -> Array:
    if padding == "same":
        reaches = [(k - 1) * gap for k, gap in zip(w.shape[2:], _two(dilation), strict=True)]
        widths = [(reach // 2, reach - reach // 2) for reach in reaches]
    else:
        widths = [(p, p) for p in _two(0 if padding == "valid" else padding)]
    windows = np.split(_windows(x, w.shape[2:], stride, widths, dilation, 0), groups, axis=-5)
    parts = zip(windows, np.split(w, groups), strict=True)
    y = np.concatenate([np.einsum("...cyxij,ocij->...oyx", a, b, optimize=True) for a, b in parts], axis=-3)
    return y if bias is None else y + bias[:, None, None]


def _pool_widths(x: Array, ceil_mode: Flag, *size_stride_padding_dilation: Pair) -> Widths:
    """Rounding up adds a last window, if that starts inside the image or its first padding."""
    widths = []
    for n, k, step, p, gap in zip(x.shape[-2:], *map(_two, size_stride_padding_dilation), strict=True):
        last_start = n + 2 * p - (k - 1) * gap - 1
        extra = -last_start % step
        widths.append((p, p + extra if ceil_mode and last_start + extra < n + p else p))
    return widths


def max_pool2d(
    x: Array,
    kernel_size: Pair,
    stride: Pair | None = None,
    padding: Pair = 0,
    dilation: Pair = 1,
    ceil_mode: Flag = False,
) -> Array:
    stride = stride or kernel_size
    widths = _pool_widths(x, ceil_mode, kernel_size, stride, padding, dilation)
    return _windows(x, kernel_size, stride, widths, dilation, np.fmin.reduce(x, None)).max((-2, -1))


def avg_pool2d(
    x: Array,
    kernel_size: Pair,
    stride: Pair | None = None,
    padding: Pair = 0,
    ceil_mode: Flag = False,
    count_include_pad: Flag = True,
    divisor_override: int | None = None,
) -> Array:
    stride = stride or kernel_size
    widths = _pool_widths(x, ceil_mode, kernel_size, stride, padding, 1)
    totals = _windows(x, kernel_size, stride, widths, 1, 0).sum((-2, -1))
    counted = np.pad(
        np.ones(x.shape[-2:], x.dtype), [(p, p) for p, _ in widths], constant_values=count_include_pad
    )
    extras = [(0, after - before) for before, after in widths]
    return totals / (divisor_override or _windows(counted, kernel_size, stride, extras, 1, 0).sum((-2, -1)))


empty, empty_like = np.zeros, np.zeros_like

# fmt: off
_FROM_NUMPY = [
    "matmul", "dot", "outer", "tensordot", "einsum", "permute_dims", "transpose", "swapaxes", "reshape",
    "broadcast_to", "concat", "concatenate", "stack", "split", "pad", "prod", "mean", "var", "linalg",
    "argmax", "argmin", "sqrt", "exp", "log", "tanh", "maximum", "minimum", "clip", "where", "zeros",
    "ones", "full", "zeros_like", "ones_like", "full_like", "eye", "arange", "array", "pi", "inf", "nan",
    "sin", "cos", "take", "add", "ravel", "expand_dims", "squeeze", "copy", "tril", "triu", "std", "square",
    "asarray",
]
__all__ = [  # noqa: RUF022
    "f32", "f64", "i32", "i64", "u8", "bool", "Mut", "Packed", "ColMajor", "Strided", "export",
    "sequential", "load", "sum", "max", "min", "astype", "sum_to", "erf", "relu", "sigmoid", "silu", "gelu",
    "softmax", "log_softmax", "layer_norm", "attention", "conv2d", "max_pool2d", "avg_pool2d", "empty",
    "empty_like", "np",
]
# fmt: on
__all__ += _FROM_NUMPY
globals().update({name: getattr(np, name) for name in _FROM_NUMPY})
