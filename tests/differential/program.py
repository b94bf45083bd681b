"""Calls generated kernels from a C program, as a user would. Unlike `kiln check`, that can run under an
emulator, and it takes each case's own inputs with their special values."""

import numpy as np

from . import judge

C_TYPES = {
    "f32": "float",
    "f64": "double",
    "i32": "int32_t",
    "i64": "int64_t",
    "u8": "uint8_t",
    "bool": "bool",
}
POISON = 0xA5


def cells_in(memory, argument):
    strides = [stride * argument.value.itemsize for stride in argument.strides()]
    return np.ndarray(argument.value.shape, argument.value.dtype, memory, strides=strides)


def image(argument, cells=None):
    """The argument's bytes in memory, gaps included."""
    last = sum((n - 1) * s for n, s in zip(argument.value.shape, argument.strides(), strict=True))
    memory = bytearray([POISON]) * ((last + 1) * argument.value.itemsize if argument.value.size else 0)
    if memory and cells is not None:
        cells_in(memory, argument)[...] = cells
    return memory


def written(case):
    return [*case.result_arguments, *(p for p in case.parameters if p.role == "Mut")]


def call(case, threads, at_end):
    passed = []
    for p in (*case.parameters, *case.result_arguments):
        yield f"void *{p.name} = received({len(image(p))}, {at_end});"
        passed.append(p.name)
        if p.role == "Packed":
            passed[-1] = f"{p.name}_packed"
            yield f"void *{passed[-1]} = guarded({case.name}_{p.name}_packed_bytes, {at_end});"
            yield f"{case.name}_pack_{p.name}({p.name}, {passed[-1]});"
        elif not p.role and not p.value.ndim:
            passed[-1] = f"*({C_TYPES[judge.TYPE_NAMES[p.value.dtype]]} *){p.name}"
    scratch = f"guarded({case.name}_scratch_bytes({threads}), {at_end})"
    yield f"kiln_context context = {{{scratch}, {threads}, backwards}};"
    yield f"if ({case.name}_with(&context, {', '.join(passed)}) != KILN_OK) return 1;"
    yield from (f"print({p.name}, {len(image(p))});" for p in written(case))


def source(cases, threads):
    calls = ("{\n" + "\n".join(call(case, threads, len(case.text()) % 2)) + "\n}\n" for case in cases)
    return '#include "kernels.h"\n#include "driver.h"\nint main(void)\n{\n' + "".join(calls) + "}\n"


def inputs(cases):
    images = []
    for case in cases:
        images += [image(p, p.value) for p in case.parameters] + [image(p) for p in case.result_arguments]
    return b"".join(images)


def outputs(case, stream):
    """The case's next outputs in what the program printed, or None if it changed a gap between rows."""
    found = []
    for p in written(case):
        memory = stream.read(len(image(p)))
        found.append(cells_in(memory, p) if memory else p.value)
        if image(p, found[-1]) != memory:
            return None
    return found
