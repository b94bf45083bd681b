"""The whole programs of examples/plans, at their real sizes, against NumPy."""

import runpy
from pathlib import Path

import numpy as np
import pytest

programs = runpy.run_path(str(Path(__file__).parent.parent / "bench" / "programs" / "programs.py"))
PROGRAMS = {program.kernel: program for program in programs["PROGRAMS"]}


def run(kiln, program, given, outputs, *options):
    given = {name: x if x.ndim else x.item() for name, x in given.items()}
    return kiln.run(program.plan, program.kernel, *options, outputs=outputs, **given)


@pytest.mark.parametrize("name", PROGRAMS)
def test_matches_numpy_and_the_interpreter(kiln, name):
    program = PROGRAMS[name]
    given = program.arguments()
    expected = program.expected(given)
    compiled = run(kiln, program, given, len(expected), "--threads", "2")
    interpreted = run(kiln, program, given, len(expected), "--backend", "interp")
    for ours, reference, theirs in zip(compiled, interpreted, expected, strict=True):
        assert programs["agrees"](ours, theirs)
        assert ours.tobytes() == reference.tobytes()


def test_indices_past_the_count_are_not_checked(kiln):
    program = PROGRAMS["block_products"]
    given = program.arguments()
    given["n"][...] = 3
    given["triples"][3:] = 10**6
    (c,) = run(kiln, program, given, 1)
    np.testing.assert_allclose(c, program.expected(given)[0], atol=1e-12)
