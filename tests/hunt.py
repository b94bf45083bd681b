#!/usr/bin/env python3
"""Hunts for wrong results with random plans: `tests/hunt.py --seconds 600`.

Each plan holds many kernels. The interpreter must agree with NumPy on each. Then libtcc, and one setup drawn
afresh for each plan (back end, target, compiler, threads, schedule), must agree with the interpreter bit for
bit. A fault is shrunk and printed as a plan.
"""

import argparse
import itertools
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

from differential.generate import random_case
from differential.shrink import shrink
from differential.trial import DECLINED, Bench, Setup, kind_of

TESTS = Path(__file__).resolve().parent
KERNELS_A_PLAN = {"small": 20, "medium": 10, "large": 4}
SCALE_BY_SEED = ["small"] * 6 + ["medium"] * 3 + ["large"]
SHRUNK_OF_A_KIND = 1

LEVELS = {"-O0": 6, "-O1": 1, "-O2": 1, "-O3 -ffp-contract=fast": 2}
ARM = {"target": "aarch64", "way": "program", "compiler": "aarch64-linux-gnu-gcc", "runner": "qemu-aarch64"}
AVX512 = {"target": "x86-64-v4", "way": "program", "runner": str(TESTS / "targets" / "with_avx512")}
# How often each is drawn, on an x86-64 machine.
SETUPS = {
    Setup("llvm"): 32,
    Setup("llvm", way="program", compiler="cc"): 24,
    Setup("llvm", "x86-64"): 8,
    Setup("llvm", "generic"): 4,
    Setup("llvm", **ARM): 8,
    Setup("c", compiler="gcc"): 8,
    Setup("c", compiler="clang"): 8,
    Setup("c", way="program", compiler="gcc"): 8,
    Setup("c", way="program", compiler="clang"): 8,
    Setup("c", "x86-64", compiler="clang"): 4,
    Setup("c", "x86-64", "program", compiler="gcc"): 4,
    Setup("c", "generic", "program", compiler="gcc"): 4,
    Setup("c", compiler="gcc", **AVX512): 5,
    Setup("c", compiler="clang", **AVX512): 5,
    Setup("llvm", compiler="cc", **AVX512): 5,
    Setup("c", **ARM): 4,
    Setup("c", "x86-64-v4", "proof", compiler="cc"): 12,
    Setup("c", "aarch64", "proof", compiler="cc"): 12,
}


def draw_setups(seed, backends):
    draw = random.Random(seed)
    usable = {
        setup: weight
        for setup, weight in SETUPS.items()
        if setup.backend in backends
        and all(map(shutil.which, [setup.compiler.split()[0], *setup.runner.split()]))
    }
    threads, schedule = draw.choice([2, 3, 7]), draw.choice([0, draw.randint(1, 10**6)])
    for setup in draw.choices(list(usable), list(usable.values())) if usable else []:
        level = draw.choices(list(LEVELS), list(LEVELS.values()))[0]
        yield replace(setup, threads=threads, schedule=schedule, compiler=f"{setup.compiler} {level}")
    if "tcc" in backends:
        yield Setup("tcc", way=draw.choice(["check", "check", "run"]), threads=threads, schedule=schedule)


def faults_of_plan(bench, seed, setups, counts):
    """Yields each case that fails, with its fault and the setup that shows it, which is None for NumPy."""
    scale, sound = SCALE_BY_SEED[seed % len(SCALE_BY_SEED)], []
    bench.interpreted.clear()
    for case in (random_case(100 * seed + i, scale) for i in range(KERNELS_A_PLAN[scale])):
        fault = bench.fault_of([case])
        declined = fault and DECLINED.search(fault)
        counts["declined" if declined else "kernels"] += 1
        if not fault:
            sound.append(case)
        elif not declined:
            yield case, fault, None
    for setup in setups:
        cases = [case for case in sound if setup.can_run(case)]
        counts[f"{setup.backend} on {setup.target}" if setup.way != "proof" else "only proved"] += len(cases)
        counts["scheduled at random"] += len(cases) if setup.schedule and setup.backend != "tcc" else 0
        yield from ((case, fault, setup) for case, fault in bench.faults(cases, setup))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kiln", type=Path, default=TESTS.parent / "build" / "kiln")
    parser.add_argument("--seed", type=int, default=0, help="of the first plan; the rest count up")
    parser.add_argument("--seconds", type=float, default=60, help="0 runs one plan")
    parser.add_argument("--backends", help="with commas; 'interp' compares with NumPy alone (default: all)")
    options = parser.parse_args()
    version = subprocess.run(
        [options.kiln.resolve(), "--version"], capture_output=True, text=True, check=True
    ).stdout
    backends = options.backends.split(",") if options.backends else version.partition("back ends:")[2].split()
    end, counts, kinds = time.monotonic() + options.seconds, Counter(), Counter()
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(options.kiln.resolve(), folder)
        for seed in itertools.count(options.seed):
            for case, fault, setup in faults_of_plan(bench, seed, draw_setups(seed, backends), counts):
                kinds[kind_of(fault)] += 1
                text = f"# {case.name}\n"
                if kinds[kind_of(fault)] <= SHRUNK_OF_A_KIND:
                    case, fault = shrink(case, fault, lambda case, setup=setup: bench.fault_of([case], setup))
                    text = case.text()
                print(f"# {fault}\n# --seed {seed}: {setup or 'NumPy'}\n{text}", flush=True)
            if time.monotonic() > end:
                break
    print(f"seeds {options.seed} to {seed}: {dict(sorted(counts.items()))}, {kinds.total()} faults")
    for kind, count in kinds.most_common():
        print(f"{count:6} {kind}")
    return bool(kinds)


if __name__ == "__main__":
    sys.exit(main())
