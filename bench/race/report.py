#!/usr/bin/env python3
"""Turns the times that a race saved into Markdown tables or an SVG chart. It needs only Python."""

import argparse
import json
import math
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from html import escape
from pathlib import Path
from statistics import geometric_mean

NEAR_LIMIT = 0.85
MOST_CREDIT = 1.25  # so that one kernel cannot pay for its family
SPARSE = {"libxsmm-sparse", "libxsmm-csr"}  # shown, but the dense peers set the target
FAMILY_ORDER = ["small", "skinny", "large", "permute", "reduce", "fused"]


@dataclass(frozen=True)
class Result:
    """Times are seconds a call."""

    family: str
    name: str
    kiln: dict[str, float]  # the first is the one that tables judge
    peers: dict[str, float]
    peak: float  # its products' multiply-adds, at the measured peak
    copy: float  # streaming its arguments once
    bytes: int
    failed: list[str]

    @property
    def ranking(self) -> list[str]:
        return sorted((name for name in self.peers if name not in SPARSE), key=self.peers.__getitem__)

    @property
    def best(self) -> float:
        return self.peers[self.ranking[0]]

    @property
    def limit(self) -> float:
        return min(max(self.peak, self.copy), self.best)

    @property
    def target(self) -> float:
        return min(2, max(1, NEAR_LIMIT * self.best / self.limit))

    @property
    def time(self) -> float:
        return next(iter(self.kiln.values()), math.nan)

    @property
    def speed_up(self) -> float:
        return self.best / self.time

    @property
    def of_target(self) -> float:
        return min(self.speed_up / self.target, MOST_CREDIT)


def save(path: Path, about: dict[str, object], results: list[Result]) -> None:
    """A kernel a line, so that two runs compare well."""
    kernels = ",\n".join(json.dumps(asdict(result)) for result in results)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f'{{"about": {json.dumps(about)},\n"kernels": [\n{kernels}\n]}}\n')


def load(paths: Iterable[Path]) -> list[Result]:
    return [Result(**kernel) for path in paths for kernel in json.loads(path.read_text())["kernels"]]


def by_family(results: list[Result]) -> dict[str, list[Result]]:
    present = dict.fromkeys([*FAMILY_ORDER, *(r.family for r in results)])
    groups = {family: [r for r in results if r.family == family] for family in present}
    return {family: members for family, members in groups.items() if members}


def row(cells: Iterable[object]) -> str:
    return "| " + " | ".join(map(str, cells)).replace("nan%", "nan").replace("| nan", "| ") + " |"


def header(columns: Sequence[str]) -> str:
    return row(columns) + "\n|" + "---|" * len(columns)


def microseconds(seconds: float) -> str:
    return f"{seconds * 1e6:.0f}" if seconds >= 1e-3 else f"{seconds * 1e6:.4g}"


def mean(ratios: Iterable[float]) -> float:
    measured = [ratio for ratio in ratios if not math.isnan(ratio)]
    return geometric_mean(measured) if measured else math.nan


KERNEL_COLUMNS = (
    "kernel",
    "kiln µs",
    "best peer µs",
    "next peer µs",
    "speed-up",
    "target",
    "of target",
    "of peak",
    "of copy",
)


def kernel_row(r: Result) -> str:
    sparse = sorted(SPARSE & r.peers.keys(), key=r.peers.__getitem__)
    peers = [f"{name} {microseconds(r.peers[name])}" for name in [r.ranking[0], *sparse, *r.ranking[1:]]]
    ratios = [f"{ratio:.2f}" for ratio in (r.speed_up, r.target, r.of_target)]
    limits = [f"{r.peak / r.time:.0%}", ""] if r.peak > r.copy else ["", f"{r.copy / r.time:.0%}"]
    return row([f"{r.family}/{r.name}", microseconds(r.time), *[*peers, ""][:2], *ratios, *limits])


def kernels(results: list[Result]) -> str:
    ordered = [r for members in by_family(results).values() for r in members]
    return "\n".join([header(KERNEL_COLUMNS), *map(kernel_row, ordered)])


