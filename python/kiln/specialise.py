"""`kiln.jit`. A Python function's source, with the helpers and constants that it names, becomes the body of a
plan. Each new combination of argument types gets a kernel that calls the function with those types."""

import ast
import functools
import inspect
import operator
import textwrap
from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from . import kernels, language

RECENT_KERNELS = 8
PROVIDED = ("kiln", "numpy")  # the packages whose names a plan already has


def parse(function: FunctionType) -> ast.FunctionDef:
    try:
        source = inspect.getsource(function)
    except OSError:
        raise TypeError(f"kiln.jit cannot find the source of {function.__name__}: use kiln.compile") from None
    if function.__name__ == "<lambda>":
        raise TypeError("kiln.jit needs functions made by def, not by lambda")
    # Under `if`, since dedenting would change a multi-line string.
    tree = ast.parse("if 1:\n" + textwrap.indent(source, " "))
    return next(node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef))


def written_parameters(definition: ast.FunctionDef) -> set[str]:
    """Those annotated Mut, and the names that the function itself updates without ever rebinding them."""
    marked: set[str] = set()
    updated: set[str] = set()
    rebound: set[str] = set()
    augmented = {node.target for node in ast.walk(definition) if isinstance(node, ast.AugAssign)}
    for node in ast.walk(definition):
        if isinstance(node, ast.arg) and node.annotation and "Mut" in ast.unparse(node.annotation):
            marked.add(node.arg)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            (updated if node in augmented else rebound).add(node.id)
        elif isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store):
            updated.add(ast.unparse(node).partition("[")[0].partition(".")[0])
    return marked | (updated - rebound)


def outer_values(function: FunctionType, definition: ast.FunctionDef) -> dict[str, Any]:
    code = function.__code__
    cells = zip(code.co_freevars, function.__closure__ or (), strict=True)
    visible = function.__globals__ | {name: cell.cell_contents for name, cell in cells}
    names = [node for node in ast.walk(definition) if isinstance(node, ast.Name)]
    local = {
        *code.co_varnames,
        *code.co_cellvars,
        *(node.id for node in names if isinstance(node.ctx, ast.Store)),
    }
    return {node.id: visible[node.id] for node in names if node.id in visible and node.id not in local}


class Preamble:
    """The definitions that a function needs, as the text of a plan."""

    def __init__(self) -> None:
        self.values: dict[str, Any] = {}
        self.lines: list[str] = []

    def define(self, name: str, value: Any) -> None:
        value = inspect.unwrap(value) if isinstance(value, FunctionType) else value
        if name in self.values:
            if self.values[name] is not value:
                raise TypeError(f"kiln.jit: the function and its helpers mean different things by {name}")
            return
        self.values[name] = value
        package = (getattr(value, "__module__", None) or "").partition(".")[0]
        if getattr(language, name, self) is value:
            return
        if isinstance(value, ModuleType):
            self.lines.append(f"import {value.__name__} as {name}")
        elif isinstance(value, FunctionType) and package not in PROVIDED:
            self.define_function(name, value)
        elif (
            callable(value)
            and (package in PROVIDED or isinstance(value, np.ufunc))
            and hasattr(value, "__name__")
        ):
            linalg = "linalg." * (getattr(np.linalg, value.__name__, None) is value)
            self.lines.append(
                f"import numpy as _numpy\n{name} = {'_numpy.' * (package != 'kiln')}{linalg}{value.__name__}"
            )
        else:
            try:
                self.lines.append(f"{name} = {kernels.literal(value)}")
            except TypeError as error:
                raise TypeError(f"kiln.jit cannot use {name}: {error}. Pass arrays as arguments.") from None

    def define_function(self, name: str, function: FunctionType) -> None:
        definition = parse(function)
        definition.name, definition.decorator_list, definition.returns = name, [], None
        for node in ast.walk(definition):
            if isinstance(node, ast.arg):
                node.annotation = None
        for outer, value in outer_values(function, definition).items():
            self.define(outer, value)
        self.lines.append(ast.unparse(definition))


def array_type(array: np.ndarray[Any, Any], name: str) -> str:
    if array.dtype not in language.TYPE_NAMES:
        raise TypeError(
            f"{name} has dtype {array.dtype}, and kiln has {', '.join(map(str, language.TYPE_NAMES))}"
        )
    dense = language.type_spelling(array.dtype, array.shape)
    if array.flags.c_contiguous or array.flags.f_contiguous:
        return dense if array.flags.c_contiguous else f"ColMajor[{dense}]"
    strides = [stride if extent > 1 else 0 for stride, extent in zip(array.strides, array.shape, strict=True)]
    if any(stride < 0 or stride % array.itemsize for stride in strides):
        raise ValueError(
            f"{name} has strides of {array.strides} bytes, which kiln cannot take: copy it first"
        )
    return f"Strided[{dense}, {tuple(stride // array.itemsize for stride in strides)}]"


