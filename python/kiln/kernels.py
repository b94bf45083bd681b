"""Compiled plans. The extension calls a kernel whose arguments fit; here they are made to fit, or refused."""

import codecs
import inspect
import os
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from . import _native
from .language import Type, type_spelling

ENGINES = {"orc": 2, "tcc": 1}  # kiln_engine's values, for the fastest code first
INPUT, MUTABLE, RESULT = range(3)  # kiln_role


class PlanError(ValueError):
    """The plan is wrong. The message is what the command line would print."""


class Argument(NamedTuple):
    name: str
    role: int
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in elements
    packed: bool


def as_array(value: Any, writable: bool = False) -> np.ndarray[Any, Any] | None:
    """A NumPy view of anything that can give one without a copy."""
    if isinstance(value, np.ma.MaskedArray):
        raise TypeError("kiln would ignore a masked array's mask: pass array.filled(...) instead")
    if isinstance(value, np.ndarray | np.generic):
        return np.asarray(value)
    if not hasattr(value, "__dlpack__"):
        return None
    array = np.from_dlpack(value)
    if writable and not array.flags.writeable and hasattr(value, "__array__"):
        # Before version 1, DLPack could not say that memory is writable.
        other = np.asarray(value)
        return other if other.ctypes.data == array.ctypes.data else array
    return array


def fit(kernel: str, argument: Argument, value: Any) -> np.ndarray[Any, Any]:
    """The value as an array that the kernel can use as it stands."""
    wanted = type_spelling(argument.dtype, argument.shape)
    subject = f"{kernel}: {argument.name}"
    array = as_array(value, argument.role != INPUT)
    if array is None and argument.role == INPUT and not argument.shape and isinstance(value, int | float):
        if isinstance(value, float) and argument.dtype.kind != "f":
            raise TypeError(f"{subject} must be {wanted}, not a float")
        array = np.array(value, argument.dtype)
    if array is None:
        raise TypeError(f"{subject} must be an array of {wanted}, not a {type(value).__name__}")
    if array.dtype != argument.dtype or array.shape != argument.shape:
        kind = TypeError if array.dtype != argument.dtype else ValueError
        raise kind(f"{subject} must be {wanted}, not {type_spelling(array.dtype, array.shape)}")
    strides = tuple(stride * array.itemsize for stride in argument.strides)
    if array.size and any(
        n > 1 and a != b for n, a, b in zip(array.shape, array.strides, strides, strict=True)
    ):
        raise ValueError(
            f"{subject} must have strides of {strides} bytes, not {array.strides}: "
            "copy it into that layout, or declare its own with ColMajor or Strided"
        )
    if not array.flags.aligned:
        raise ValueError(f"{subject} is not aligned to its elements")
    if argument.role != INPUT and (not array.flags.writeable or isinstance(value, np.generic)):
        raise ValueError(f"{subject} is written, so it cannot be read-only")
    return array


class Kernel(_native.Kernel):
    """Takes the plan's parameters, and `out=` for the results. Returns None, an array or a tuple of them."""

    def __init__(self, *_: object) -> None:
        self.__name__, self.__doc__, rows = self._describe()
        arguments = [Argument(*row) for row in rows]
        self.parameters = [argument for argument in arguments if argument.role != RESULT]
        self.results = arguments[len(self.parameters) :]

    def __repr__(self) -> str:
        listed = ", ".join(f"{p.name}: {type_spelling(p.dtype, p.shape)}" for p in self.parameters)
        return f"<kiln kernel {self.__name__}({listed})>"

    @cached_property
    def __signature__(self) -> inspect.Signature:
        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        return inspect.Signature([inspect.Parameter(parameter.name, kind) for parameter in self.parameters])

    def pack(self, name: str, array: Any) -> object:
        """Converts the Packed parameter `name` once. Pass what this returns in place of the array."""
        for position, parameter in enumerate(self.parameters):
            if parameter.name == name and parameter.packed:
                return self._pack_at(position, fit(self.__name__, parameter, array))
        raise ValueError(f"{self.__name__} has no Packed parameter called {name!r}")

    def _fit_parameter(self, parameter: Argument, value: Any) -> object:
        is_packed = parameter.packed and type(value).__name__ == "PyCapsule"
        return value if is_packed else fit(self.__name__, parameter, value)

    def _fit_results(self, out: Any) -> Any:
        if len(self.results) == 1:
            return fit(
                self.__name__, self.results[0], out[0] if isinstance(out, tuple) and len(out) == 1 else out
            )
        if not isinstance(out, tuple | list) or len(out) != len(self.results):
            raise TypeError(f"{self.__name__}: out must be a tuple of {len(self.results)} arrays")
        return tuple(
            fit(self.__name__, result, array) for result, array in zip(self.results, out, strict=True)
        )

    def _adapt(self, /, *values: Any, **keywords: Any) -> Any:
        out = None if "out" in self.__signature__.parameters else keywords.pop("out", None)
        if keywords or len(values) != len(self.parameters):
            try:
                values = self.__signature__.bind(*values, **keywords).args
            except TypeError as error:
                raise TypeError(f"{self.__name__}{self.__signature__}: {error}") from None
        fitted = map(self._fit_parameter, self.parameters, values)
        answer = self._attempt(*fitted, out=None if out is None else self._fit_results(out))
        if answer is NotImplemented:
            raise TypeError(f"{self.__name__}: an argument was packed for another kernel or parameter")
        return answer if out is None else out


