"""Times the programs of examples/plans beside their peers, in turns on one core and on the same arrays.
Each contestant is first checked against NumPy."""

import argparse
import ctypes
import hashlib
import os
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import native
import numpy as np
from programs import PROGRAMS, Arguments, Program, agrees
from settings import BUILD, CLANG, ROOT, Settings

PEER_SOURCES = Path(__file__).with_name("peers")
TURN_SECONDS = 5e-3


@dataclass(frozen=True)
class Peer:
    """Built with each compiler and each of `variants`; its time is the best of them."""

    source: str
    variants: tuple[str, ...] = ("",)
    libraries: str = ""

    def build(self, settings: Settings) -> list[ctypes.CDLL]:
        flags = [*settings.compiler_flags, "-ffast-math", "-DNDEBUG", f"-I{PEER_SOURCES}"]
        flags += ["-I/usr/include/eigen3", f"-I{sys.prefix}/include"]
        link = [*native.libraries_in(Path(sys.prefix, "lib")), *self.libraries.split(), "-lmvec", "-lstdc++"]
        headers = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(PEER_SOURCES.glob("*.h*"))))
        source = f"{(PEER_SOURCES / self.source).read_text()}/* {headers.hexdigest()} */"  # for the cache
        language = "c++" if self.source.endswith(".cpp") else "c"
        return [
            native.build(source, compiler, [*flags, *vectors, *variant.split()], link, language=language)
            for compiler, vectors in (("gcc", []), (CLANG, ["-fveclib=libmvec"]))
            for variant in self.variants
        ]


def products(source: str) -> dict[str, Peer]:
    return {
        "libxsmm": Peer(source, libraries="-lxsmm -lopenblas"),
        "MKL JIT": Peer(source, ("-DMKL_JIT",), "-lmkl_rt"),
    }


def with_either_solver(source: str, *variants: str) -> dict[str, Peer]:
    return {
        "Eigen, LU": Peer(source, variants),
        # Its 4 x 4 inverse flips signs with a mask of -0.0.
        "Eigen, inverse": Peer(source, tuple(f"{variant} -DINVERSE -fsigned-zeros" for variant in variants)),
    }


PEERS = {
    "kalman_step": with_either_solver("kalman.cpp", "-DTRACKS=1"),
    "kalman_tracks": with_either_solver("kalman.cpp", "-DTRACKS=1000"),
    "riccati": with_either_solver("riccati.cpp", "", "-DLAZY"),
    "lstm": {"Eigen": Peer("lstm.cpp", ("", "-DLAZY")), "plain C": Peer("lstm.c")},
    "laplacian": products("mesh.c"),
    "block_products": products("blocks.c"),
    "solves": {"Eigen": Peer("solves.cpp"), "LAPACK": Peer("solves.c", libraries="-lmkl_rt")},
    "decoder_layer": {
        "MKL": Peer("decoder.c", libraries="-lmkl_rt"),
        "plain C": Peer("decoder.c", ("-DLOOPS",)),
    },
}


def build_kiln(program: Program, given: Arguments, results: int, backend: str, work: Path) -> ctypes.CDLL:
    """With its scratch and packed weights made beforehand, and its indices checked as always."""
    name, output = program.kernel, work / "kernel.o"
    command = [BUILD / "kiln", "gen", program.plan, "--only", name, "--backend", backend, "-o", output]
    subprocess.run([*map(str, command), "--target", "native", "--unchecked"], check=True)
    header = output.with_suffix(".h").read_text()
    arguments, packing = [], ""
    for n, (parameter, value) in enumerate(given.items()):
        if f"{name}_pack_{parameter}(" in header:
            packing += f"packed[{n}] = aligned({name}_{parameter}_packed_bytes);"
            packing += f"{name}_pack_{parameter}(args[{n}], packed[{n}]);"
            arguments.append(f"packed[{n}]")
        else:
            arguments.append(f"args[{n}]" if value.ndim else f"*(int *)args[{n}]")
    arguments += [f"args[{len(given) + n}]" for n in range(results)]
    source = f"""
        #include <stdlib.h>
        {header}
        static void *packed[{len(given)}];
        static kiln_context context = {{NULL, 1}};
        static void *aligned(size_t bytes) {{ return aligned_alloc(64, bytes / 64 * 64 + 64); }}
        void setup(void **args) {{ {packing} context.scratch = aligned({name}_scratch_bytes(1)); }}
        void run(void **args) {{ {name}_with(&context, {", ".join(arguments)}); }}"""
    return native.build(source, "gcc", ["-O2"], [str(output)], work)


