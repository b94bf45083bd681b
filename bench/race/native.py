"""Compiles and loads the contestants that are written in C. Each has `setup(args)` and `run(args)`."""

import ctypes
import functools
import hashlib
import os
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from settings import CACHE


@functools.cache
def identity(compiler: str) -> str:
    """Changes with the compiler's version, and with what `-march=native` means here."""
    command = [compiler, "-march=native", "-dM", "-E", "-x", "c", os.devnull]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def build(
    source: str,
    compiler: str,
    flags: Sequence[str],
    link: Sequence[str] = (),
    folder: Path = CACHE,
    language: str = "c",
) -> ctypes.CDLL:
    """Reuses what `folder` holds from the same recipe."""
    recipe = repr((source, identity(compiler), flags, link))
    library = folder / f"{hashlib.sha256(recipe.encode()).hexdigest()[:24]}.so"
    if not library.exists():
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as work:
            compiled, linked = f"{work}/kernel.o", f"{work}/kernel.so"
            command = [compiler, *flags, "-fPIC", "-w", "-c", "-x", language, "-", "-o", compiled]
            subprocess.run(command, input=source, text=True, check=True)
            # Linked apart, since linking with -ffast-math makes the whole process flush subnormals.
            subprocess.run(
                ["gcc", "-shared", "-Wl,-Bsymbolic", compiled, *link, "-lm", "-o", linked], check=True
            )
            os.replace(linked, library)
    return ctypes.CDLL(str(library), os.RTLD_DEEPBIND)  # each BLAS keeps its own cblas_* symbols


def libraries_in(folder: Path) -> list[str]:
    return [f"-L{folder}", f"-Wl,-rpath,{folder}"]
