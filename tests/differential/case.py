"""One kernel with its inputs."""

import re
import textwrap
from dataclasses import dataclass

import numpy as np

from . import judge


@dataclass(frozen=True)
class Parameter:
    name: str
    value: np.ndarray
    role: str = ""  # "Mut" or "Packed"
    order: tuple = ()  # of its axes in memory, outermost first; empty for row-major
    gap: int = 0  # cells between rows

    def annotation(self):
        shape = self.value.shape
        text = judge.TYPE_NAMES[self.value.dtype] + (str(list(shape)) if shape else "")
        if self.order and not self.gap and self.order == tuple(reversed(range(len(shape)))):
            text = f"ColMajor[{text}]"
        elif self.order:
            strides, stride = [0] * len(shape), 1 + (self.gap == 1)
            for axis in reversed(self.order):
                strides[axis], stride = stride, stride * max(shape[axis], 1) + self.gap
            text = f"Strided[{text}, {tuple(strides)}]"
        return f"{self.role}[{text}]" if self.role else text


@dataclass(frozen=True)
class Case:
    name: str
    parameters: tuple
    lines: tuple  # a loop's body is indented
    results: tuple
    sequential: bool = False

    def text(self):
        parameters = ", ".join(f"{p.name}: {p.annotation()}" for p in self.parameters)
        body = "\n".join([*self.lines, f"return {', '.join(self.results)}".rstrip()])
        return (
            "@sequential\n" * self.sequential
            + f"def {self.name}({parameters}):\n{textwrap.indent(body, '    ')}\n"
        )

    def inputs(self):
        return {p.name: p.value for p in self.parameters}

    def mutable(self):
        return [p.name for p in self.parameters if p.role == "Mut"]

    def mentions(self, name):
        return bool(re.search(rf"\b{name}\b", "\n".join(self.lines + self.results)))

    def expected(self):
        return judge.run(self.text(), self.name, self.inputs(), self.mutable())

    def has_special_values(self):
        return not all(np.all(abs(judge.as_real(p.value)) < 1e6) for p in self.parameters)
