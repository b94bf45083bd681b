"""A short, seeded run of tests/hunt.py, and proof that it can find a fault and shrink it."""

import hunt
import numpy as np
import pytest
from differential import judge
from differential.generate import random_case
from differential.shrink import shrink
from differential.trial import Bench, Setup


def faults(kiln, seed, setup):
    return [
        f"# {fault}\n{case.text()}"
        for case, fault, _ in hunt.faults_of_plan(Bench(kiln, kiln.folder), seed, setup)
    ]


@pytest.mark.parametrize("seed", range(1, 9))
def test_the_interpreter_agrees_with_numpy(kiln, seed):
    assert faults(kiln, seed, None) == []


@pytest.mark.parametrize(
    ("seed", "backend"), [(10, "c"), (11, "llvm"), (12, "tcc"), (16, "c"), (17, "llvm"), (19, "llvm")]
)
def test_back_ends_agree_with_the_interpreter(kiln, seed, backend):
    kiln.needs(backend)
    assert faults(kiln, seed, Setup(backend)) == []


def test_the_judge_allows_rounding_and_no_more():
    x = np.random.default_rng(0).normal(size=(4, 100)).astype(np.float32)
    plan, right = "def k(x): return exp(sum(x, axis=1)), x * 3", np.exp(x[:, ::-1].sum(1))
    assert judge.disagreement([right, x * 3], plan, "k", {"x": x}) is None
    assert "output 0" in judge.disagreement([right * 1.001, x * 3], plan, "k", {"x": x})
    assert "output 1" in judge.disagreement([right, np.nextafter(x * 3, 9)], plan, "k", {"x": x})


def test_the_shrinker_keeps_only_the_fault():
    def has_a_product(case):
        return "a product" if " @ " in case.text() else None

    cases = (random_case(seed, "small") for seed in range(1000))
    case = next(c for c in cases if len(c.lines) > 5 and " @ " in c.lines[-1] and "for " not in c.text())
    small, _ = shrink(case, "a product", has_a_product)
    assert len(small.lines) == 1
    assert max(p.value.size for p in small.parameters) == 1
