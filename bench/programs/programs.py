"""The kernels of examples/plans, each with arguments that suit it and the answer that NumPy gives."""

import inspect
import runpy
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
LANGUAGE = runpy.run_path(str(ROOT / "python" / "kiln" / "language.py"))  # needs no compiled module

Arguments = dict[str, np.ndarray]


def covariance(x: np.ndarray) -> np.ndarray:
    return x @ x.mT / x.shape[-1] + np.eye(x.shape[-1])


def kalman(given: Arguments, _: np.random.Generator) -> None:
    given["f"] *= 0.5
    for name in "pqr":
        given[name] = covariance(given[name])


def riccati(given: Arguments, _: np.random.Generator) -> None:
    given["a"] *= 0.5
    for name in "qr":
        given[name] = covariance(given[name])


def lstm(given: Arguments, _: np.random.Generator) -> None:
    given["w_hidden"] *= 0.3
    given["n"][...] = 480


def mesh(given: Arguments, _: np.random.Generator) -> None:
    points, side = len(given["d"]), round(len(given["u"]) ** (1 / 3))
    grid = np.arange(side**3).reshape(side, side, side)
    elements = np.lib.stride_tricks.sliding_window_view(grid, (points,) * 3)
    given["nodes"][...] = elements[:: points - 1, :: points - 1, :: points - 1].reshape(given["nodes"].shape)


def blocks(given: Arguments, random: np.random.Generator) -> None:
    given["triples"][...] = random.integers(len(given["c"]), size=given["triples"].shape)
    given["n"][...] = 1000


def solves(given: Arguments, random: np.random.Generator) -> None:
    """Well conditioned, but only after pivoting."""
    size = given["a"].shape[-1]
    given["a"] += size * np.eye(size)[random.permuted(np.indices(given["b"].shape)[1], axis=1)]


def decoder(given: Arguments, _: np.random.Generator) -> None:
    for name in ("wq", "wk", "wv", "wo", "w_gate", "w_up", "w_down"):
        given[name] *= given[name].shape[1] ** -0.5
    given["position"][...] = given["keys"].shape[1] // 2


@dataclass(frozen=True)
class Program:
    plan_name: str
    kernel: str
    adjust: Callable[[Arguments, np.random.Generator], None]
    multiply_adds: int  # in its products and solves
    mutable: tuple[str, ...] = ()

    @property
    def plan(self) -> Path:
        return ROOT / "examples" / "plans" / f"{self.plan_name}.plan"

    def function(self) -> Any:
        scope = {name: LANGUAGE[name] for name in LANGUAGE["__all__"]}
        exec(compile(self.plan.read_bytes(), str(self.plan), "exec", dont_inherit=True), scope)
        return scope[self.kernel]

    def arguments(self) -> Arguments:
        random = np.random.default_rng(0)
        types = {name: p.annotation for name, p in inspect.signature(self.function()).parameters.items()}
        given = {name: np.array(random.uniform(-1, 1, t.shape), t.dtype) for name, t in types.items()}
        self.adjust(given, random)
        return given

    def expected(self, given: Arguments) -> list[np.ndarray]:
        """The results, then the Mut parameters, computed in double precision."""
        exact = {name: x.astype("f8" if x.dtype.kind == "f" else x.dtype) for name, x in given.items()}
        results = self.function()(**exact)
        results = () if results is None else results if isinstance(results, tuple) else (results,)
        return [*results, *(exact[name] for name in self.mutable)]


def agrees(actual: np.ndarray, expected: np.ndarray) -> bool:
    tolerance = 1e-5 if actual.dtype == np.float32 else 1e-11
    return bool(np.abs(actual - expected).max() <= tolerance * np.abs(expected).max())


KALMAN = 2 * 6**3 + 2 * 3 * 6**2 + 6**2 + 2 * 3**2 * 6 + 2 * 3 * 6
RICCATI = 2 * 12**3 + 3 * 4 * 12**2 + 2 * 4**2 * 12

PROGRAMS = [
    Program("kalman", "kalman_step", kalman, KALMAN, ("x", "p")),
    Program("kalman", "kalman_tracks", kalman, 1000 * KALMAN, ("x", "p")),
    Program("riccati", "riccati", riccati, 10 * RICCATI),
    Program("lstm", "lstm", lstm, 480 * 20 * 81, ("y", "h", "c")),
    Program("mesh", "laplacian", mesh, 512 * 6 * 8**4),
    Program("blocks", "block_products", blocks, 1000 * 23**3, ("c",)),
    Program("solves", "solves", solves, 10_000 * 85),
    Program("decoder", "decoder_layer", decoder, 288 * (4 * 288 + 3 * 768 + 2 * 256), ("keys", "values")),
]