def families(results: list[Result]) -> str:
    lines = [header(("family", "kernels", "speed-up", "target", "of target", "worst speed-up", "under 0.9"))]
    for family, members in (by_family(results) | {"all": results}).items():
        means = [mean(getattr(r, figure) for r in members) for figure in ("speed_up", "target", "of_target")]
        worst = min((r.speed_up for r in members if r.kiln), default=math.nan)
        losses = sum(r.speed_up < 0.9 for r in members)
        lines.append(row([family, len(members), *(f"{x:.2f}" for x in (*means, worst)), losses]))
    return "\n".join(lines)


def contestants(results: list[Result]) -> str:
    """Each one's time over kiln's, on the kernels that both ran."""
    groups = by_family(results) | {"all": results}
    entrants = dict.fromkeys(name for r in results for name in r.kiln)
    lines = [header((f"time over {next(iter(entrants), 'kiln')}'s", *groups, "kernels"))]
    for name in [*list(entrants)[1:], *sorted({name for r in results for name in r.peers})]:
        lags = [mean((r.kiln | r.peers).get(name, math.nan) / r.time for r in g) for g in groups.values()]
        lines.append(
            row([name, *(f"{lag:.2f}" for lag in lags), sum(name in r.kiln | r.peers for r in results)])
        )
    return "\n".join(lines)


def chart(results: list[Result]) -> str:
    """A row for each family, a dot for each kernel, on a logarithmic axis."""
    groups = by_family([r for r in results if r.kiln])
    ratios = [r.speed_up for members in groups.values() for r in members]
    low, high = math.floor(math.log2(min(*ratios, 0.5))), math.ceil(math.log2(max(*ratios, 2)))
    width, left, right, top, step = 760, 90, 690, 62, 40
    bottom = top + step * len(groups)

    def x(ratio: float) -> float:
        return round(left + (right - left) * (math.log2(ratio) - low) / (high - low), 1)

    def text(at: float, y: float, words: str, style: str = "") -> str:
        return f'<text x="{at}" y="{y}" {style}>{escape(words)}</text>'

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {bottom + 32}" width="{width}" '
        'font-family="sans-serif" font-size="13" fill="#1f2328">',
        '<rect width="100%" height="100%" rx="6" fill="#fff"/>',
        text(16, 26, "kiln's speed over the fastest peer", 'font-size="16" font-weight="bold"'),
        text(
            16,
            46,
            "A dot for each kernel; the bar and the figure are the family's geometric mean.",
            'fill="#59636e"',
        ),
    ]
    for power in range(low, high + 1):
        at, colour = x(2.0**power), "#d1d9e0" if power else "#59636e"
        parts.append(f'<path d="M{at} {top}V{bottom}" stroke="{colour}"/>')
        parts.append(text(at, bottom + 18, f"{2.0**power:g}×", 'text-anchor="middle"'))
    for n, (family, members) in enumerate(groups.items()):
        y, middle = top + step * n + step // 2, mean(r.speed_up for r in members)
        for m, r in enumerate(members):
            colour = "#0969da" if r.speed_up >= 1 else "#bc4c00"
            parts.append(
                f'<circle cx="{x(r.speed_up)}" cy="{y + 5 * (m % 3 - 1)}" r="4" fill="{colour}" opacity=".6">'
                f"<title>{escape(r.name)}: {r.speed_up:.2f}× {escape(r.ranking[0])}</title></circle>"
            )
        parts.append(f'<path d="M{x(middle)} {y - 14}v28" stroke="#1f2328" stroke-width="3"/>')
        parts += [text(16, y + 4, family), text(right + 16, y + 4, f"{middle:.2f}×", 'font-weight="bold"')]
    return "\n".join([*parts, "</svg>"])


VIEWS = {"kernels": kernels, "families": families, "contestants": contestants, "chart": chart}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("view", choices=VIEWS)
    parser.add_argument("saved", nargs="+", type=Path, metavar="FILE.json")
    options = parser.parse_args()
    print(VIEWS[options.view](load(options.saved)))
