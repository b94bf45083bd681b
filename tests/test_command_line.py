"""The command's options, exit statuses and outputs, and what it leaves behind when it fails."""

import itertools
import json
import os
import resource
import shlex
import signal
import subprocess
import time

import numpy as np
import pytest

PLAN = """
    N = 5

    def scale(x: f32[N], factor: f32):
        return factor * x

    def product(a: f32[9, 7], b: Packed[f32[7, 5]]):
        return a @ b
"""
QUICK = ("--target", "native")


@pytest.fixture
def plan(kiln):
    return kiln.plan(PLAN)


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def script(folder, text):
    """A stand-in for the compiler, as a value for $CC."""
    path = folder / "the compiler"
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return shlex.quote(str(path))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "no command"),
        ("build test.plan", "unknown command 'build'"),
        ("gen test.plan", "needs one -o"),
        ("gen -o x.c", "expected: kiln gen PLAN"),
        ("gen test.plan -o", "-o needs a value"),
        ("gen test.plan -o x.cpp", "must end in .c"),
        ("gen test.plan -o x.c --fast", "unknown option '--fast'"),
        ("gen test.plan -o x.c --threads 2", "does not take --threads"),
        ("gen test.plan -o x.c --target avx", "unknown target 'avx'"),
        ("gen test.plan -o x.c -D N", "NAME=VALUE"),
        ("gen test.plan -o x.o --backend tcc", "only runs kernels"),
        ("gen test.plan -o x.c --backend llvm", "comes from --backend c"),
        ("gen test.plan -o x.ll --backend c", "needs --backend llvm"),
        ("tune test.plan -o ./test.plan", "is the plan"),
        ("gen test.plan -o x.c --depfile test.plan", "is the plan"),
        ("check test.plan --threads 1,0", "from 1 to"),
        ("bench test.plan --threads 1,2", "only kiln check takes a list"),
        ("run test.plan scale factor=1 -o y.npy", "scale needs x=VALUE, of type f32[5]"),
        ("run test.plan scale y=1 -o y.npy", "parameter of scale(x, factor)"),
        ("run test.plan scale factor=1", "needs 1 -o FILE"),
    ],
)
def test_a_wrong_command_line_is_status_2(kiln, plan, words, message):
    assert message in kiln(*words.split(), status=2).stderr
    assert list(kiln.folder.iterdir()) == [plan]


def test_help_and_both_manuals_have_every_option(kiln):
    options = [word for word in kiln("--help").stdout.split() if word.startswith("--")]
    manual = (kiln.root / "docs/kiln.1").read_text().replace("\\-", "-")
    page = (kiln.root / "docs/command-line.md").read_text() + "--output --define"
    assert len(options) > 10
    assert [option for option in options if option not in manual or option not in page] == []
    assert "--json" in kiln("bench", "--help").stdout
    assert "--json" not in kiln("gen", "-h").stdout


@pytest.mark.parametrize("backend", ["c", "llvm"])
@pytest.mark.parametrize("extension", ["s", "o", "a", "so"])
def test_each_output_links_and_is_reproducible(kiln, plan, sh, backend, extension):
    kiln.needs(backend)
    output = kiln.folder / f"-my kernels.{extension}"
    command = ("gen", plan, "-o", output.name, "--backend", backend, "-D", "N=3", "--prefix", "my_", *QUICK)
    kiln(*command)
    first = snapshot(kiln.folder)
    kiln(*command)
    assert snapshot(kiln.folder) == first
    assert set(first) == {plan, output, output.with_suffix(".h")}
    main = """#include "-my kernels.h"
        int main(void) { float x[] = {1, 2, 3}, y[3]; return my_scale(x, 2, y) || y[2] != 6; }"""
    (kiln.folder / "main.c").write_text(main)
    sh("cc", "main.c", output, "-lm", cwd=kiln.folder)
    sh(kiln.folder / "a.out")


def test_make_reads_the_depfile(kiln, sh):
    table = kiln.folder / "a $table #1.npy"
    np.save(table, np.ones(3))
    plan = kiln.plan(f"def f(x: f64[3]): return x + load('{table.name}')", "a plan.plan")
    kiln("gen", plan.name, "-o", "f.c", "--depfile", "f.d")
    (kiln.folder / "Makefile").write_text("f.c:\n\ttrue\ninclude f.d\n")
    sh("make", "--question", cwd=kiln.folder)
    os.utime(table, (time.time() + 9,) * 2)
    sh("make", "--question", cwd=kiln.folder, status=1)


