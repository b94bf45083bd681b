"""Past a limit kiln says which, in bounded memory. Below it, large jobs work and grow in proportion."""

import os
import resource
import subprocess

import pytest
from plans import graph, kernel

ENDLESS = {
    "def f(n): return f(n + 1)\nf(0)": "limit of 200",
    "x = " + "(" * 300 + "1" + ")" * 300: "limit of 200",
    "x = " + "-" * 100_000 + "1": "limit of 200",
    "x = 'a'" + "[0]" * 100_000: "limit of 200",
    "".join(" " * i + "if 1:\n" for i in range(300)) + " " * 300 + "pass": "limit of 200",
    "#" * (4 << 20) + "\n": "4 MiB",
    "x = 9**9**9": "64 bits",
    "x = zeros((1,) * 33)": "limit of 32",
    "x = []; x.append(x); array(x)": "limit of 32",
    "for i in range(10**12): pass": "a million",
    "def k(x: f32):\n for i in range(10**12): x = -x\n return x": "a million",
    "x = list(range(10**12))": "a million",
    "def f(n): return n and f(n - 1) + f(n - 1)\nf(60)": "a million",
    "x = (1,)\nfor i in range(60): x = (x, x)\nx == x": "a million",
    "x = [0] * 10**12": "512 MiB",
    "x = 'a'\nfor i in range(60): x = x + x": "512 MiB",
    "x = arange(10**9)": "512 MiB",
    "x = sin(ones((10**5, 10**5)))": "512 MiB",
    "x = int(sum(broadcast_to(1, (10**6, 10**6))))": "512 MiB",
    "def k(x: f32[2**44 + 1]): return x": "2^46 bytes",
}


def limited(which, most):
    return lambda: resource.setrlimit(which, (most, most))


@pytest.mark.packaging  # a sanitizer needs more address space
@pytest.mark.parametrize("position", range(len(ENDLESS)))
def test_a_limit_is_named_within_a_gigabyte(kiln, position):
    text, limit = list(ENDLESS.items())[position]
    done = kiln("explain", kiln.plan(text), status=1, preexec_fn=limited(resource.RLIMIT_AS, 10**9))
    assert limit in done.stderr.splitlines()[0]


def test_a_small_stack_gives_an_error(kiln):
    plan = kiln.plan("def f(n): return " + "[" * 150 + "f(n + 1)" + "]" * 150 + "\nf(0)")
    done = kiln("explain", plan, status=1, preexec_fn=limited(resource.RLIMIT_STACK, 256 << 10))
    assert "too deep for this thread's stack" in done.stderr


def test_long_chains_need_no_depth(kiln):
    assert graph(kiln, kernel("return x" + " + x" * 20_000)).count(" add ") == 20_000


GROWING = {
    "operations": kernel("for i in range(10 * N):\n    x = x * 1.5 + i if i % 2 else x - 1\nreturn x"),
    "folds": kernel("for i in range(N):\n    x = x - sum(x) if i % 2 else x * max(x)\nreturn x"),
    "kernels": "for i in range(N):\n @export(f'k{i}')\n def k(x: f32[i % 50 + 1]): return x * i",
}


def pages_touched(kiln, text):
    """A measure of memory that, unlike the peak resident size, owes nothing to the parent process."""
    words = [kiln, "gen", kiln.plan(text), "--target", "native", "-o", kiln.folder / "k.c"]
    with subprocess.Popen(words) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return usage.ru_minflt


@pytest.mark.packaging
@pytest.mark.parametrize("name", GROWING)
def test_memory_grows_in_proportion(kiln, name):
    small, large = (pages_touched(kiln, f"N = {n}\n{GROWING[name]}") for n in (100, 1000))
    assert large < 15 * small


def test_cells_far_apart(kiln):
    plan = kiln.plan("""
        def product(a: f64[2, 1], b: f64[1, 1]) -> Strided[f64[2, 1], (2**28, 1)]: return a @ b
        def rows(x: Strided[f32[3, 20], (2**31 + 5, 1)], y: Mut[Strided[f32[20, 3], (1, 2**32)]], i: i32):
            y += x.T * sum(x[i])
    """)
    kiln("check", plan, "--target", "native")


@pytest.mark.packaging
@pytest.mark.parametrize("backend", ["c", "llvm"])
def test_more_cells_than_32_bits_count(kiln, sh, backend):
    kiln.needs(backend)
    plan = kiln.plan("""
        def tail(x: u8[2**16 + 1, 2**16], y: Mut[u8[2**32 + 9]], i: i64):
            y[i] = 3
            y[-20:] += x[-1, -20:]
            return sum(x[::-8, 7]), x.reshape(-1)[i]
    """)
    kiln("gen", plan, "--backend", backend, "--target", "native", "-o", "tail.o")
    (kiln.folder / "main.c").write_text(r"""
        #include "tail.h"
        #include <stdio.h>
        #include <sys/mman.h>
        int main(void)
        {
            size_t far = (size_t)1 << 32;
            int untouched = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
            uint8_t *x = mmap(NULL, 3 * far, PROT_READ | PROT_WRITE, untouched, -1, 0);
            uint8_t *y = x + far + far / 2, cell;
            int64_t total;
            x[7] = 1, x[far + 7] = 20, x[far + 65534] = 5;
            int status = tail(x, y, far + 7, &total, &cell);
            printf("%d %d %d %d", status, (int)total, cell, y[far + 7]);
        }
    """)
    sh("cc", "main.c", "tail.o", "-lm", "-o", "main", cwd=kiln.folder)
    assert sh(kiln.folder / "main").stdout == "0 21 20 8"
