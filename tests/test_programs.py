"""The whole programs of examples/plans, at their real sizes, against NumPy."""

import re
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


FILTERS = """
    N = 4096
    for width in (1, 3, 6, 8, 11):
        @export(f"filter_{width}")
        def two_poles(x: f32[N, width], y: Mut[f32[N, width]], n: u8, state: Mut[f32[2, width]], k: f32[3]):
            for t in range(n):
                v = k[0] * x[t] + state[0]
                state[0] = k[1] * v + state[1]
                state[1] = k[2] * v
                y[t] = v
"""


def test_small_state_stays_in_registers(kiln):
    plan = kiln.plan(FILTERS)
    kiln("check", plan, "--target", "native")
    for width in (1, 8):
        options = "--only", f"filter_{width}", "--target", "x86-64-v3", "--dump-after", "lower"
        before, loop = kiln("explain", plan, *options).stdout.rsplit("\n  for ", 1)
        assert re.search(r"load \w+ state", before)
        assert not re.search(r"load \w+ (state|\$t)", loop)


def test_a_long_loop_has_the_code_of_a_short_one(kiln):
    def instructions(horizon):
        options = "-D", f"HORIZON={horizon}", "--target", "x86-64-v3", "--dump-after", "place"
        return len(kiln("explain", PROGRAMS["riccati"].plan, *options).stdout.splitlines())

    assert instructions(4096) <= 1.1 * instructions(10)
