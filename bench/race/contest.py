"""One kernel's contest: builds every contestant, checks it against NumPy in double precision, and times
them all in turn on the same arrays."""

import ctypes
import math
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import by_hand
import entrants
import native
import numpy as np
import oracle
from frameworks import FRAMEWORKS
from libraries import C_PEERS, Loops
from report import Result
from settings import Settings

Timer = Callable[[int], float]  # seconds a call, over that many calls

PEERS = [*C_PEERS, *FRAMEWORKS]
FRAMEWORK_FLOOR = 8e-6  # below this, a call from Python measures Python
TURN_SECONDS = 5e-3


def aligned(t: oracle.Type, offset: int) -> np.ndarray:
    size = math.prod(t.shape) * t.dtype.itemsize
    raw = np.zeros(size + 128, "u1")
    start = -raw.ctypes.data % 64 + offset
    return raw[start : start + size].view(t.dtype).reshape(t.shape, order="F" if t.column_major else "C")


def python_timer(call: Callable[[], Any]) -> Timer:
    def timer(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            call()
        return (time.perf_counter() - start) / calls

    return timer


def wait_for_idle_workers() -> None:
    """One library's threads spin for a while after its turn, and would take a core from the next."""
    for _ in range(100):
        before = time.process_time()
        time.sleep(0.005)
        if time.process_time() - before < 0.001:
            return


class Contest:
    def __init__(self, plan: Path, kernel: oracle.Kernel, settings: Settings) -> None:
        self.plan, self.kernel, self.settings = plan, kernel, settings
        types = kernel.parameters + kernel.results
        self.arrays = [aligned(t, settings.offset) for t in types]
        self.output = next(n for n, t in enumerate(types) if t.mutable or n >= len(kernel.parameters))
        self.pointers = (ctypes.c_void_p * len(types))(*(x.ctypes.data for x in self.arrays))
        self.random = np.random.default_rng(0)
        self.draw()
        flags = [*settings.compiler_flags, "-fopenmp", f"-DTHREADS={settings.threads}"]
        self.machine = native.build(
            Path(__file__).with_name("machine.c").read_text(), "gcc", flags, ["-fopenmp"]
        )
        self.machine.seconds_per_call.restype = ctypes.c_double
        self.timers: dict[str, Timer] = {}
        self.entrants: dict[str, ctypes.CDLL] = {}
        self.failed: list[str] = []

    def draw(self) -> None:
        self.inputs = [self.random.uniform(-0.9, 1, t.shape).astype(t.dtype) for t in self.kernel.parameters]
        exact = [x.astype("f8") for x in self.inputs]
        result = self.kernel.function(*exact)
        self.expected = result if self.kernel.results else exact[self.output]

    def agrees(self, result: Any, tolerance: float = 3e-4) -> bool:
        result, dtype = np.asarray(result), self.arrays[self.output].dtype
        if dtype.kind == "i":
            return bool(np.mean(result == self.expected) > 0.998)  # rounding may break a near tie either way
        allowed = (tolerance if dtype.itemsize == 4 else 1e-11) * np.abs(self.expected).max()
        return bool(np.abs(result - self.expected).max() <= allowed)

    def reset(self, results_too: bool = True) -> None:
        for array, value in zip(self.arrays, self.inputs, strict=False):
            array[...] = value
        for array in self.arrays[len(self.inputs) :] if results_too else []:
            array[...] = np.nan if array.dtype.kind == "f" else -1

    def is_right(self, library: ctypes.CDLL, tolerance: float = 3e-4) -> bool:
        status = library.setup(self.pointers) or library.run(self.pointers)
        return status == 0 and self.agrees(self.arrays[self.output], tolerance)

    def c_timer(self, function: Any, arguments: Any) -> Timer:
        return lambda calls: self.machine.seconds_per_call(function, arguments, ctypes.c_long(calls))

    def leave_out(self, name: str, reason: str) -> None:
        print(f"{self.plan.stem}/{self.kernel.name}: {name} left out: {reason}", file=sys.stderr)

    def check_entrant(self, name: str) -> None:
        if not self.is_right(self.entrants[name], 5e-5):
            self.leave_out(name, "WRONG RESULT")
            self.failed.append(name)

    def enter_kiln(self, name: str, extra: list[str]) -> None:
        with tempfile.TemporaryDirectory() as work:
            try:
                binding = entrants.ENTRANTS[name].bind(
                    self.plan, self.kernel, self.settings, extra, Path(work)
                )
                self.entrants[name] = entrants.build(binding, self.kernel, self.settings, Path(work))
            except NotImplementedError as error:
                return self.leave_out(name, str(error))
            except subprocess.CalledProcessError:
                self.failed.append(name)
                return self.leave_out(name, "IT DID NOT BUILD")
        self.reset()
        self.check_entrant(name)
        if name not in self.failed:
            self.timers[name] = self.c_timer(self.entrants[name].run, self.pointers)

    def enter_c_peer(self, name: str) -> None:
        library = C_PEERS[name]
        try:
            source = by_hand.write(self.plan, self.kernel.name, library).source
        except NotImplementedError:
            return
        peer = native.build(
            source, library.compiler, self.settings.compiler_flags + library.flags, library.link
        )
        self.reset()
        if self.is_right(peer):
            self.timers[name] = self.c_timer(peer.run, self.pointers)
        else:
            self.leave_out(name, "it declined, or its result is off")

    def enter_framework(self, name: str) -> None:
        self.reset()
        try:
            call = FRAMEWORKS[name](
                self.plan, self.kernel.name, self.arrays[: len(self.inputs)], self.settings
            )
            if not self.agrees(call()):
                raise ValueError("its result is off")
            self.timers[name] = python_timer(call)
        except Exception as error:  # a peer that cannot run a case sits it out, and says so
            self.leave_out(name, str(error).partition("\n")[0][:90])

    def turn(self, name: str, calls: int) -> float:
        if self.settings.threads > 1:
            wait_for_idle_workers()
        first = self.timers[name](1)  # warms the caches and wakes the workers
        return min(first, self.timers[name](calls))

    def fastest(self, rounds: int) -> dict[str, float]:
        """The best turn of each. After two rounds, peers that are far behind sit out."""
        best = {name: self.turn(name, 1) for name in self.timers}
        for done in range(rounds):
            leader = min(seconds for name, seconds in best.items() if name in PEERS)
            for name, seconds in best.items():
                if name not in PEERS or seconds < 20e-6 + 4 * leader or (done < 2 and seconds < 0.05):
                    best[name] = min(seconds, self.turn(name, max(1, int(TURN_SECONDS / seconds))))
        return best

    def run(self, kilns: list[str], peers: Collection[str], extra: list[str]) -> Result:
        for name in kilns:
            self.enter_kiln(name, extra)
        for name in filter(peers.__contains__, C_PEERS):
            self.enter_c_peer(name)
        quickest = min(seconds for name, seconds in self.fastest(1).items() if name in PEERS)
        if self.kernel.results and quickest > FRAMEWORK_FLOOR:
            for name in filter(peers.__contains__, FRAMEWORKS):
                self.enter_framework(name)

        source = aligned(oracle.Type(np.dtype("u1"), (sum(x.nbytes for x in self.inputs),)), 0)
        source[...] = 1
        output = self.arrays[self.output]
        moved = (ctypes.c_void_p * 4)(source.ctypes.data, source.nbytes, output.ctypes.data, output.nbytes)
        for probe in ("one_stream", "four_streams", "multiply_adds"):
            self.timers[probe] = self.c_timer(self.machine[probe], moved)
        times = self.fastest(self.settings.rounds)

        self.draw()  # once more, on new inputs and over the last result
        for name in times.keys() & self.entrants.keys():
            self.reset(results_too=False)
            self.check_entrant(name)
        products = by_hand.write(self.plan, self.kernel.name, Loops()).multiply_adds * self.arrays[0].itemsize
        probed = ctypes.c_long.in_dll(self.machine, "multiply_add_bytes").value
        return Result(
            family=self.plan.stem,
            name=self.kernel.name,
            kiln={name: times[name] for name in kilns if name in times and name not in self.failed},
            peers={name: times[name] for name in PEERS if name in times},
            peak=times["multiply_adds"] * products / probed,
            copy=min(times["one_stream"], times["four_streams"]),
            bytes=source.nbytes + output.nbytes,
            failed=self.failed,
        )
