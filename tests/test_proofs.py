"""The verifier must be able to prove what the lowering emits."""

import pytest


@pytest.mark.parametrize("target", ["generic", "x86-64", "x86-64-v3", "x86-64-v4", "aarch64"])
def test_awkward_kernels_are_proved(kiln, target):
    kiln("explain", kiln.root / "tests/proofs.plan", "--target", target)
