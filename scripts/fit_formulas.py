#!/usr/bin/env python3
"""Fits the polynomials of ir/formula.c: `scripts/fit_formulas.py > ir/coefficients.h`. Needs mpmath.

Each fit is Lawson's iteration: weighted least squares, with the weights moved towards the worst points
until the error levels out. Then the coefficients are rounded one at a time, and the rest refitted.
"""

import struct
import textwrap
from collections.abc import Callable
from dataclasses import dataclass

from mpmath import mp, mpf  # type: ignore[import-untyped]

mp.prec = 400
POINTS = 160

Function = Callable[[mpf], mpf]


@dataclass(frozen=True)
class Problem:
    """A polynomial for `function` between `start` and `end`."""

    name: str
    comment: str
    degree: int
    start: mpf
    end: mpf
    function: Function
    starts_at_one: bool = True
    sensitivity: Function = lambda _: 1  # how much of its relative error reaches the formula's result
    underflows: bool = False  # whether the formula follows it past `end`, until 2^(a p(a)) vanishes


def rounded(value: mpf, bits: int) -> float:
    return float(value) if bits == 64 else float(struct.unpack("f", struct.pack("f", float(value)))[0])


def fit(problem: Problem, bits: int) -> tuple[list[float], float]:
    """The coefficients from the constant up, and the worst relative error."""
    degree = problem.degree
    middle, half = mpf(problem.end + problem.start) / 2, mpf(problem.end - problem.start) / 2
    points = [middle - half * mp.cospi(mpf(2 * i + 1) / (2 * POINTS)) for i in range(POINTS)]
    values = [problem.sensitivity(x) for x in points]
    rows = [
        [x**n * value / problem.function(x) for n in range(degree + 1)]
        for x, value in zip(points, values, strict=True)
    ]
    weights = [mpf(1)] * POINTS
    c = [mpf(1)] + [mpf(0)] * degree
    first = int(problem.starts_at_one)
    for fixed in range(first, degree + 1):
        rest = [value - mp.fdot(row[:fixed], c[:fixed]) for row, value in zip(rows, values, strict=True)]
        columns = list(zip(*rows, strict=True))[fixed:]
        for _ in range(30 if fixed == first else 4):
            weighted = [[w * cell for w, cell in zip(weights, column, strict=True)] for column in columns]
            normal = mp.matrix([[mp.fdot(a, b) for b in columns] for a in weighted])
            c[fixed:] = mp.lu_solve(normal, [mp.fdot(a, rest) for a in weighted])
            errors = [abs(mp.fdot(row, c) - value) for row, value in zip(rows, values, strict=True)]
            worst = max(errors)
            weights = [w * (e / worst + 0.1) for w, e in zip(weights, errors, strict=True)]
        c[fixed] = mpf(rounded(c[fixed], bits))
    return [float(value) for value in c], float(worst)


EXP_REACH = mp.ln2 * 1.0001  # the quotient that picks n is itself rounded
LOG_REACH = 2 * (mp.sqrt(2) - 1) / (mp.sqrt(2) + 1)


def tails(a: mpf) -> mpf:
    return mp.erfc(a / mp.sqrt(2))


def underflow(coefficients: list[float], end: mpf, bits: int) -> float:
    """Where a p(a), which must fall all the way there, reaches the least exponent."""
    least = -126 if bits == 32 else -1022
    a, height = mpf(end), mpf(0)
    while height > least:
        a += mpf(2) ** -14
        before, height = height, a * mp.polyval(coefficients[::-1], a)
        assert least - 0.4 < height < before
    return float(a)


def problems(bits: int) -> list[Problem]:
    single = bits == 32
    return [
        Problem("exp", "exp(r / 2)", 6 if single else 11, -EXP_REACH, EXP_REACH, lambda r: mp.exp(r / 2)),
        Problem(
            "tanh",
            "tanh(r) / r, in r^2",
            2 if single else 6,
            0,
            (EXP_REACH / 4) ** 2,
            lambda z: mp.tanh(mp.sqrt(z)) / mp.sqrt(z),
        ),
        Problem(
            "log",
            "2 atanh(s / 2) / s, in s^2",
            3 if single else 7,
            0,
            LOG_REACH**2,
            lambda z: 2 * mp.atanh(mp.sqrt(z) / 2) / mp.sqrt(z),
        ),
        Problem("drop", "(1 - 2^f) / f", 5 if single else 10, -0.5, 0.5, lambda f: (1 - 2**f) / f, False),
        Problem(
            "erfc",
            "log2(erfc(a)) / a",
            7 if single else 24,
            0,
            4 if single else 6,
            lambda a: mp.log(mp.erfc(a), 2) / a,
            False,
            lambda a: -mp.log(mp.erfc(a)) * mp.erfc(a) / mp.erf(a),
        ),
        Problem("exp2", "2^f", 5 if single else 11, -0.5, 0.5, lambda f: 2**f),
        Problem(
            "tails",
            "log2(erfc(a / sqrt(2))) / a",
            5 if single else 22,
            0,
            5.5 if single else 8.4,
            lambda a: mp.log(tails(a), 2) / a,
            False,
            lambda a: -mp.log(tails(a)) * tails(a) / 2,
            underflows=True,
        ),
    ]


def main() -> None:
    print("/* Made by scripts/fit_formulas.py. Coefficients run from the constant up. */")
    print("#ifndef KILN_IR_COEFFICIENTS_H\n#define KILN_IR_COEFFICIENTS_H\n\n/* clang-format off */")
    for bits in (32, 64):
        for problem in problems(bits):
            coefficients, error = fit(problem, bits)
            print(f"/* {problem.comment}, within {error:.1e} */")
            print(f"static const double {problem.name}_f{bits}[] = {{")
            digits = ", ".join(f"{c:.9g}" if bits == 32 else repr(c) for c in coefficients)
            print(
                textwrap.fill(
                    digits, 110, initial_indent="    ", subsequent_indent="    ", break_on_hyphens=False
                )
            )
            print("};")
            if problem.underflows:
                end = underflow(coefficients, problem.end, bits)
                print(f"#define {problem.name.upper()}_END_F{bits} {end}")
    print("/* clang-format on */\n\n#endif")


if __name__ == "__main__":
    main()
