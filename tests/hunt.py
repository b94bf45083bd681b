#!/usr/bin/env python3
"""Hunts for wrong results with random plans: `tests/hunt.py --seconds 600`.

Each plan holds many kernels. The interpreter must agree with NumPy on each, and one back end, target and compiler,
drawn afresh for each plan, must agree with the interpreter bit for bit. A fault is shrunk and printed as a plan.
"""

import argparse
import itertools
import platform
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from functools import partial
from pathlib import Path

from differential.generate import random_case
from differential.shrink import shrink
from differential.trial import Bench, Setup, kind_of

KERNELS_A_PLAN = {"small": 20, "medium": 10, "large": 4}
SCALE_BY_SEED = ["small"] * 6 + ["medium"] * 3 + ["large"]
SHRUNK_OF_A_KIND = 3


def draw_setup(seed, backends):
    draw = random.Random(seed).choice
    compilers = [name for name in ("gcc", "clang") if shutil.which(name)] or ["cc"]
    targets = ["native"] * 4 + ["generic"] + ["x86-64"] * (platform.machine() == "x86_64")
    compiler = f"{draw(compilers)} {draw(['-O0', '-O1', '-O2', '-O3 -ffp-contract=fast'])}"
    return Setup(draw(backends), draw(targets), draw(["1,2", "1,3", "1,7"]), compiler)


def faults_of_plan(bench, seed, setup):
    """Yields each case that fails, with its fault and the test that shows it. `setup` may be None."""
    scale, sound = SCALE_BY_SEED[seed % len(SCALE_BY_SEED)], []
    for case in (random_case(100 * seed + i, scale) for i in range(KERNELS_A_PLAN[scale])):
        fault = bench.attempt(bench.against_numpy, case)
        if fault is None:
            sound.append(case)
        elif fault != "declined":
            yield case, fault, partial(bench.attempt, bench.against_numpy)
    if setup is None or not sound:
        return
    faults = bench.check(sound, setup)
    yield from ((case, fault, partial(bench.check_one, setup=setup)) for case, fault in faults)

    def on_own_inputs(case):
        return bench.attempt(bench.against_interpreter, case, setup)

    for case in [] if faults else [case for case in sound if case.has_special_values()][:3]:
        if fault := on_own_inputs(case):
            yield case, fault, on_own_inputs


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kiln", type=Path, default=Path(__file__).parent.parent / "build" / "kiln")
    parser.add_argument("--seed", type=int, default=0, help="of the first plan; the rest count up")
    parser.add_argument("--seconds", type=float, default=60, help="0 runs one plan")
    parser.add_argument("--backends", help="with commas; 'interp' compares with NumPy alone (default: all)")
    options = parser.parse_args()
    version = subprocess.run([options.kiln, "--version"], capture_output=True, text=True, check=True).stdout
    backends = options.backends.split(",") if options.backends else version.partition("back ends:")[2].split()
    end, kernels, kinds = time.monotonic() + options.seconds, Counter(), Counter()
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(options.kiln.resolve(), folder)
        for seed in itertools.count(options.seed):
            setup = draw_setup(seed, backends)
            kernels[setup.backend] += KERNELS_A_PLAN[SCALE_BY_SEED[seed % len(SCALE_BY_SEED)]]
            for case, fault, test in faults_of_plan(
                bench, seed, None if setup.backend == "interp" else setup
            ):
                kinds[kind_of(fault)] += 1
                if kinds[kind_of(fault)] <= SHRUNK_OF_A_KIND:
                    case, fault = shrink(case, fault, test)
                    print(f"# {fault}\n# --seed {seed}: {setup}\n{case.text()}", flush=True)
            if time.monotonic() > end:
                break
    print(
        f"seeds {options.seed} to {seed}: {kernels.total()} kernels {dict(kernels)}, {bench.declined} declined"
    )
    for kind, count in kinds.most_common():
        print(f"{count:6} {kind}")
    return bool(kinds)


if __name__ == "__main__":
    sys.exit(main())
