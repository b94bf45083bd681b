"""Checks the networks of examples/networks against PyTorch, and times them beside ONNX Runtime, PyTorch and
torch.compile. The contestants take turns, and each one's best call counts."""

import argparse
import ctypes
import json
import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import models
import native
import onnxruntime
import torch
import torch._inductor.config
from settings import BUILD, CACHE, ROOT, Settings
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode
from weights import fetch

KERNELS = {"resnet18": "classify", "vit": "classify", "minilm": "embed", "yolov5n": "detect", "sgd": "step"}
TOLERANCE = 1e-4

Call = Callable[[], Any]

SHIM = """
#include <stdlib.h>
#include "network.h"
size_t scratch_bytes(int threads) { return KERNEL_scratch_bytes(threads); }
kiln_context *new_context(int threads)
{
    kiln_context *context = malloc(sizeof *context);
    *context = (kiln_context){malloc(scratch_bytes(threads)), threads, kiln_openmp_parallel_for};
    return context;
}
"""


@dataclass
class Generated:
    library: ctypes.CDLL
    kernel: str
    seconds: float  # of processor time
    peak_bytes: int

    def bind(self, threads: int, *tensors: torch.Tensor) -> Call:
        """The last tensor takes the result."""
        function = getattr(self.library, f"{self.kernel}_with")
        arguments = [
            ctypes.c_float(t.item()) if t.ndim == 0 else ctypes.c_void_p(t.data_ptr()) for t in tensors[:-1]
        ]
        context = ctypes.c_void_p(self.library.new_context(threads))

        def call() -> torch.Tensor:
            if status := function(context, *arguments, ctypes.c_void_p(tensors[-1].data_ptr())):
                sys.exit(f"{self.kernel} returned {status}")
            return tensors[-1]

        return call


def generate(name: str, weights: Path, backend: str, folder: Path) -> Generated:
    command = [str(BUILD / "kiln"), "gen", str(ROOT / f"examples/networks/{name}.plan")]
    command += ["--target", "native", "--backend", backend, "-o", str(folder / "network.o")]
    if name != "sgd":
        command += ["-D", f"WEIGHTS={json.dumps(str(weights))}"]
    subprocess.run(["time", "-f", "%U %S %M", "-o", folder / "cost", *command], check=True)
    user, system, kibibytes = (folder / "cost").read_text().split()
    (folder / "shim.c").write_text(SHIM.replace("KERNEL", KERNELS[name]))
    link = ["cc", "-O2", "-fopenmp", "-fPIC", "-shared", "shim.c", "network.o", "-lm", "-o", f"{name}.so"]
    subprocess.run(link, cwd=folder, check=True)
    library = ctypes.CDLL(str(folder / f"{name}.so"))
    library.new_context.restype, library.scratch_bytes.restype = ctypes.c_void_p, ctypes.c_size_t
    return Generated(library, KERNELS[name], float(user) + float(system), int(kibibytes) << 10)


def first_result(results: Any) -> torch.Tensor:
    return torch.as_tensor(results[0] if isinstance(results, tuple | list) else results)


def training_error(generated: Generated, threads: int, inputs: tuple[torch.Tensor, ...]) -> float:
    """The worst difference from autograd's loss over 100 steps."""
    batches, rate, start = models.digits(100), inputs[2], list(inputs[3:])
    with torch.enable_grad():
        wanted = models.autograd_losses(batches, rate.item(), start)
    weights = [w.clone() for w in start]
    got = [generated.bind(threads, *batch, rate, *weights, torch.empty(()))().item() for batch in batches]
    return max(abs(a - b) for a, b in zip(got, wanted, strict=True))


def onnx_peer(model: Any, inputs: tuple[torch.Tensor, ...], threads: int, folder: Path) -> Call:
    path = folder / "network.onnx"
    if not path.exists():
        torch.onnx.export(model, inputs, path, dynamo=False, opset_version=20)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(path, options)
    feed = {given.name: tensor.numpy() for given, tensor in zip(session.get_inputs(), inputs, strict=True)}
    return lambda: session.run(None, feed)


