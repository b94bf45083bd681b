"""A short, seeded run of tests/hunt.py, and proof that it can find a fault and shrink it."""

from collections import Counter

import hunt
import numpy as np
import pytest
from differential import judge
from differential.case import Case, Parameter
from differential.generate import random_case
from differential.shrink import shrink
from differential.trial import Bench, Setup


def faults(kiln, seed, *setups):
    found = hunt.faults_of_plan(Bench(kiln, kiln.folder), seed, setups, Counter())
    return [f"# {fault}\n{case.text()}" for case, fault, _ in found]


@pytest.mark.parametrize("seed", range(1, 10))
def test_the_interpreter_agrees_with_numpy(kiln, seed):
    assert faults(kiln, seed) == []


SETUPS = {
    10: Setup("c", compiler="cc -O0", schedule=1),
    11: Setup("llvm", schedule=2),
    12: Setup("tcc"),
    13: Setup("tcc", way="run"),
    16: Setup("c", way="program", threads=7),
    17: Setup("llvm", threads=2),
    18: Setup("c", "x86-64-v4", "proof", schedule=3),
    19: Setup("llvm"),
    20: Setup("c", "aarch64", "proof"),
}


@pytest.mark.parametrize("seed", SETUPS)
def test_back_ends_agree_with_the_interpreter(kiln, seed):
    kiln.needs(SETUPS[seed].backend)
    assert faults(kiln, seed, SETUPS[seed]) == []


def test_a_miscompiled_kernel_is_found(kiln):
    """The compiler is told to call -0.0 the same as +0.0, behind the back of the check against that."""
    zero = Parameter("x", np.array([-0.0], np.float32))
    cases = [Case(f"k{i}", (zero,), (), (result,)) for i, result in enumerate(["-x", "x + 0", "x * 2"])]
    setup = Setup("c", "generic", "program", compiler="cc -O2 -fno-signed-zeros -U__NO_SIGNED_ZEROS__")
    assert [case.name for case, _ in Bench(kiln, kiln.folder).faults(cases, setup)] == ["k1"]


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
