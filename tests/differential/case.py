"""One kernel with its inputs."""

import random
import re
import textwrap
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from . import judge


@dataclass(frozen=True, eq=False)
class Parameter:
    name: str
    value: np.ndarray
    role: str = ""  # "Mut", "Packed" or "result"
    order: tuple = ()  # of its axes in memory, outermost first; empty for row-major
    gap: int = 0  # cells between rows

    def strides(self):
        strides, stride = [0] * self.value.ndim, 1 + (self.gap == 1)
        for axis in reversed(self.order or range(self.value.ndim)):
            strides[axis], stride = stride, stride * max(self.value.shape[axis], 1) + self.gap
        return tuple(strides)

    def annotation(self):
        shape = self.value.shape
        text = judge.TYPE_NAMES[self.value.dtype] + (str(list(shape)) if shape else "")
        if self.order and not self.gap and self.order == tuple(reversed(range(len(shape)))):
            text = f"ColMajor[{text}]"
        elif self.order:
            text = f"Strided[{text}, {self.strides()}]"
        return f"{self.role}[{text}]" if self.role in ("Mut", "Packed") else text

    def laid_out(self, draw):
        """Now and then in another layout, by the generator `draw`."""
        axes, luck = range(self.value.ndim), draw.random()
        if not axes or luck > 0.24:
            return self
        if luck > 0.12:
            return replace(self, order=tuple(reversed(axes)))
        order = draw.sample(axes, len(axes)) if draw.random() < 0.4 else axes
        return replace(self, order=tuple(order), gap=draw.choice([0, 1, 2, 5, 16]))


@dataclass(frozen=True, eq=False)
class Case:
    name: str
    parameters: tuple
    lines: tuple  # a loop's body is indented
    results: tuple
    sequential: bool = False
    layouts: int = 0  # a seed for those of the results; 0 leaves them without annotations

    def bare_text(self, annotation=""):
        parameters = ", ".join(f"{p.name}: {p.annotation()}" for p in self.parameters)
        body = textwrap.indent("\n".join([*self.lines, f"return {', '.join(self.results)}".rstrip()]), "    ")
        return "@sequential\n" * self.sequential + f"def {self.name}({parameters}){annotation}:\n{body}\n"

    def text(self):
        if not self.layouts:
            return self.bare_text()
        return self.bare_text(f" -> ({', '.join(p.annotation() for p in self.result_arguments)})")

    @cached_property
    def result_arguments(self):
        values, draw = self.expected()[: len(self.results)], random.Random(self.layouts)
        results = [Parameter(f"out{i}", value, "result") for i, value in enumerate(values)]
        return [result.laid_out(draw) for result in results] if self.layouts else results

    def inputs(self):
        return {p.name: p.value for p in self.parameters}

    def mutable(self):
        return [p.name for p in self.parameters if p.role == "Mut"]

    def mentions(self, name):
        return bool(re.search(rf"\b{name}\b", "\n".join(self.lines + self.results)))

    def expected(self):
        return judge.run(self.bare_text(), self.name, self.inputs(), self.mutable())