def torch_peer(model: Any, inputs: tuple[torch.Tensor, ...], *_: Any) -> Call:
    return lambda: model(*inputs)


def compiled_peer(model: Any, inputs: tuple[torch.Tensor, ...], *_: Any) -> Call:
    torch.compiler.reset()
    torch._inductor.config.freezing = True
    return torch_peer(torch.compile(model), inputs)


PEERS: dict[str, Callable[..., Call]] = {
    "onnxruntime": onnx_peer,
    "torch": torch_peer,
    "torch.compile": compiled_peer,
}


def peak_probe(model: Any, inputs: tuple[torch.Tensor, ...], threads: int) -> tuple[Call, float]:
    """A call that keeps one core's multipliers full, and how many of them the network's products equal."""
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        model(*inputs)
    machine = native.build((ROOT / "bench/race/machine.c").read_text(), "gcc", Settings().compiler_flags)
    probed = ctypes.c_long.in_dll(machine, "multiply_add_bytes").value // 4
    return lambda: machine.multiply_adds(None), counter.get_total_flops() / 2 / probed / threads


def best_times(calls: dict[str, Call], rounds: int) -> dict[str, float]:
    best = dict.fromkeys(calls, math.inf)
    for _ in range(rounds):
        for name, call in calls.items():
            time.sleep(0.25)  # until the last contestant's threads stop spinning
            end, count = time.perf_counter() + 0.3, 0
            while (start := time.perf_counter()) < end or count < 2:
                call()
                best[name] = min(best[name], time.perf_counter() - start)
                count += 1
    return best


def race(name: str, options: argparse.Namespace, folder: Path) -> None:
    weights = Path() if name == "sgd" else fetch(name, options.weights.resolve())
    model, inputs = models.build(name, weights)
    wanted = first_result(model(*inputs))
    generated = generate(name, weights, options.backend, folder)
    for threads in options.threads:
        torch.set_num_threads(threads)
        own = [tensor.clone() for tensor in inputs]
        calls = {"kiln": generated.bind(threads, *own, torch.empty(wanted.shape))}
        calls |= {peer: PEERS[peer](model, inputs, threads, folder) for peer in options.peers}
        errors = {
            who: float((first_result(call()) - wanted).abs().max() / wanted.abs().max())
            for who, call in calls.items()
        }
        if name == "sgd":
            errors["kiln"] = training_error(generated, threads, inputs)
        if not all(error <= TOLERANCE for error in errors.values()):
            sys.exit(f"{name} differs from PyTorch: {errors}")
        calls["peak"], probes = peak_probe(model, inputs, threads)
        times = best_times(calls, options.rounds)
        of_peak = times.pop("peak") * probes / times["kiln"]
        speed_up = min((times[peer] for peer in options.peers), default=math.nan) / times["kiln"]
        cells = [name, str(threads), *(f"{1e3 * seconds:.4g}" for seconds in times.values())]
        cells += [f"{speed_up:.2f}", f"{of_peak:.0%}", f"{errors['kiln']:.0e}"]
        cells += [f"{generated.library.scratch_bytes(threads) / 2**20:.2f}"]
        cells += [f"{generated.seconds:.1f} s, {generated.peak_bytes / 2**20:.0f} MiB"]
        print("|", " | ".join(cells), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=KERNELS, default=list(KERNELS))
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--backend", choices=["c", "llvm"], default="c")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--weights", type=Path, default=ROOT / "build/weights", help="where they are kept")
    options = parser.parse_args()
    os.environ |= {"CXX": "g++", "TORCHINDUCTOR_CACHE_DIR": str(CACHE / "torch")}
    columns = ["network", "threads", *(f"{who} ms" for who in ["kiln", *options.peers])]
    columns += ["speed-up", "of peak", "error", "scratch MiB", "plan to object"]
    print("|", " | ".join(columns), "|\n" + "|---" * len(columns) + "|")
    for name in options.only:
        with tempfile.TemporaryDirectory() as folder, torch.no_grad():
            race(name, options, Path(folder))


if __name__ == "__main__":
    main()
