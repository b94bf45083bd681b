"""Measures libkiln: how long it takes to compile, its memory, and its kernels' speed.

Run it under `taskset -c N`. In an environment that has libxsmm and MKL, such as the race's, it also
times their JITs.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import geometric_mean

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
ENGINES = {"libtcc": "tcc", "ORC": "llvm"}
SHORTEST = 1e-6  # shorter kernels are shown, but are left out of the means


def measure_latency(build: Path, rounds: int) -> None:
    flags = [f"-I{ROOT}/gen/api", f"-I{ROOT}/runtime", f"-L{build}", f"-Wl,-rpath,{build}", "-lkiln"]
    peers = Path(sys.prefix)
    if all((peers / "include" / header).exists() for header in ("libxsmm.h", "mkl.h")):
        flags += ["-DWITH_PEERS", f"-I{peers}/include", f"-L{peers}/lib", f"-Wl,-rpath,{peers}/lib"]
        flags += ["-lxsmm", "-lmkl_rt", "-lm"]
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / "latency"
        subprocess.run([os.environ.get("CC", "cc"), "-O2", HERE / "latency.c", *flags, "-o", program], check=True)
        subprocess.run([program, str(rounds)], check=True)


def seconds_by_kernel(build: Path, plan: Path, backend: str, repeats: int) -> dict[str, float]:
    best: dict[str, float] = {}
    for _ in range(repeats):
        command = [str(build / "kiln"), "bench", str(plan), "--json", "--backend", backend]
        for row in json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)["kernels"]:
            best[row["kernel"]] = min(row["seconds"], best.get(row["kernel"], row["seconds"]))
    return best


def measure_speed(build: Path, plan: Path, engines: list[str], repeats: int) -> None:
    ahead = seconds_by_kernel(build, plan, "c", repeats)
    times = [seconds_by_kernel(build, plan, ENGINES[engine], repeats) for engine in engines]
    print(f"\n{plan.stem:20} {'C, µs':>10}" + "".join(f"{engine:>8}" for engine in engines))
    for kernel, seconds in ahead.items():
        print(f"{kernel:20} {1e6 * seconds:10.3f}" + "".join(f"{seconds / jit[kernel]:8.2f}" for jit in times))
    counted = [[seconds / jit[kernel] for kernel, seconds in ahead.items() if seconds >= SHORTEST] for jit in times]
    if all(counted):
        print(f"{'mean, from 1 µs':31}" + "".join(f"{geometric_mean(ratios):8.2f}" for ratios in counted))
        print(f"{'worst, from 1 µs':31}" + "".join(f"{min(ratios):8.2f}" for ratios in counted), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["latency", "speed"])
    parser.add_argument("plans", nargs="*", type=Path, default=sorted((ROOT / "bench/workloads").glob("*.plan")))
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="an optimised build of kiln")
    parser.add_argument("--rounds", type=int, default=100_000, help="of compiling and releasing")
    parser.add_argument("--engines", nargs="+", choices=ENGINES, default=list(ENGINES))
    parser.add_argument("--repeats", type=int, default=3, help="of each timing; the best counts")
    arguments = parser.parse_args()
    if arguments.what == "latency":
        measure_latency(arguments.build.resolve(), arguments.rounds)
    else:
        for plan in arguments.plans:
            measure_speed(arguments.build.resolve(), plan, arguments.engines, arguments.repeats)


if __name__ == "__main__":
    main()
