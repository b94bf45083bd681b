"""What generated code promises its callers: memory, floating-point state, names, and building it anywhere."""

import ctypes
import mmap
import multiprocessing
import re
import shutil
import threading
from pathlib import Path

import numpy as np
import pytest

pytestmark = pytest.mark.packaging

OK, NO_MEMORY, OVERLAP, BAD_INDEX = range(4)
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]
# Each way to make a shared library: the back end, the targets and the compiler.
WAYS = {
    "gcc": ("c", "native", "gcc"),
    "clang": ("c", "native", "clang"),
    "baseline": ("c", "x86-64", "gcc"),
    "generic": ("c", "generic", "gcc"),
    "llvm": ("llvm", "native", "gcc"),
}
libc, libm = ctypes.CDLL(None), ctypes.CDLL("libm.so.6")

MEMORY_PLAN = """
def column(a: f64[126, 126], b: f64[126, 1]): return a @ b
def threes(a: f32[17, 3], b: f32[3, 19]): return a @ b
def middle_sum(x: f32[3, 5, 66]): return sum(x, axis=1)
def reverse(x: f64[50, 50, 50]): return permute_dims(x, (2, 1, 0))
def packed(x: f32[5, 7], w: Packed[f32[7, 19]]): return x @ w
def padded(a: Strided[f32[2, 2], (4, 1)], b: Strided[f32[2, 3], (4, 1)], c: Mut[Strided[f32[2, 3], (4, 1)]]):
    c[...] = a @ b
def far_rows(a: f64[2, 1], b: f64[1, 1], c: Mut[Strided[f64[2, 1], (2**28, 1)]]): c[...] = a @ b
def far_cells(x: u8[2**31 + 64], y: Mut[u8[2**31 + 64]], i: i64): y[i] = x[i] + x[-1]
def far_columns(x: u8[40, 2**26]): return x[:, -3:].T
def wide(x: f32[2048, 2048]):
    t = x * 2 + sum(x, axis=0)
    t[1:] = t[:-1].copy()
    return t + t.T
def scale(x: f32[19], by: f32): return x * by
def idle_9(zero: f64[9], x: f64[9]): return zero / x, sqrt(x + 1) - 1
def idle_3(zero: f32[3], x: f32[3]): return zero / x
def idle_2(a: f32[2], b: f32[2]): return sqrt(a / b) * b
def idle_rows(x: f32[7, 3], y: f32[7]): return x / y[:, None]
def constants(x: f32[4], y: f64[2]):
    return where(x > 0, array([1.23456789, -0.0, -inf, nan], f32), x), where(y > 0, array([pi, 5e-324]), y)
def blocks(a: Strided[f32[4, 2], (4, 1)], b: Mut[Strided[f32[4, 2], (4, 1)]]): b += a
def empty(a: f32[2, 0], b: f32[0, 3]): return a @ b
def many(x: f32[3]): return tuple([x * i for i in range(12)])
def flags(keep: bool[21], flip: bool): return where(flip, ~keep, keep)
"""


class Context(ctypes.Structure):
    TASK = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_size_t)
    FOR = ctypes.CFUNCTYPE(None, ctypes.c_void_p, TASK, ctypes.c_void_p, ctypes.c_size_t)
    _fields_ = (
        ("scratch", ctypes.c_void_p),
        ("threads", ctypes.c_int),
        ("parallel_for", FOR),
        ("pool", ctypes.c_void_p),
    )


class Library:
    """A plan as a shared library, whose functions take arrays and ctypes values."""

    def __init__(self, kiln, plan, name, backend, target, compiler):
        kiln("gen", plan, "--backend", backend, "--target", target, "-o", f"{name}.so", env={"CC": compiler})
        self.code = ctypes.CDLL(str(kiln.folder / f"{name}.so"))
        self.header = (kiln.folder / f"{name}.h").read_text()

    def __getattr__(self, name):
        def call(*arguments):
            words = (ctypes.c_void_p(a.ctypes.data) if isinstance(a, np.ndarray) else a for a in arguments)
            return getattr(self.code, name)(*words)

        return call

    def size(self, macro):
        """The constant part of a size in the header."""
        return int(re.search(rf"#define {macro}\b.*?\(size_t\)(\d+)", self.header)[1])


@pytest.fixture(scope="module", params=WAYS)
def lib(request, module_kiln):
    module_kiln.needs(WAYS[request.param][0])
    return Library(module_kiln, module_kiln.plan(MEMORY_PLAN), request.param, *WAYS[request.param])