class Specialiser:
    def __init__(self, function: FunctionType, engine: str | None) -> None:
        self.function, self.engine = function, engine
        self.signature = inspect.signature(function)
        self.written = written_parameters(parse(function))
        self.compiled: dict[str, kernels.Kernel] = {}

    @functools.cached_property
    def preamble(self) -> str:
        """Read at the first call, when the helpers below the function exist too."""
        preamble = Preamble()
        preamble.define(self.function.__name__, self.function)
        return "\n".join(preamble.lines)

    def kernel_for(self, arguments: dict[str, Any]) -> tuple[kernels.Kernel, list[Any]]:
        """The kernel, and the values that are its arguments rather than its constants."""
        arrays = {name: kernels.as_array(value, name in self.written) for name, value in arguments.items()}
        floats = {array.dtype for array in arrays.values() if array is not None and array.dtype.kind == "f"}
        parameters, passed, values = [], [], []
        for name, value in arguments.items():
            array = arrays[name]
            if array is None and not isinstance(value, float):
                passed.append(f"{name}={kernels.literal(value)}")
                continue
            # As in NumPy, a Python float does not widen f32 arrays.
            spelling = (
                array_type(array, name)
                if array is not None
                else "f32"
                if floats == {np.dtype("f4")}
                else "f64"
            )
            mutable = name in self.written and array is not None and not isinstance(value, np.generic)
            parameters.append(f"{name}_: {f'Mut[{spelling}]' if mutable else spelling}")
            passed.append(f"{name}={name}_" + ".copy()" * (name in self.written and not mutable))
            values.append(value if array is None else array)
        callee = self.function.__name__
        entry = f"def jit_{callee}({', '.join(parameters)}):\n    return {callee}({', '.join(passed)})\n"
        if entry not in self.compiled:
            order = "@sequential\n" * hasattr(self.function, "sequential")
            (self.compiled[entry],) = kernels.compile(f"{self.preamble}\n{order}{entry}", engine=self.engine)
        return self.compiled[entry], values


def shortcut(kernel: kernels.Kernel, values: tuple[Any, ...], given: int) -> Callable[..., Any] | None:
    """Calls the kernel if a later call is like this one, whose values from `given` on are defaults. Otherwise
    it returns NotImplemented."""
    kinds, defaults = tuple(map(type, values[:given])), values[given:]
    if not defaults and all(type(value) is np.ndarray and value.ndim for value in values):
        return kernel._attempt
    passed = [i for i, value in enumerate(values) if isinstance(value, np.ndarray | np.generic | float)]
    constants = [(i, value) for i, value in enumerate(values) if i not in passed]
    try:
        hash(tuple(constants))  # a list could change
    except TypeError:
        return None
    if len(passed) != len(kernel.parameters):
        return None
    pick = operator.itemgetter(*passed) if len(passed) > 1 else lambda values: [values[i] for i in passed]

    def attempt(*values: Any, out: Any = None, **keywords: Any) -> Any:
        if keywords or tuple(map(type, values)) != kinds:
            return NotImplemented
        values += defaults
        for position, constant in constants:
            if values[position] is not constant:
                return NotImplemented
        return kernel._attempt(*pick(values), out=out)

    return attempt


def jit(function: Callable[..., Any] | None = None, /, *, engine: str | None = None) -> Callable[..., Any]:
    """Compiles a function for the dtypes, shapes and strides of each new call.

    Arrays, NumPy scalars and floats are the kernel's arguments. Other values are constants of it.
    """
    if function is None:
        return functools.partial(jit, engine=engine)
    if not isinstance(function, FunctionType):
        raise TypeError("kiln.jit needs a Python function")
    specialiser = Specialiser(function, engine)
    takes_out = "out" in specialiser.signature.parameters
    recent: list[Callable[..., Any]] = []  # tried before the lookup: each declines other calls at once

    @functools.wraps(function)
    def call(*values: Any, **keywords: Any) -> Any:
        for attempt in recent:
            if (answer := attempt(*values, **keywords)) is not NotImplemented:
                return answer
        out = {} if takes_out else {"out": keywords.pop("out", None)}
        bound = specialiser.signature.bind(*values, **keywords)
        bound.apply_defaults()
        kernel, arguments = specialiser.kernel_for(bound.arguments)
        if not keywords and not takes_out and (found := shortcut(kernel, bound.args, len(values))):
            recent[:] = [found, *recent][:RECENT_KERNELS]
        return kernel(*arguments, **out)

    return call
