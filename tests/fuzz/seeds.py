"""Writes a target's first inputs: `seeds.py TARGET FOLDER`."""

import io
import json
import re
import struct
import sys
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[2]


def npy():
    for n, dtype in enumerate(["<f4", ">f8", "<i4", ">i8", "u1", "?", "<f2"]):
        for shape in [(), (3,), (2, 0), (2, 3, 2)]:
            file = io.BytesIO()
            np.lib.format.write_array(file, np.ones(shape, dtype, order="CF"[n % 2]), (n % 3 + 1, 0))
            yield file.getvalue()


def safetensors():
    for dtype, size in {"F32": 4, "F64": 8, "F16": 2, "BF16": 2, "I64": 8, "U8": 1, "BOOL": 1}.items():
        tensors = {
            name: {"dtype": dtype, "shape": [2, 3], "data_offsets": [6 * size * n, 6 * size * (n + 1)]}
            for n, name in enumerate(["\u00e9\U0001f600\n", "w"])
        }
        header = json.dumps({"__metadata__": {"format": "pt"}} | tensors).encode()
        yield struct.pack("<Q", len(header)) + header + bytes(range(12 * size))


def plan():
    """Whole plans, each function alone, and the plans that the docs and the tests hold."""
    for path in [
        *ROOT.glob("bench/**/*.plan"),
        *ROOT.glob("examples/**/*.plan"),
        *ROOT.glob("tests/**/*.plan"),
    ]:
        yield from (part.encode() for part in re.split(r"\n\n\n", path.read_text()))
    for path in [*ROOT.glob("docs/*.md"), *ROOT.glob("tests/**/*.py")]:
        for part in re.findall(r'(?s)(?:```python\n|""")(.*?)(?:```|""")', path.read_text()):
            if "def " in part:
                yield part.encode()


def tuning():
    heading = "kiln tuning 1\n# a note\nkernel k\n  nest 9; id 0\n    "
    yield f"{heading}strategy 1 of 2\r\n".encode("utf-16")
    for sizes in ("3x8x1", "4x4", "9x1x1", "2x16x1"):
        for lanes, edge in (("1", "mask"), ("1 0", "halves"), ("none", "overlap"), ("0", "narrow")):
            tile = f"tile {sizes}, lanes along {lanes}, 16 bytes, edge {edge}, unroll 2, innermost 0"
            yield (heading + tile).encode()


if __name__ == "__main__":
    for number, seed in enumerate(globals()[sys.argv[1]]()):
        Path(sys.argv[2], f"seed-{number}").write_bytes(seed)
