"""Runs the manual's examples. A page's blocks are taken in order, in a folder of their own:

- a block whose first line is a comment holding only a file name is saved under that name;
- Python that imports kiln starts a script, which later Python blocks continue;
- any other Python that defines a kernel is a plan, and must pass `kiln check`;
- C with a main function and no name is linked with libkiln and run;
- shell commands are run if they name a file that the page has saved.
"""

import os
import re
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.packaging

ROOT = Path(__file__).resolve().parent.parent
PAGES = [ROOT / "README.md", ROOT / "examples/README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
FILE_NAME = re.compile(r"(?:#|/\*|//|!) (Makefile|[\w-]+\.\w+)(?: \*/)?\n")
KERNEL = re.compile(r"^ *def \w+\(\s*\w+: ", re.MULTILINE)


def page_name(page):
    return str(page.relative_to(ROOT))


@pytest.fixture
def environment(kiln, installed):
    library = next(installed.glob("lib*"))
    return {
        "PATH": f"{installed}/bin:{Path(sys.executable).parent}:{os.environ['PATH']}",
        "CMAKE_PREFIX_PATH": installed,
        "CPATH": installed / "include",
        "LIBRARY_PATH": library,
        "LD_LIBRARY_PATH": library,
        "PYTHONPATH": kiln.build / "python",
    }


@pytest.mark.parametrize("page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=page_name)
def test_examples_work(kiln, sh, environment, page):
    def run(*command):
        sh(*command, cwd=kiln.folder, env=environment)

    for folder in ("examples", "bench"):
        (kiln.folder / folder).symlink_to(ROOT / folder)
    saved, script = [], ""
    for language, text in BLOCK.findall(page.read_text()):
        if named := FILE_NAME.match(text):
            saved.append(named[1])
            (kiln.folder / named[1]).write_text(text)
        if language == "python" and (script or re.search("^import kiln$", text, re.MULTILINE)):
            script += text
        elif language == "python" and KERNEL.search(text):
            kiln("check", kiln.plan(text), "--backend", "c", "--target", "native")
        elif language == "c" and not named and "int main(" in text:
            (kiln.folder / "example.c").write_text(text)
            run("sh", "-ec", "cc -Wall -Werror example.c -lkiln -lm -o example; ./example")
        elif language == "sh" and any(name in text for name in saved):
            run("bash", "-ec", text.replace(" && ", "\n"))  # -e overlooks a failure before &&
    if script:
        (kiln.folder / "example.py").write_text(script)
        run(sys.executable, "example.py")


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\(([^)#:]+)(?:#[^)]*)?\)", BLOCK.sub("", page.read_text()))
    assert [link for link in links if not (page.parent / link).exists()] == []