def test_a_link_is_followed_and_a_device_is_written(kiln, plan):
    (kiln.folder / "real.c").write_text("old")
    (kiln.folder / "link.c").symlink_to("real.c")
    assert kiln("gen", plan.name, "-o", "link.c", "--depfile", "/dev/stdout").stdout == "link.c: test.plan\n"
    assert (kiln.folder / "link.c").is_symlink()
    assert "scale" in (kiln.folder / "real.c").read_text()


class TestFailuresChangeNothing:
    @pytest.fixture(autouse=True)
    def old_outputs(self, kiln, plan, monkeypatch):
        for name in ("x.c", "x.o", "x.h", "started"):
            (kiln.folder / name).write_text("")
        (kiln.folder / "folder.h").mkdir()
        kiln.plan("def f(x: f32[2, 3]):\n    return x @ x\n", "wrong.plan")
        monkeypatch.setenv("TMPDIR", str(kiln.folder))

    def fails(self, kiln, *words, **options):
        before = snapshot(kiln.folder)
        message = kiln("gen", *words, status=1, **options).stderr
        assert snapshot(kiln.folder) == before
        return message

    def test_a_wrong_plan(self, kiln):
        assert self.fails(kiln, "wrong.plan", "-o", "x.c").startswith("wrong.plan:2:")

    def test_a_wrong_path(self, kiln, plan):
        assert "cannot read none.plan: No such file" in self.fails(kiln, "none.plan", "-o", "x.c")
        assert "cannot read folder.h: Is a directory" in self.fails(kiln, "folder.h", "-o", "x.c")
        assert "4 MiB" in self.fails(kiln, "/dev/zero", "-o", "x.c")
        assert "cannot write none/x.c: No such file" in self.fails(kiln, plan, "-o", "none/x.c")
        assert "cannot write folder.h: it is a folder" in self.fails(kiln, plan, "-o", "folder.c")
        assert "x.h is named for two outputs" in self.fails(kiln, plan, "-o", "x.c", "--depfile", "x.h")

    def test_a_failing_compiler(self, kiln, plan):
        partial = script(
            kiln.folder, 'for last; do :; done; echo junk > "$last"; touch "$TMPDIR/own"; exit 3'
        )
        for compiler, message in [
            (partial, "exit status 3"),
            ("no-cc", "cannot run no-cc"),
            ("true", "nothing"),
        ]:
            assert message in self.fails(kiln, plan, "-o", "x.o", env={"CC": compiler})

    def test_no_room(self, kiln, plan):
        def limit():
            resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))

        assert "cannot write x.c: File too large" in self.fails(kiln, plan, "-o", "x.c", preexec_fn=limit)
        assert "No space left" in self.fails(kiln, plan, "-o", "x.c", "--depfile", "/dev/full")

    @pytest.mark.packaging
    def test_each_allocation_failing(self, kiln, plan, sh, tmp_path_factory):
        library = tmp_path_factory.mktemp("preload") / "fail.so"
        source = """#include <errno.h>
            #include <stdlib.h>
            void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
            static int n;
            static int fails(void) { return n++ >= atoi(getenv("GRANTED")) && (errno = ENOMEM); }
            void *malloc(size_t n) { return fails() ? NULL : __libc_malloc(n); }
            void *calloc(size_t n, size_t m) { return fails() ? NULL : __libc_calloc(n, m); }
            void *realloc(void *p, size_t n) { return fails() ? NULL : __libc_realloc(p, n); }"""
        sh("cc", "-shared", "-fPIC", "-xc", "-", "-o", library, input=source)
        before = snapshot(kiln.folder)
        for granted in itertools.count():
            env = {"LD_PRELOAD": library, "GRANTED": granted}
            done = kiln("gen", plan, "-o", "x.c", *QUICK, env=env, status=None)
            if done.returncode == 0:
                break
            assert (done.returncode, "memory" in done.stderr) == (1, True), done.stderr
            assert snapshot(kiln.folder) == before
        assert granted > 3
        assert snapshot(kiln.folder).keys() == before.keys()

    @pytest.mark.parametrize("interrupt", [signal.SIGINT, signal.SIGTERM])
    def test_an_interrupt(self, kiln, plan, interrupt):
        started = kiln.folder / "started"
        environment = os.environ | {"CC": script(kiln.folder, "echo > started; sleep 600")}
        before = snapshot(kiln.folder) | {started: b"\n"}
        with subprocess.Popen(
            [kiln, "gen", plan, "-o", "x.o"],
            cwd=kiln.folder,
            env=environment,
            stderr=subprocess.PIPE,
            preexec_fn=lambda: signal.signal(interrupt, signal.SIG_DFL),
        ) as process:
            while not started.read_text() and process.poll() is None:
                time.sleep(0.01)
            process.send_signal(interrupt)
            assert b"interrupted" in process.communicate(timeout=60)[1]
        assert process.returncode == -interrupt
        assert snapshot(kiln.folder) == before


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("out[4] = 7;", "out[1, 1] is 7 (0x40e00000), but the interpreter gives"),
        ("out[5] = before;", "out[1, 2] is unwritten"),
        ("out[0] += 0 * x[6];", "an access outside its arguments"),
        ("out[0] += 0 * x[-1];", "through c on generic with 3 threads: Segmentation fault"),
        ("*(float *)x = 1;", "a write to an input"),
        ("y[1] = 0;", "wrote between or beside the cells of y"),
        ("status = 2;", "it returned 2"),
    ],
)
def test_check_catches_a_miscompiled_kernel(kiln, fault, message):
    plan = kiln.plan("""
        def f(x: f32[2, 3], y: Mut[Strided[f32[2], (2,)]]):
            y += 1
            return x + 1
    """)
    (kiln.folder / "fault.c").write_text(f"""
        #undef f_with
        int right(const void *, const float *, float *, float *);
        int f_with(const void *context, const float *x, float *y, float *out) {{
            float before = out[5];
            int status = right(context, x, y, out);
            {fault.replace("0 * x", "0 > 2 + x")}
            return status;
        }}""")
    done = kiln(
        *("check", plan, "--backend", "c", "--target", "generic"),
        env={"CC": "cc -O0 -Df_with=right fault.c", "ASAN_OPTIONS": "handle_segv=0"},
        status=1,
    )
    assert message in done.stderr
    assert "WRONG f" in done.stdout