def aligned_like(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    size = int(np.prod(shape)) * dtype.itemsize
    raw = np.zeros(size + 64, "u1")
    return raw[-raw.ctypes.data % 64 :][:size].view(dtype).reshape(shape)


def race(program: Program, settings: Settings, backend: str) -> dict[str, float]:
    """Seconds a call, in each contestant's best turn; and the "limit", which is the longer of what the
    multiply-adds take at the peak rate and what it takes to read the arguments once."""
    given = program.arguments()
    expected = program.expected(given)
    real = next(iter(given.values())).dtype
    arrays = {name: aligned_like(x.shape, x.dtype) for name, x in given.items()}
    results = [aligned_like(x.shape, real) for x in expected[: len(expected) - len(program.mutable)]]
    addresses = [x.ctypes.data for x in (*arrays.values(), *results)]
    pointers = (ctypes.c_void_p * len(addresses))(*addresses)

    with tempfile.TemporaryDirectory() as work:
        contestants = [("kiln", build_kiln(program, given, len(results), backend, Path(work)))]
    contestants += [
        (name, one) for name, peer in PEERS[program.kernel].items() for one in peer.build(settings)
    ]
    for name, library in contestants:
        for parameter, value in given.items():
            arrays[parameter][...] = value
        for result in results:
            result[...] = np.nan
        if hasattr(library, "setup"):
            library.setup(pointers)
        library.run(pointers)
        if not all(map(agrees, [*results, *map(arrays.__getitem__, program.mutable)], expected)):
            sys.exit(f"{program.kernel}: {name} gives a wrong result")

    machine = native.build((ROOT / "bench/race/machine.c").read_text(), "gcc", settings.compiler_flags)
    machine.seconds_per_call.restype = ctypes.c_double
    stream = aligned_like((sum(x.nbytes for x in (*arrays.values(), *results)),), np.dtype("u1"))
    stream[...] = 1
    streamed = (ctypes.c_void_p * 4)(stream.ctypes.data, stream.nbytes, stream.ctypes.data, 0)
    turns = [(name, library.run, pointers) for name, library in contestants]
    turns += [("read", machine[probe], streamed) for probe in ("one_stream", "four_streams")]
    turns += [("peak", machine.multiply_adds, streamed)]
    best: dict[str, float] = {}
    for _ in range(settings.rounds):
        for name, run, args in turns:
            warm = machine.seconds_per_call(run, args, ctypes.c_long(2))
            seconds = machine.seconds_per_call(run, args, ctypes.c_long(1 + int(TURN_SECONDS / warm)))
            best[name] = min(seconds, best.get(name, seconds))
    probes = program.multiply_adds * real.itemsize / ctypes.c_long.in_dll(machine, "multiply_add_bytes").value
    best["limit"] = max(best.pop("peak") * probes, best.pop("read"))
    return best


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/programs/run", description=__doc__)
    parser.add_argument("--only", default="", metavar="REGEX", help="only the kernels that match")
    parser.add_argument("--backend", choices=["c", "llvm"], default="c")
    parser.add_argument("--rounds", type=int, default=40)
    options = parser.parse_args()
    settings = Settings(rounds=options.rounds)
    settings.apply()
    os.environ["MKL_THREADING_LAYER"] = "sequential"
    print("| kernel | kiln µs | peers µs | speed-up | of the limit |\n|---|---|---|---|---|")
    for program in PROGRAMS:
        if not re.search(options.only, program.kernel):
            continue
        times = race(program, settings, options.backend)
        ours, limit = times.pop("kiln"), times.pop("limit")
        peers = "; ".join(f"{name} {seconds * 1e6:.4g}" for name, seconds in times.items())
        figures = f"{min(times.values()) / ours:.2f} | {limit / ours:.0%}"
        print(f"| {program.kernel} | {ours * 1e6:.4g} | {peers} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
