"""Fixtures for the tests that drive the `kiln` command.

$KILN names the command under test, and build/kiln is the default. What was built with it lies beside it.
"""

import os
import subprocess
import textwrap
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parent.parent
PROGRAM = Path(os.environ.get("KILN", ROOT / "build" / "kiln")).resolve()


def execute(*command, status=0, env=None, **options):
    """Runs a command, asserts its exit status unless that is None, and returns the finished process."""
    done = subprocess.run(
        [str(word) for word in command],
        capture_output=True,
        text=True,
        errors="replace",
        env=os.environ | {name: str(value) for name, value in (env or {}).items()},
        check=False,
        **{"timeout": 600} | options,
    )
    assert status in (None, done.returncode), (
        f"{done.args} gave {done.returncode}\n{done.stdout}{done.stderr}"
    )
    return done


class Kiln:
    """The command, run in a folder of its own: `kiln("gen", plan, "-o", "x.c", status=1).stderr`."""

    path = PROGRAM
    build = PROGRAM.parent
    root = ROOT

    def __init__(self, folder):
        self.folder = folder

    def __call__(self, *arguments, **options):
        return execute(self.path, *arguments, **{"cwd": self.folder} | options)

    def __fspath__(self):
        return str(self.path)

    __str__ = __fspath__

    def plan(self, text, name="test.plan"):
        """Saves a plan, dedented, and returns its path."""
        path = self.folder / name
        path.write_text(textwrap.dedent(text), encoding="utf-8")
        return path

    def run(self, plan, kernel, *options, outputs=1, **inputs):
        """`kiln run` on arrays and numbers. Returns a list: the results, then the Mut parameters."""
        words = []
        for name, value in inputs.items():
            if isinstance(value, np.ndarray | np.generic):
                np.save(self.folder / f"{name}.npy", value)
                words.append(f"{name}={name}.npy")
            else:
                words.append(f"{name}={value}")
        files = [self.folder / f"output-{i}.npy" for i in range(outputs)]
        self("run", plan, kernel, *words, *options, *(word for file in files for word in ("-o", file)))
        return [np.load(file) for file in files]

    def backends(self):
        """Those that this build has, from "c", "llvm" and "tcc"."""
        return self("--version").stdout.partition("back ends:")[2].split()

    def needs(self, backend):
        if backend not in self.backends():
            pytest.skip(f"kiln was built without {backend}")


@pytest.fixture
def kiln(tmp_path):
    return Kiln(tmp_path)


@pytest.fixture(scope="module")
def module_kiln(tmp_path_factory):
    """The same, for fixtures that a whole file shares."""
    return Kiln(tmp_path_factory.mktemp("module"))


@pytest.fixture(scope="session")
def sh():
    """Runs any other command: `sh("cc", source, "-o", program, cwd=folder).stdout`."""
    return execute


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    """The prefix of an installed kiln, which has since been moved to a path with a space."""
    folder = tmp_path_factory.mktemp("installed")
    execute("cmake", "--install", PROGRAM.parent, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved here")