def test_check_finds_inputs_that_suit_the_kernel(kiln):
    plan = kiln.plan("""
        def rows(x: f32[40, 3], at: i32[20]):
            return x[at * 4 + 3]

        def far_apart(a: f64[2, 1], b: f64[1, 1]) -> Strided[f64[2, 1], (2**28, 1)]:
            return a @ b

        def never(x: f32[4], at: i64):
            return x[at * 0 + 9]
    """)
    done = kiln("check", plan, *QUICK)
    assert "3 of 3 kernels match" in done.stdout
    assert [line.split(":")[1] for line in done.stderr.splitlines()] == [" never"]


@pytest.mark.parametrize("backend", ["interp", "c", "llvm", "tcc"])
def test_run_passes_any_number_of_arguments(kiln, backend):
    if backend != "interp":
        kiln.needs(backend)
    kinds = {"f32": 0.5, "i32": -3, "f64": 0.25, "u8": 200, "i64": 2**40, "bool": True}
    scalars = {f"{kind}_{i}": value for i in range(9) for kind, value in kinds.items()}
    parameters = ", ".join(f"{name}: {name.partition('_')[0]}" for name in scalars)
    stacked = ", ".join(f"astype({name}, f64) * {i}" for i, name in enumerate(scalars))
    plan = kiln.plan(f"""
        def f({parameters}, c: Mut[ColMajor[f64[2, 3]]]):
            c += 1
            return stack([{stacked}])
    """)
    c = np.arange(6.0).reshape(2, 3)
    result, updated = kiln.run(plan, "f", "--backend", backend, outputs=2, c=c, **scalars)
    assert result.tolist() == [i * value for i, value in enumerate(scalars.values())]
    assert (updated == c + 1).all()


def test_run_refuses_what_does_not_fit(kiln):
    plan = kiln.plan("def f(x: f32[2, 3], i: i32): return x[i]")
    np.save(kiln.folder / "x.npy", np.ones((2, 3), np.float32))
    np.save(kiln.folder / "wide.npy", np.ones((3, 2)))
    for words, status, message in [
        ("x=wide.npy i=0", 1, "wide.npy holds f64[3, 2], but parameter x is f32[2, 3]"),
        ("x=x.npy i=2", 1, "KILN_BAD_INDEX"),
        ("x=x.npy i=0.5", 2, "i is i32"),
        ("x=x.npy i=4294967296", 2, "i is i32"),
        ("x=x.npy i=0 i=1", 2, "i is given twice"),
    ]:
        done = kiln("run", plan, "f", *words.split(), "-o", "y.npy", "--backend", "interp", status=status)
        assert message in done.stderr
        assert not (kiln.folder / "y.npy").exists()


def test_bench_counts_the_work(kiln, plan):
    report = json.loads(kiln("bench", plan, "--json", "--only", "product").stdout)
    (row,) = report["kernels"]
    assert row["kernel"] == "product"
    assert row["gflops"] * row["seconds"] * 1e9 == pytest.approx(2 * 9 * 7 * 5, rel=1e-4)
    assert row["gb_per_s"] * row["seconds"] * 1e9 == pytest.approx(4 * (63 + 35 + 45), rel=1e-4)
