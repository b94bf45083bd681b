"""From a saved race, each other back end's speed as a share of the C back end's: `speed.py FILE.json`."""

import json
import sys
from collections import defaultdict
from pathlib import Path
from statistics import geometric_mean

# Each column's entrant, and the shortest kernel that counts for it.
COLUMNS = {"LLVM": ("kiln-llvm", 0.0), "ORC": ("kiln-orc", 1e-6), "libtcc": ("kiln-tcc", 1e-6)}


def summary(kernels: dict[str, dict[str, float]], entrant: str, shortest: float) -> str:
    shares = {name: t["kiln"] / t[entrant] for name, t in kernels.items() if t["kiln"] >= shortest}
    if not shares:
        return ""
    worst = min(shares, key=shares.__getitem__)
    return f"{geometric_mean(shares.values()):.2f} ({shares[worst]:.2f} `{worst}`)"


def main() -> None:
    families: dict[str, dict[str, dict[str, float]]] = defaultdict(dict)
    for kernel in json.loads(Path(sys.argv[1]).read_text())["kernels"]:
        families[kernel["family"]][kernel["name"]] = kernel["kiln"]
    print("| Mean (worst) |", " | ".join(COLUMNS), "|\n|---|" + "---|" * len(COLUMNS))
    for family, kernels in families.items():
        print(f"| {family} |", " | ".join(summary(kernels, *column) for column in COLUMNS.values()), "|")


if __name__ == "__main__":
    main()
