"""Makes a failing case smaller, a step at a time, for as long as it fails in the same way."""

import re
from dataclasses import replace

import numpy as np

from .case import Parameter
from .trial import kind_of


def tidied(case):
    """Without the definitions and parameters that nothing uses."""
    for at in reversed(range(len(case.lines))):
        rest = replace(case, lines=case.lines[:at] + case.lines[at + 1 :])
        defined = re.match(r" *(\w+) = ", case.lines[at])
        if defined and not rest.mentions(defined[1]):
            case = rest
    return replace(case, parameters=tuple(p for p in case.parameters if case.mentions(p.name)))


def with_fewer_statements(case):
    defined = [(at, m[1]) for at, line in enumerate(case.lines) if (m := re.match(r"(\w+) = ", line))]
    for name in [*case.results, *(name for _, name in defined)]:
        if len(case.results) > 1 or name not in case.results:
            yield replace(case, results=(name,))
    for at, line in enumerate(case.lines):
        depth, end = len(line) - len(line.lstrip()), at + 1
        while end < len(case.lines) and case.lines[end].startswith(" " * (depth + 1)):
            end += 1
        shorter = replace(case, lines=case.lines[:at] + case.lines[end:])
        yield shorter
        yield replace(
            shorter,
            parameters=tuple(
                replace(p, role="") if re.search(rf"\b{p.name}\b", line) else p for p in case.parameters
            ),
        )
    for at, name in reversed(defined):
        try:
            value = replace(case, lines=case.lines[: at + 1], results=(name,)).expected()[0]
        except Exception:
            continue
        yield replace(
            case,
            lines=case.lines[:at] + case.lines[at + 1 :],
            parameters=(*case.parameters, Parameter(name, value)),
        )


def with_plainer_parameters(case):
    if case.sequential:
        yield replace(case, sequential=False)
    if case.layouts:
        yield replace(case, layouts=0)
    for at, p in enumerate(case.parameters):
        for plainer in [replace(p, order=(), gap=0)] * bool(p.order) + [replace(p, role="")] * bool(p.role):
            yield replace(case, parameters=(*case.parameters[:at], plainer, *case.parameters[at + 1 :]))


def with_smaller_extents(case):
    for n in sorted({n for p in case.parameters for n in p.value.shape if n > 1}, reverse=True):
        for smaller in sorted({1, 2, n // 2} - {n}):
            cuts = [tuple(slice(smaller if m == n else m) for m in p.value.shape) for p in case.parameters]
            parameters = [
                replace(p, value=np.array(p.value[cut])) for p, cut in zip(case.parameters, cuts, strict=True)
            ]
            lines = [re.sub(rf"\b{n}\b", str(smaller), line) for line in case.lines]
            yield replace(case, parameters=tuple(parameters), lines=tuple(lines))


def shrink(case, fault, test, most_trials=80):
    """`test` gives a case's fault or None. Returns the smallest case found, and its fault."""
    for smaller_cases in (with_fewer_statements, with_plainer_parameters, with_smaller_extents) * 2:
        progress = True
        while progress:
            progress = False
            for candidate in map(tidied, smaller_cases(case)):
                try:
                    candidate.expected()
                except Exception:
                    continue
                if (most_trials := most_trials - 1) < 0:
                    return case, fault
                if (found := test(candidate)) and kind_of(found) == kind_of(fault):
                    case, fault, progress = candidate, found, True
                    break
    return case, fault
