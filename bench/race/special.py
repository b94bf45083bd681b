"""Plans with targets of their own: products in the textbook order, and a constant sparse operator."""

from pathlib import Path

import numpy as np

SEQUENTIAL = """@sequential
def {real}_{n}(a: {real}[{n}, {n}], b: {real}[{n}, {n}]) -> {real}[{n}, {n}]:
    return a @ b
"""

SPARSE = """def panel_{n}(b: f64[125, {n}]) -> f64[150, {n}]:
    return load("operator.npy") @ b
"""


def sparse_operator() -> np.ndarray:
    """Five cells in each row, from a few values, like an element's interpolation matrix."""
    random = np.random.default_rng(0)
    operator, values = np.zeros((150, 125)), random.uniform(-1, 1, 10)
    for row in operator:
        row[random.choice(125, 5, replace=False)] = random.choice(values, 5)
    return operator


def write(folder: Path) -> list[Path]:
    np.save(folder / "operator.npy", sparse_operator())
    plans = {
        "sequential": [
            SEQUENTIAL.format(real=t, n=n) for t, n in (("f32", 256), ("f32", 1024), ("f64", 768))
        ],
        "sparse": [SPARSE.format(n=n) for n in (960, 9600)],
    }
    for family, kernels in plans.items():
        (folder / f"{family}.plan").write_text("\n\n".join(kernels))
    return [folder / f"{family}.plan" for family in plans]
