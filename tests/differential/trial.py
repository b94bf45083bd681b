"""Puts cases through kiln, and says what goes wrong."""

import os
import re
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from . import judge

# What kiln may refuse although NumPy runs it. The manual lists these.
DECLINED = re.compile(
    "depends on NumPy's memory layout|loop of run-time length|may have no passes|NumPy would give f16"
)


@dataclass(frozen=True)
class Setup:
    backend: str = "c"
    target: str = "native"
    threads: str = "1,3"
    compiler: str = "cc -O1"

    def options(self):
        return ["--backend", self.backend, "--target", self.target]

    def __str__(self):
        return (
            f"CC='{self.compiler}' " * (self.backend == "c")
            + f"kiln check {' '.join(self.options())} --threads {self.threads}"
        )


class Refused(Exception):
    pass


class Bench:
    """The kiln command and a folder to work in. Each test returns a description of the fault, or None."""

    def __init__(self, program, folder):
        self.program, self.folder = Path(program), Path(folder)
        self.declined = 0

    def command(self, verb, text, *words, compiler="cc"):
        (self.folder / "case.plan").write_text(text)
        try:
            return subprocess.run(
                [self.program, verb, "case.plan", *words],
                cwd=self.folder, env=os.environ | {"CC": compiler}, capture_output=True, text=True, timeout=900, check=False,
            )  # fmt: skip
        except subprocess.TimeoutExpired:
            return subprocess.CompletedProcess([], 1, "", "error: it never ends")

    def outputs(self, case, *options, compiler="cc"):
        for name, value in case.inputs().items():
            np.save(self.folder / f"{name}.npy", value)
        files = [f"out{i}.npy" for i in range(len(case.results) + len(case.mutable()))]
        words = [f"{name}={name}.npy" for name in case.inputs()] + [
            word for file in files for word in ("-o", file)
        ]
        done = self.command("run", case.text(), case.name, *words, *options, compiler=compiler)
        if done.returncode:
            raise Refused(first_error(done))
        return [np.load(self.folder / file) for file in files]

    def against_numpy(self, case):
        """The interpreter agrees with NumPy, and its loops give the bits that they would unrolled."""
        found = self.outputs(case, "--backend", "interp")
        if problem := judge.disagreement(found, case.text(), case.name, case.inputs(), case.mutable()):
            return f"NumPy disagrees: {problem}"
        lines = tuple(re.sub(r" in ([^p]*):$", r" in list(\1):", line) for line in case.lines)
        if lines == case.lines:
            return None
        return difference(
            "unrolling differs", found, self.outputs(replace(case, lines=lines), "--backend", "interp")
        )

    def against_interpreter(self, case, setup):
        """On the case's own inputs, which have the special values that `kiln check` does not try."""
        found = self.outputs(
            case, *setup.options(), "--threads", setup.threads.split(",")[-1], compiler=setup.compiler
        )
        return difference("the interpreter disagrees", found, self.outputs(case, "--backend", "interp"))

    def attempt(self, test, case, *arguments):
        try:
            return test(case, *arguments)
        except Refused as refusal:
            self.declined += bool(DECLINED.search(str(refusal)))
            return "declined" if DECLINED.search(str(refusal)) else f"refused: {refusal}"

    def check(self, cases, setup):
        """`kiln check` on them all at once. Returns the faulty cases, each with its fault."""
        text = "\n\n".join(case.text() for case in cases)
        done = self.command(
            "check", text, *setup.options(), "--threads", setup.threads, compiler=setup.compiler
        )
        if done.returncode == 0 or len(cases) == 1:
            return [(cases[0], first_error(done))] if done.returncode else []
        named = [
            case
            for case in cases
            if re.search(rf"(WRONG +|error: .*\b){case.name}\b", done.stdout + done.stderr)
        ]
        others = (
            [] if "WRONG" in done.stdout else [case for case in cases if all(case is not c for c in named)]
        )
        parts = (
            [*[[case] for case in named], others]
            if named
            else [cases[: len(cases) // 2], cases[len(cases) // 2 :]]
        )
        return [fault for part in parts if part for fault in self.check(part, setup)]

    def check_one(self, case, setup):
        return next((fault for _, fault in self.check([case], setup)), None)


def first_error(done):
    lines = [line for line in done.stderr.splitlines() if re.search("error|ERROR", line)]
    return lines[0] if lines else f"exit status {done.returncode} {done.stderr[:200]}"


def difference(what, found, expected):
    for position, (a, b) in enumerate(zip(found, expected, strict=True)):
        if (wrong := ~judge.same_cells(a, b)).any():
            return f"{what}: {judge.first_difference(position, a, b, wrong)}"
    return None


def kind_of(fault):
    """What stays the same about a fault while its case shrinks."""
    if "differ" in fault:
        return "cells differ" if fault.startswith("error") else fault.partition(":")[0]
    return re.sub(r"\w*\d\w*|\[.*?\]|, through .*?:", "", fault)[:90]