class Kernels:
    """A plan's kernels, as attributes or by name. Iterating gives them in the plan's order."""

    def __init__(self, kernels: list[Kernel]) -> None:
        vars(self).update({kernel.__name__: kernel for kernel in kernels})

    def __getitem__(self, name: str) -> Kernel:
        kernel: Kernel = vars(self)[name]
        return kernel

    def __iter__(self) -> Iterator[Kernel]:
        return iter(vars(self).values())

    def __repr__(self) -> str:
        return f"<kiln kernels: {', '.join(vars(self))}>"


def engines() -> list[str]:
    """The engines that work here, the one with the fastest code first."""
    return [name for name, number in ENGINES.items() if _native.has_engine(number)]


def literal(value: Any) -> str:
    """A Python value as a plan spells it."""
    if isinstance(value, np.generic) and not isinstance(value, np.floating):
        value = value.item()
    if isinstance(value, Type):
        return repr(value)
    if isinstance(value, np.dtype) or (isinstance(value, type) and issubclass(value, np.generic)):
        return type_spelling(np.dtype(value), ())
    if isinstance(value, tuple | list):
        items = "".join(f"{literal(item)}, " for item in value)
        return f"({items})" if isinstance(value, tuple) else f"[{items}]"
    if isinstance(value, float | np.floating):
        return repr(float(value))
    if value is None or isinstance(value, int | str):
        return repr(value)
    raise TypeError(
        f"a plan's constant is a number, string, type, tuple or list, not a {type(value).__name__}"
    )


def read_plan(path: str) -> str:
    """As the command reads it. What is not UTF-8 does no harm in a comment, and is an error elsewhere."""
    with open(path, "rb") as file:
        data = file.read()
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return data.decode("utf-16" if is_utf16 else "utf-8", "surrogateescape")


def compile(
    plan: str | os.PathLike[str],
    /,
    *,
    engine: str | None = None,
    load_folder: str | os.PathLike[str] | None = None,
    **definitions: Any,
) -> Kernels:
    """Compiles a plan for this processor. Keywords replace its top-level constants, as -D does.

    `plan` is the text, or a Path to read it from. `load` may read only from `load_folder`, which for a Path
    is by default the plan's own folder. `engine` is "orc" or "tcc", and by default the first of `engines()`.
    """
    name = None
    if isinstance(plan, os.PathLike):
        name = os.fspath(plan)
        load_folder = load_folder or os.path.dirname(name) or "."
        plan = read_plan(name)
    if engine is not None and engine not in ENGINES:
        raise ValueError(f"unknown engine {engine!r}: choose from {', '.join(ENGINES)}")
    compiled = _native.compile(
        plan.encode(errors="surrogateescape"),
        tuple(f"{key}={literal(value)}" for key, value in definitions.items()),
        ENGINES[engine or next(iter(engines()), "orc")],
        None if load_folder is None else os.fspath(load_folder),
        name,
    )
    if isinstance(compiled, str):
        raise PlanError(compiled)
    module, count = compiled
    return Kernels([Kernel(module, index, Kernel._adapt) for index in range(count)])
