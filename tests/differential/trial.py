"""Puts cases through kiln, and says what goes wrong."""

import io
import os
import re
import shlex
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from . import judge, program

# What kiln may refuse although NumPy runs it. The manual lists these.
DECLINED = re.compile(
    "NumPy's memory layout|loop of run-time length|may have no passes|NumPy would give f16|where: the integer"
)
PATIENCE_SECONDS = 400


@dataclass(frozen=True)
class Setup:
    """`way` is "check" for `kiln check`, "run" for `kiln run`, "program" for a C program that `runner` runs,
    or "proof" for the verifier alone."""

    backend: str = "c"
    target: str = "native"
    way: str = "check"
    threads: int = 3
    schedule: int = 0
    compiler: str = "cc -O1"
    runner: str = ""

    def options(self):
        schedule = ["--random-schedule", str(self.schedule)] if self.schedule else []
        return ["--backend", self.backend, "--target", self.target, *schedule]

    def can_run(self, case):
        """Bochs, which stands in for AVX-512, has little room and gets some instructions on bytes wrong."""
        if not self.runner.endswith("with_avx512"):
            return True
        return len(program.inputs([case])) <= 40_000 and not re.search(r"\b(u8|bool)\b", case.text())

    def __str__(self):
        compiler = f", CC='{self.compiler}'" if self.backend == "c" else ""
        return f"{self.way} {' '.join(self.options())} --threads {self.threads}{compiler}"


class Fault(Exception):
    pass


class Bench:
    """The kiln command and a folder to work in."""

    def __init__(self, kiln, folder):
        self.kiln, self.folder = Path(kiln), Path(folder)
        self.interpreted = {}

    def execute(self, *words, compiler="cc"):
        environment = os.environ | {"CC": compiler}
        try:
            done = subprocess.run(
                words, cwd=self.folder, env=environment, capture_output=True, timeout=PATIENCE_SECONDS
            )
        except subprocess.TimeoutExpired:
            raise Fault("it never ends") from None
        if done.returncode:
            errors = re.findall(".*(?:error|ERROR).*", done.stderr.decode(errors="replace"))
            raise Fault(errors[0] if errors else f"{Path(words[0]).name} ends with {done.returncode}")
        return done.stdout

    def command(self, verb, cases, *words, compiler="cc"):
        (self.folder / "case.plan").write_text("\n\n".join(case.text() for case in cases))
        self.execute(self.kiln, verb, "case.plan", *words, compiler=compiler)

    def outputs(self, case, *options):
        for name, value in case.inputs().items():
            np.save(self.folder / f"{name}.npy", value)
        files = [f"out{i}.npy" for i in range(len(case.results) + len(case.mutable()))]
        words = [f"{name}={name}.npy" for name in case.inputs()] + [f"--output={file}" for file in files]
        self.command("run", [case], case.name, *words, *options)
        return [np.load(self.folder / file) for file in files]

    def reference(self, case):
        if case not in self.interpreted:
            self.interpreted[case] = self.outputs(case, "--backend", "interp")
        return self.interpreted[case]

    def compare(self, case, found, what="the interpreter disagrees"):
        if found is None:
            raise Fault(f"a gap is written: in {case.name}")
        for position, (a, b) in enumerate(zip(found, self.reference(case), strict=True)):
            if (wrong := ~judge.same_cells(a, b)).any():
                raise Fault(f"{what}: in {case.name}, {judge.first_difference(position, a, b, wrong)}")

    def against_numpy(self, case):
        """The interpreter agrees with NumPy, and its loops give the bits that they would unrolled."""
        found = self.reference(case)
        if problem := judge.disagreement(found, case.bare_text(), case.name, case.inputs(), case.mutable()):
            raise Fault(f"NumPy disagrees: {problem}")
        lines = tuple(re.sub(r" in ([^p]*):$", r" in list(\1):", line) for line in case.lines)
        if lines != case.lines:
            # The default order of a fold follows memory, and a loop lays its state out anew.
            case = case if case.sequential else replace(case, sequential=True)
            self.compare(case, self.reference(replace(case, lines=lines)), "unrolling differs")

    def through_program(self, cases, setup):
        kernels = "kernels.c" if setup.backend == "c" else "kernels.o"
        self.command("gen", cases, *setup.options(), "-o", kernels)
        (self.folder / "main.c").write_text(program.source(cases, setup.threads))
        (self.folder / "inputs.bin").write_bytes(program.inputs(cases))
        compiler = [*shlex.split(setup.compiler), "-Wall", "-Wextra", "-Werror"]
        if setup.backend == "c":
            self.execute(*compiler, "-c", kernels)
        linker = [compiler[0], *["-static"] * bool(setup.runner), f"-I{Path(__file__).parent}"]
        self.execute(*linker, "main.c", "kernels.o", "-lm", "-o", "main")
        printed = io.BytesIO(bytes.fromhex(self.execute(*setup.runner.split(), "./main").decode()))
        for case in cases:
            self.compare(case, program.outputs(case, printed))

    def against_interpreter(self, cases, setup):
        if setup.way == "proof":
            self.command("explain", cases, *setup.options())
        elif setup.way == "check":
            self.command(
                "check", cases, *setup.options(), f"--threads=1,{setup.threads}", compiler=setup.compiler
            )
        elif setup.way == "program":
            self.through_program(cases, setup)
        else:
            for case in cases:
                self.compare(case, self.outputs(case, *setup.options(), f"--threads={setup.threads}"))

    def fault_of(self, cases, setup=None):
        """A description or None. Without a setup, one case is compared with NumPy."""
        try:
            self.against_interpreter(cases, setup) if setup else self.against_numpy(*cases)
        except Fault as fault:
            return str(fault)
        return None

    def faults(self, cases, setup):
        """Tries them all at once, and then narrows down to the faulty cases, each with its fault."""
        fault = self.fault_of(cases, setup) if cases else None
        if not fault or len(cases) == 1:
            return [(cases[0], fault)] if fault else []
        suspects = [c for c in cases if re.search(rf"\b{c.name}\b", fault)] or cases[: len(cases) // 2]
        found = self.faults(suspects, setup) + self.faults([c for c in cases if c not in suspects], setup)
        return found or [(cases[0], f"only in company: {fault}")]


def kind_of(fault):
    """What stays the same about a fault while its case shrinks."""
    if "differ" in fault:
        return "cells differ" if fault.startswith("error") else fault.partition(":")[0]
    return re.sub(r"\w*\d\w*|\[.*?\]|, through .*?:", "", fault)[:90]