def in_child(work):
    """A crash is then one failure, and not the end of all tests."""
    child = multiprocessing.get_context("fork").Process(target=work)
    child.start()
    child.join()
    assert child.exitcode == 0


def untouched(cells, dtype):
    """Zeros that take no memory until they are used."""
    no_reserve = 0x4000
    flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | no_reserve
    return np.frombuffer(mmap.mmap(-1, cells * np.dtype(dtype).itemsize, flags), dtype)


def guarded(values, at_end):
    """A copy that starts or ends at an unreadable page."""
    page = mmap.PAGESIZE
    inside = -(-values.nbytes // page) * page
    memory = untouched(inside + 2 * page, np.uint8)
    for offset in (0, page + inside):
        assert libc.mprotect(ctypes.c_void_p(memory.ctypes.data + offset), ctypes.c_size_t(page), 0) == 0
    start = page + (inside - values.nbytes) * at_end
    copy = memory[start : start + values.nbytes].view(values.dtype).reshape(values.shape)
    copy[...] = values
    return copy


def integers(*shape, dtype=np.float32):
    return np.random.default_rng(shape).integers(-4, 5, shape).astype(dtype)


def nans(*shape, dtype=np.float32):
    return np.full(shape, np.nan, dtype)


@pytest.mark.parametrize("at_end", [False, True])
def test_no_byte_outside_an_argument_is_touched(lib, at_end):
    def work():
        for kernel, inputs, formula in [
            (lib.column, [integers(126, 126, dtype=float), integers(126, 1, dtype=float)], np.matmul),
            (lib.threes, [integers(17, 3), integers(3, 19)], np.matmul),
            (lib.middle_sum, [integers(3, 5, 66)], lambda x: x.sum(axis=1)),
        ]:
            expected = formula(*inputs)
            out = guarded(np.full_like(expected, np.nan), at_end)
            assert kernel(*(guarded(x, at_end) for x in inputs), out) == OK
            assert np.array_equal(out, expected)

        x, w, out = (guarded(a, at_end) for a in (integers(5, 7), integers(7, 19), nans(5, 19)))
        packed = guarded(nans(lib.size("packed_w_packed_bytes") // 4), at_end)
        lib.packed_pack_w(w, packed)
        assert lib.packed(x, packed, out) == OK
        assert np.array_equal(out, x @ w)

    in_child(work)


def test_padding_is_neither_used_nor_changed(lib):
    a, b, c = nans(2, 4), nans(2, 4), np.full((2, 4), 7, np.float32)
    a[:, :2] = b[:, :3] = 1
    assert lib.padded(a, b, c) == OK
    assert c.tolist() == [[2, 2, 2, 7]] * 2


def test_pointers_need_only_their_elements_alignment(lib):
    x, out = (untouched(50**3 + 1, float)[1:].reshape(50, 50, 50) for _ in range(2))
    x[...] = np.arange(50**3).reshape(x.shape)
    assert lib.reverse(x, out) == OK
    assert np.array_equal(out, x.T)


def test_offsets_past_32_bits(lib):
    c = untouched(2**28 + 1, float)
    assert lib.far_rows(np.array([2.0, 3.0]), np.array([5.0]), c) == OK
    assert (c[0], c[-1]) == (10, 15)

    x, y = untouched(2**31 + 64, np.uint8), untouched(2**31 + 64, np.uint8)
    x[2**31 + 5], x[-1] = 30, 12
    assert lib.far_cells(x, y, ctypes.c_int64(2**31 + 5)) == OK
    assert y[2**31 + 5] == 42
    assert lib.far_cells(x, y, ctypes.c_int64(2**32 + 5)) == BAD_INDEX

    x, out = untouched(40 * 2**26, np.uint8).reshape(40, -1), np.zeros((3, 40), np.uint8)
    x[:, -3:] = np.arange(120).reshape(40, 3)
    assert lib.far_columns(x, out) == OK
    assert np.array_equal(out, x[:, -3:].T)


def test_a_large_intermediate_is_not_on_the_stack(lib):
    x, out = integers(2048, 2048), nans(2048, 2048)
    t = x * 2 + x.sum(axis=0)
    t[1:] = t[:-1].copy()

    def work():
        threading.stack_size(128 * 1024)
        thread = threading.Thread(target=lib.wide, args=(x, out))
        thread.start()
        thread.join()
        assert np.array_equal(out, t + t.T)

        # The caller's scratch serves as well, at any address that suits its elements.
        out[...] = np.nan
        scratch = guarded(nans(lib.size("wide_scratch_bytes") // 4 + 2**18 + 1), at_end=True)
        assert lib.wide_with(ctypes.byref(Context(scratch.ctypes.data, 1)), x, out) == OK
        assert np.array_equal(out, t + t.T)
        assert not np.isnan(scratch).all()

    in_child(work)


def test_subnormals_survive_in_the_kernel_and_its_host(lib):
    out = nans(19)
    assert lib.scale(np.full(19, 0.1875, np.float32), ctypes.c_float(2.0**-124), out) == OK
    assert (out.view(np.uint32) == 0x00600000).all()
    assert (np.float32(0.1875) * np.float32(2.0**-124)).view(np.uint32) == 0x00600000


def test_idle_lanes_raise_no_flag(lib):
    invalid_zero_overflow = 1 | 4 | 8
    single = np.float32
    for kernel, arguments in [
        ("idle_9", [np.zeros(9), np.full(9, 1e-309), np.zeros(9), np.zeros(9)]),
        ("idle_3", [np.zeros(3, single), np.full(3, 1e-39, single), nans(3)]),
        ("idle_2", [np.ones(2, single), np.full(2, 4, single), nans(2)]),
        ("idle_rows", [np.ones((7, 3), single), np.full(7, 2, single), nans(7, 3)]),
    ]:
        libm.feclearexcept(invalid_zero_overflow)
        assert getattr(lib, kernel)(*arguments) == OK
        assert libm.fetestexcept(invalid_zero_overflow) == 0, kernel


def test_constants_keep_their_bits(lib):
    singles, doubles = nans(4), np.zeros(2)
    assert lib.constants(np.ones(4, np.float32), np.ones(2), singles, doubles) == OK
    assert singles.tobytes() == np.array([1.23456789, -0.0, -np.inf, np.nan], np.float32).tobytes()
    assert doubles.tolist() == [np.pi, 5e-324]


def test_overlap_is_refused_to_the_byte(lib):
    memory = np.ones(3 * 19, np.float32)
    x, two = memory[19:], ctypes.c_float(2)
    for start in (1, 19, 37):
        assert lib.scale(x, two, memory[start:]) == OVERLAP
    assert (memory == 1).all()
    assert lib.scale(x, two, memory) == lib.scale(x, two, memory[38:]) == OK
    assert memory.tolist() == [2] * 19 + [1] * 19 + [2] * 19


def test_overlap_is_refused_among_many_arguments(lib):
    memory = np.ones((14, 3), np.float32)
    rows, late = list(memory[:13]), memory.ravel()[3 * 11 + 1 :]
    assert lib.many(*rows[:12], late) == lib.many(late, *rows[1:]) == OVERLAP
    assert (memory == 1).all()
    assert lib.many(*rows) == OK
    assert memory[:, 2].tolist() == [1, *range(12), 1]


def test_strided_and_empty_arguments_may_share_memory(lib):
    matrix = np.ones((4, 4), np.float32)
    assert lib.blocks(matrix, matrix) == OVERLAP
    assert lib.blocks(matrix, matrix[:, 2:]) == OK
    assert matrix.tolist() == [[1, 1, 2, 2]] * 4
    out = nans(2, 3)
    assert lib.empty(out, None, out) == OK
    assert out.tobytes() == bytes(24)


def test_any_byte_but_zero_is_true(lib):
    keep, out = np.arange(21, dtype=np.uint8) % 3 * 64, np.full(21, 9, np.uint8)
    assert lib.flags(keep, ctypes.c_bool(False), out) == OK
    assert np.array_equal(out, keep != 0)


MIXED_PLAN = """
def layer(x: f32[9, 21], w: f32[21, 19], b: f32[19]):
    return softmax(tanh(x @ w) * b + b / 4, axis=-1)
def unfused(a: f32[37], b: f32[37], c: f32[37]):
    return a * b + c, (a + a) - b / 0.125, -(a[:3] @ b[:3]), a[0] * b[0] - c[0]
@sequential
def textbook(a: f64[5, 7], b: f64[7, 6]): return a @ b
def picks(x: f64[6, 11], at: i32[5]):
    return argmax(x, axis=1), x[:, at], astype(x * 100, u8), sum(x, axis=1, where=x > 0), x[0] < x[1]
"""


@pytest.mark.parametrize(
    ("compiler", "target"),
    [
        ("gcc -O0", "native"),
        ("gcc -O3 -march=native -ffp-contract=fast", "native,generic"),
        ("gcc -O3 -march=native -ffp-contract=fast", "generic"),
        ("gcc -Os -masm=intel", "native"),
        ("clang -O0", "native"),
        ("clang -O3 -march=native -ffp-contract=fast", "native"),
        ("clang -O3 -march=native -ffp-contract=fast", "generic"),
    ],
)
def test_compiler_flags_do_not_change_the_bits(kiln, compiler, target):
    plan = kiln.plan(MIXED_PLAN)
    kiln("check", plan, "--backend", "c", "--target", target, "--threads", "1", env={"CC": compiler})


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_output_compiles_without_warnings_and_refuses_fast_math(kiln, sh, compiler):
    kiln(
        "gen",
        kiln.plan(MIXED_PLAN + MEMORY_PLAN),
        "--target",
        "generic,x86-64,x86-64-v3,x86-64-v4",
        "-o",
        "k.c",
    )
    sh(compiler, "-std=c99", *STRICT, "-c", "k.c", cwd=kiln.folder)
    for flag in ("-ffast-math", "-ffinite-math-only"):
        assert "IEEE" in sh(compiler, flag, "-E", "k.c", cwd=kiln.folder, status=1).stderr


def test_generic_output_is_freestanding(kiln, sh):
    kiln("gen", kiln.plan(MIXED_PLAN), "--target", "generic", "-o", "k.c")
    cortex_m4 = ["-mcpu=cortex-m4", "-mthumb", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16"]
    sh(
        "arm-none-eabi-gcc",
        *cortex_m4,
        "-std=c99",
        "-ffreestanding",
        "-O2",
        *STRICT,
        "-c",
        "k.c",
        cwd=kiln.folder,
    )
    needed = sh("arm-none-eabi-nm", "-uj", "k.o", cwd=kiln.folder).stdout.split()
    assert {name for name in needed if not name.startswith("__aeabi")} <= {"memcpy", "memset", "memmove"}
    # Nothing of GNU C is left for a compiler that does not claim it.
    plain = sh("clang", "-fgnuc-version=0", "-ffreestanding", "-E", "-P", "k.c", cwd=kiln.folder).stdout
    assert not re.search(r"__builtin|__attribute|__asm|__extension", plain.partition("KILN_OK")[2])


def build_and_run(kiln, sh, compiler, program, *arguments):
    source = kiln.folder / ("main.cpp" if "++" in compiler else "main.c")
    source.write_text(program, encoding="utf-8")
    sh(compiler, *STRICT, source, *arguments, "-lm", "-o", "main", cwd=kiln.folder)
    return sh(kiln.folder / "main").stdout


@pytest.mark.parametrize("compiler", ["gcc", "g++"])
def test_two_plans_with_one_kernel_name_share_a_program(kiln, sh, compiler):
    for prefix, factor in (("a", 2), ("b", 3)):
        plan = kiln.plan(f"def scale(x: f32[5], on: bool): return where(on, x * {factor}, x)")
        kiln("gen", plan, "--prefix", f"{prefix}_", "-o", f"{prefix}.o")
        assert sh("nm", "-gj", "--defined-only", kiln.folder / f"{prefix}.o").stdout.split() == [
            f"{prefix}_scale",
            f"{prefix}_scale_with",
        ]
    program = """#include <stdio.h>
        #include "a.h"
        #include "b.h"
        #include "a.h"
        static char scratch[a_scale_scratch_bytes(4) + 1];
        int main(void) {
            float x[5] = {1, 1, 1, 1, 1}, y[5], z[5];
            kiln_context context = {scratch, 4, NULL, NULL};
            if (a_scale_with(&context, x, true, y) != KILN_OK || b_scale(y, true, z) != KILN_OK) return 1;
            printf("%g %g", y[4], z[4]);
        }
        """
    assert build_and_run(kiln, sh, compiler, program, "a.o", "b.o") == "2 6"


def test_awkward_parameter_names_and_docstrings(kiln, sh):
    words = """int out new i y1 größe I v0 v1 i0 context scratch task first f32x8 load_f32x8 free int_ arg5
        __x NULL linux total_with shared kiln_passes a a__ this SIZE_MAX"""
    names = words.split()
    plan = kiln.plan(
        f'''
        def total({", ".join(f"{name}: f32[9]" for name in names)}):
            r"""Ends a comment */ opens one /* and ??/
            joins lines *\\
            / größe %s"""
            return {" + ".join(names)}
        ''',
        name="odd *.plan",
    )
    kiln("gen", plan, "-o", "k.c")
    sh("gcc", *STRICT, "-std=gnu11", "-trigraphs", "-c", "k.c", cwd=kiln.folder)
    program = f"""#include <complex.h>
        #include <stdio.h>
        #include "k.h"
        int main(void) {{
            float x[9] = {{1}}, y[9];
            return total({"x, " * len(names)}y) || printf("%g", y[0]) < 0;
        }}
        """
    for compiler in ("gcc", "g++"):
        assert build_and_run(kiln, sh, compiler, program, "k.o") == str(len(names))


@pytest.mark.parametrize(
    "name", ["exp", "sinf", "main", "int", "new", "memcpy", "größe", "kiln_context", "f32x8"]
)
def test_a_kernel_name_that_c_cannot_have_is_refused(kiln, name):
    plan = kiln.plan(f'@export("{name}")\ndef f(x: f32[3]): return x + 1')
    error = kiln("gen", plan, "-o", "k.c", status=1).stderr
    assert name in error
    assert "test.plan:" in error
    assert not (kiln.folder / "k.c").exists()


def test_names_made_for_two_kernels_may_not_collide(kiln):
    plan = kiln.plan("def f(x: f32[3]): return x + 1\ndef f_with(x: f32[3]): return x + 2")
    assert "'f_with'" in kiln("gen", plan, "-o", "k.c", status=1).stderr


def test_code_grows_with_the_operations_and_not_the_extents(kiln):
    def size(plan):
        kiln("gen", kiln.plan(plan), "--target", "x86-64-v3", "-o", "k.c")
        return (kiln.folder / "k.c").stat().st_size

    product = "def f(a: f32[{0}, {0}], b: f32[{0}, {0}]): return a @ b"
    assert max(size(product.format(n)) for n in (8, 64, 4096, 65536)) < 500_000
    chain = "def f(x: f32[1000]):\n{}    return x"
    short, long = (size(chain.format("".join(f"    x = x * x + {i}\n" for i in range(n)))) for n in (50, 500))
    assert long < 12 * short
    results = "def f(x: f32[64]): return tuple([x * i for i in range({})])"
    assert size(results.format(500)) < 12 * size(results.format(50))


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_large_constants_are_found_from_any_folder(kiln, sh, compiler):
    table = integers(9000)
    np.save(kiln.folder / "table.npy", table)
    (kiln.folder / "made").mkdir()
    plan = kiln.plan('def add_table(x: f32[9000]): return x + load("table.npy")')
    kiln("gen", plan, "--target", "native", "-o", "made/k 1.c")
    moved = Path(shutil.move(kiln.folder / "made", kiln.folder / 'größer %d "pl\\ace'))
    assert (moved / "k 1.c").stat().st_size < 30_000
    flags = ["-O2", "-fPIC", "-shared"] + ["-flto=1", "-flto-partition=max"] * (compiler == "gcc")
    sh(compiler, *STRICT, *flags, moved / "k 1.c", "-o", kiln.folder / "k.so", cwd="/")
    x, out = integers(1, 9000), nans(9000)
    pointers = (ctypes.c_void_p(array.ctypes.data) for array in (x, out))
    assert ctypes.CDLL(str(kiln.folder / "k.so")).add_table(*pointers) == OK
    assert np.array_equal(out, x[0] + table)


def test_assembly_holds_its_large_constants(kiln, sh):
    np.save(kiln.folder / "table.npy", np.arange(9000.0))
    kiln("gen", kiln.plan('def look(i: i32): return load("table.npy")[i]'), "-o", "k.s")
    program = '#include "k.h"\nint main(void) { double y; return look(8765, &y) || y != 8765; }'
    build_and_run(kiln, sh, "gcc", program, "k.s")


def test_the_stack_is_small_even_without_optimisation(kiln, sh):
    chain = "".join(f"    x = x * x + {i}\n" for i in range(600))
    kiln("gen", kiln.plan(f"def f(x: f32[1000]):\n{chain}    return x"), "--target", "x86-64-v4", "-o", "k.c")
    sh("gcc", "-O0", "-Werror=stack-usage=65536", "-c", "k.c", cwd=kiln.folder)


def test_contexts_threads_and_allocation(kiln, sh):
    plan = kiln.plan("def chain(a: f32[384, 384]): return (a @ a).T @ (a + 1)")
    kiln("gen", plan, "--target", "native", "-o", "k.c")
    program = """#include <stdio.h>
        #include <stdlib.h>
        #include <string.h>
        static int held, allocations, refuse, forks;
        #define KILN_MALLOC(bytes) (refuse ? NULL : (held++, allocations++, malloc(bytes)))
        #define KILN_FREE(memory) (held--, free(memory))
        #include "k.h"
        #include "k.c"
        static void backwards(void *pool, void (*task)(void *, size_t), void *closure, size_t count) {
            for (++*(int *)pool; count--;) task(closure, count);
        }
        static float a[384 * 384], alone[384 * 384], shared[384 * 384];
        static int differs(kiln_context context) {
            memset(shared, 0, sizeof shared);
            return chain_with(&context, a, shared) || memcmp(alone, shared, sizeof alone);
        }
        int main(void) {
            for (int i = 0; i < 384 * 384; i++) a[i] = 1.0f / (float)(i % 97 + 1);
            void *scratch = malloc(chain_scratch_bytes(7));
            printf("%d", chain(a, alone));
            printf("%d", differs((kiln_context){NULL, 3, kiln_openmp_parallel_for, NULL}));
            printf("%d", differs((kiln_context){scratch, 7, backwards, &forks}));
            printf("%d", differs((kiln_context){scratch, 0, NULL, NULL}));
            refuse = 1;
            printf(" %d", chain(a, alone));
            printf(" %d %d %d", allocations, held, forks > 0);
            free(scratch);
        }
        """
    assert (
        build_and_run(
            kiln,
            sh,
            "gcc",
            program,
            "-O1",
            "-fopenmp",
            "-fsanitize=address,undefined",
            "-fno-sanitize-recover=all",
        )
        == f"0000 {NO_MEMORY} 2 0 1"
    )


def test_fortran_calls_the_same_kernels(kiln, sh):
    plan = kiln.plan("""
        def layer(x: f32[2, 3], w: Packed[f32[3, 4]], alpha: f32): return alpha * (x @ w)
        def update(a: ColMajor[f64[2, 3]], A: i32, _on: bool, c_int: Mut[ColMajor[f64[2, 3]]]):
            c_int += where(_on, a * A, 0)
        """)
    kiln("gen", plan, "--target", "native", "-o", "layer.o")
    kiln("gen", plan, "--target", "native", "-o", "layer.f90")
    (kiln.folder / "main.f90").write_text("""
        program main
          use layer_kernels
          implicit none
          real(c_float) :: x(3, 2), w(4, 3), y(4, 2), packed(layer_w_packed_bytes / 4)
          real(c_double) :: a(2, 3), c(2, 3)
          integer(c_int8_t), allocatable, target :: scratch(:)
          type(kiln_context) :: context
          integer :: i
          x = reshape([(i, i = 1, 6)], shape(x))
          w = reshape([(i, i = 1, 12)], shape(w))
          allocate(scratch(layer_scratch_bytes(1) + 1))
          context%scratch = c_loc(scratch)
          call layer_pack_w(w, packed)
          if (layer_with(context, x, packed, 2.0, y) /= KILN_OK) error stop 1
          a = reshape([(i, i = 1, 6)], shape(a))
          c = 1
          if (update(a, 3, .true._c_bool, c) /= KILN_OK) error stop 2
          print *, nint(y), nint(c)
        end program
        """)
    sh(
        "gfortran",
        "-std=f2008",
        "-Wall",
        "-Werror",
        "layer.f90",
        "main.f90",
        "layer.o",
        "-o",
        "main",
        cwd=kiln.folder,
    )
    expected = 2 * np.arange(1, 7).reshape(2, 3) @ np.arange(1, 13).reshape(3, 4)
    assert sh(kiln.folder / "main").stdout.split() == [str(n) for n in (*expected.flat, 4, 7, 10, 13, 16, 19)]


def test_fortran_refuses_kernels_that_differ_only_in_case(kiln):
    plan = kiln.plan("def f(x: f32[3]): return x + 1\ndef F(x: f32[3]): return x + 2")
    assert "case" in kiln("gen", plan, "-o", "k.f90", status=1).stderr
