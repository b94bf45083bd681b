"""Times kiln's kernels against their peers. README.md says how to read the figures."""

import argparse
import datetime
import json
import re
import shlex
import subprocess
import sys
import tempfile
import warnings
from dataclasses import asdict
from pathlib import Path

import fresh
import report
from entrants import ENTRANTS
from settings import CLANG, ROOT, Settings

PACKAGES = ("libxsmm", "mkl", "openblas", "onednn", "numpy", "pytorch", "jax", "onnxruntime")


def names(text: str) -> list[str]:
    return [name for name in text.split(",") if name]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/race/run", description=__doc__)
    add = parser.add_argument
    add("plans", nargs="*", type=Path, help="by default, all of bench/workloads")
    add(
        "--fresh", type=int, nargs="+", default=[], metavar="SEED", help="race random shapes from these seeds"
    )
    add("--special", action="store_true", help="race @sequential products and a sparse operator")
    add("--only", default="", metavar="REGEX", help="only kernels whose FAMILY/NAME matches")
    add("--kiln", type=names, default=["kiln"], help=f"'all', or any of {','.join(ENTRANTS)}")
    add("--options", type=shlex.split, default=[], help="more for `kiln gen`: --options='--tuning FILE'")
    add("--peers", type=names, help="by default all; gcc always runs")
    add("--target", choices=["native", "x86-64-v3"], default="native", help="for the peers too")
    add("--threads", type=int, default=1)
    add(
        "--offset", type=int, default=0, help="bytes past a cache line at which arrays start; malloc gives 16"
    )
    add("--rounds", type=int, default=Settings.rounds)
    add("--save", type=Path, metavar="FILE.json", help="every time measured, for report.py")
    options = parser.parse_args()
    options.kiln = list(ENTRANTS) if options.kiln == ["all"] else options.kiln
    if unknown := set(options.kiln) - ENTRANTS.keys():
        parser.error(f"--kiln has no {', '.join(unknown)}")
    return options


def describe(settings: Settings) -> dict[str, object]:
    def output(*command: str) -> str:
        return subprocess.run(command, capture_output=True, text=True, cwd=ROOT).stdout.strip()

    cpu = json.loads(output("lscpu", "--json"))["lscpu"]
    fields = ("Model name:", "CPU family:", "Model:", "L1d cache:", "L2 cache:", "L3 cache:")
    installed = (path.stem.rsplit("-", 2) for path in Path(sys.prefix, "conda-meta").glob("*.json"))
    return {
        "date": datetime.date.today().isoformat(),
        "commit": output("git", "rev-parse", "--short", "HEAD"),
        "processor": {row["field"].rstrip(":"): row["data"] for row in cpu if row["field"] in fields},
        "versions": {name: version for name, version, _ in sorted(installed) if name in PACKAGES}
        | {compiler: output(compiler, "-dumpversion") for compiler in ("gcc", CLANG)},
        "settings": asdict(settings),
    }


def main() -> None:
    options = parse_options()
    settings = Settings(options.target, options.threads, options.offset, options.rounds)
    settings.apply()
    warnings.simplefilter("ignore")
    import contest
    import oracle
    import special

    peers = {"gcc", *(contest.PEERS if options.peers is None else options.peers)}
    if unknown := peers - set(contest.PEERS):
        sys.exit(f"there is no peer {', '.join(unknown)}: choose from {','.join(contest.PEERS)}")
    about = describe(settings) | {"seeds": options.fresh}
    results: list[report.Result] = []
    with tempfile.TemporaryDirectory() as work:
        plans = [plan.resolve() for plan in options.plans]
        plans += [plan for seed in options.fresh for plan in fresh.write(seed, Path(work, str(seed)))]
        plans += special.write(Path(work)) if options.special else []
        print(report.header(report.KERNEL_COLUMNS))
        for plan in plans or sorted(ROOT.glob("bench/workloads/*.plan")):
            for kernel in oracle.load(plan, oracle.numpy_operations()).values():
                if not re.search(options.only, f"{plan.stem}/{kernel.name}"):
                    continue
                results.append(
                    contest.Contest(plan, kernel, settings).run(options.kiln, peers, options.options)
                )
                print(report.kernel_row(results[-1]), flush=True)
                if options.save:
                    report.save(options.save, about, results)
    if not results:
        sys.exit(f"no kernel matches '{options.only}'")
    print("", report.families(results), "", report.contestants(results), sep="\n")
    if failed := [f"{r.family}/{r.name} ({', '.join(r.failed)})" for r in results if r.failed]:
        sys.exit(f"kiln failed on {', '.join(failed)}")


if __name__ == "__main__":
    main()
