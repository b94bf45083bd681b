"""Times whole calls from Python: kiln.jit beside NumPy, Numba and JAX, on one thread.

pip install . numba jax scipy && python bench/python_calls.py
"""

import os

os.environ |= {"OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1", "JAX_ENABLE_X64": "1"}

import timeit
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import kiln
import numba
import numpy as np

Array = Any


def add(a: Array, b: Array) -> Array:
    return a + b


def predict(f: Array, p: Array, q: Array) -> Array:
    return f @ p @ f.T + q


def two_layers(x: Array, w1: Array, b1: Array, w2: Array) -> Array:
    hidden = x @ w1 + b1
    return (hidden * (hidden > 0)) @ w2


def standardise(x: Array) -> Array:
    centred = x - x.sum(axis=1).reshape(-1, 1) / x.shape[1]
    return centred / ((centred * centred).sum(axis=1).reshape(-1, 1) / x.shape[1]) ** 0.5


CASES: list[tuple[Callable[..., Array], str, list[tuple[int, ...]]]] = [
    (add, "float32", [(4,), (4,)]),
    (predict, "float64", [(6, 6)] * 3),
    (two_layers, "float32", [(32, 64), (64, 64), (64,), (64, 16)]),
    (standardise, "float64", [(256, 128)]),
]


def microseconds(call: Callable[[], object]) -> float:
    timer = timeit.Timer(call)
    calls = max(1, timer.autorange()[0] // 20)
    return 1e6 * min(timer.repeat(15, calls)) / calls


def finished(function: Callable[..., Array], *arguments: Array) -> Array:
    return function(*arguments).block_until_ready()


def main() -> None:
    print("| µs a call | kiln | NumPy | Numba | JAX |\n|---|---|---|---|---|")
    random = np.random.default_rng(0)
    for function, dtype, shapes in CASES:
        arguments = [random.standard_normal(shape).astype(dtype) for shape in shapes]
        calls = [partial(way, *arguments) for way in (kiln.jit(function), function, numba.njit(function))]
        calls.append(partial(finished, jax.jit(function), *map(jax.device_put, arguments)))
        for call in calls:
            np.testing.assert_allclose(call(), function(*arguments), rtol=1e-3, atol=1e-3)
        times = " | ".join(f"{microseconds(call):.3g}" for call in calls)
        print(f"| `{function.__name__}`, {dtype} {shapes[0]} | {times} |")


if __name__ == "__main__":
    main()
