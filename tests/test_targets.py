"""Output for other processors and systems: run under an emulator where it can be, and inspected where not."""

import platform
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

pytestmark = [
    pytest.mark.packaging,
    pytest.mark.skipif(platform.machine() != "x86_64", reason="these cross-compile from x86-64"),
]

PLAN = """
TABLE = arange(35 * 19).reshape(35, 19).astype(f32) / 64

def product(a: f32[29, 35], b: f32[35, 43]): return a @ b
def small(a: f64[5, 5], b: f64[5, 5], c: Mut[f64[5, 5]]): c += a @ b.T
def batch(a: f32[21, 3, 3], b: f32[21, 3, 3]): return a @ b
def layer(x: f32[9, 35], w: Packed[f32[35, 19]], alpha: f32): return relu(x @ w + x @ TABLE) * alpha
def turn(x: f32[37, 21], y: f64[5, 7, 9], z: u8[19, 3]): return x.T, y.transpose(2, 0, 1), z.T
def folds(x: f32[13, 301]): return sum(x, axis=1), max(x, axis=0), min(x), argmin(x, axis=1), var(x)
def functions(x: f32[67], y: f64[13]): return exp(x), log(abs(x)), tanh(y), erf(x) / sqrt(x * x + 1)
def threaded(a: f32[120, 80], b: f32[80, 120]): return (a @ b).T @ a
def rows(x: f32[7, 45]): return softmax(x, axis=-1)
def whole(i: i32[23], u: u8[23], x: f32[23], flag: bool):
    return where((x > 0) & flag, i * u, -i), (x * 1e10).astype(i32), u.astype(f64), x < 0.25
def gather(x: f32[11, 6], at: i64[5]): return x[at]
for cell, low, high in ((f32, -149, 127), (f64, -1074, 1023)):
    # Dividends by columns and divisors by rows, on both sides of where a reciprocal stops being exact.
    TOPS = array([0.0] + [2.0**n for n in (low, low + 30, -80, -74, 0, high - 30, high)]).astype(cell)
    BOTTOMS = array([-1.0] + [2.0**n for n in (low, -41, -39, 0, 39, 41, high - 1)]).astype(cell)
    @export(f"quotients_{high}")
    def quotients(x: cell[32, 128], d: cell[8, 4]):
        divisors = (minimum(abs(d), 0.9) + 1) * BOTTOMS[:, None]
        return x * (TOPS[:, None] * ones(16, cell)).reshape(128) / divisors.reshape(32, 1)
@sequential
def textbook(a: f32[7, 19], b: f32[19, 10]): return a @ b
"""

SHORT_PLAN = """
def layer(x: f32[9, 35], w: Packed[f32[35, 19]], alpha: f32): return softmax(x @ w + arange(19)) * alpha
def threaded(a: f32[128, 128]): return a @ a @ a
"""

DRIVER = Path(__file__).with_name("targets") / "driver.c"
BACKENDS = ["c", "llvm"]


def tool(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


def llvm_tool(name):
    return shutil.which(f"llvm-{name}-19") or tool(f"llvm-{name}")


def prototypes(header):
    """The name and parameters of each function that a header declares."""
    found = re.findall(r"^(?:int|void) (\w+)\(([^;{]*)\);", header.read_text(), re.M)
    return {name: [part.strip() for part in parameters.split(",")] for name, parameters in found}


def calls(header):
    """A call of each kernel, in the driver's words."""
    functions = prototypes(header)
    for name in (name for name in functions if f"{name}_with" in functions):
        arguments = []
        for parameter in functions[name]:
            const, cell, star, label = re.fullmatch(r"(const )?(\w+) (\*?)(\w+)", parameter).groups()
            if cell == "void":
                plain = functions[f"{name}_pack_{label}"][0].split()[1]
                yield f"void *{name}_{label} = room(); {name}_pack_{label}(INPUT({plain}), {name}_{label});"
                arguments.append(f"{name}_{label}")
            else:
                arguments.append(f"{'INPUT' if const else 'OUTPUT'}({cell})" if star else "1")
        for i, argument in enumerate(arguments):  # in order: C does not say which argument comes first
            yield f"__auto_type {name}_{i} = {argument};"
        passed = ", ".join(f"{name}_{i}" for i in range(len(arguments)))
        yield f'report("{name}", {name}_with(&context, {passed}));'


def build(kiln, sh, name, backend, compiler, *options, plan=PLAN):
    """The driver, linked with the plan's kernels and with nothing but libc and libm."""
    kiln.needs(backend)
    output = kiln.folder / name / ("kernels.c" if backend == "c" else "kernels.o")
    output.parent.mkdir()
    kiln("gen", kiln.plan(plan), "--backend", backend, *options, "-o", output)
    output.with_name("calls.h").write_text("\n".join(calls(output.with_suffix(".h"))))
    sh(tool(compiler), "-O1", "-static", "-I.", DRIVER, output, "-lm", "-o", "driver", cwd=output.parent)
    return output.with_name("driver")


@pytest.fixture(scope="module")
def expected(module_kiln, sh):
    """What the kernels give on this processor, where `kiln check` ties them to the interpreter."""
    lines = sh(build(module_kiln, sh, "native", "c", "cc", "--target", "native")).stdout.splitlines()
    assert len(lines) == PLAN.count("def ") + 1  # one is exported twice
    assert all(" status 0 " in line for line in lines)
    return lines


@pytest.mark.parametrize("backend", BACKENDS)
def test_aarch64_gives_the_same_bits(kiln, sh, expected, backend):
    driver = build(kiln, sh, "arm", backend, "aarch64-linux-gnu-gcc", "--target", "aarch64")
    assert sh(tool("qemu-aarch64"), driver).stdout.splitlines() == expected


@pytest.mark.parametrize("backend", BACKENDS)
def test_default_output_runs_on_old_and_new_processors(kiln, sh, expected, backend):
    driver = build(kiln, sh, "portable", backend, "cc")
    assert sh(driver).stdout.splitlines() == expected
    for cpu in ("Nehalem", "max"):
        assert sh(tool("qemu-x86_64"), "-cpu", cpu, driver).stdout.splitlines() == expected, cpu
    assert sh(DRIVER.with_name("with_avx512"), driver).stdout.splitlines() == expected


@pytest.mark.parametrize(
    ("backend", "baseline", "better"), [("c", "__sse2", "__avx2"), ("llvm", ".x86-64", ".x86-64-v3")]
)
def test_dispatch_takes_the_best_target_that_runs(kiln, sh, backend, baseline, better):
    driver = build(kiln, sh, "portable", backend, "cc", plan="def twice(x: f32[40]): return x + x")
    # "max,-xsave" has AVX2, but the system would not save its registers.
    for cpu in ("Nehalem", "max,-avx2", "max,-fma", "max,-xsave", "Haswell"):
        sh(tool("qemu-x86_64"), "-cpu", cpu, "-d", "in_asm", "-D", kiln.folder / "trace", driver)
        ran = re.findall(r"^IN: twice((?:__|\.x86)[\w-]*)$", (kiln.folder / "trace").read_text(), re.M)
        assert set(ran) == {better if cpu == "Haswell" else baseline}, cpu


def hard_multiply_adds(dtype, count):
    """Rows of a, b and c: cancellations, near ties, the ends of the range, and special values."""
    random, info = np.random.default_rng(1), np.finfo(dtype)

    def numbers(low, high):
        digits = random.integers(1, 2 ** random.choice([2, info.nmant // 2 + 1, info.nmant + 1], count))
        fractions = 1 + random.choice([-1, 1], count) * digits * float(info.eps) / 2
        return np.ldexp(fractions * random.choice([-1, 1], count), random.integers(low, high, count))

    least = info.minexp - info.nmant
    with np.errstate(all="ignore"):
        near_an_end = random.choice([0, 0, 0, least // 2, info.minexp // 2, info.maxexp // 2], count)
        a, b = (np.ldexp(numbers(-3, 3), near_an_end).astype(dtype) for _ in range(2))
        gaps = random.choice([0, 0, 1, -1, 2, -2], count) * (info.nmant + 1)
        c = np.where(random.random(count) < 0.2, -a * b, np.ldexp(a * b * numbers(-3, 3), gaps))
        rows = np.stack([a, b, c.astype(dtype)])
        rows = np.where(random.random(rows.shape) < 0.05, numbers(least, info.maxexp).astype(dtype), rows)
    specials = np.array([0.0, -0.0, np.inf, -np.inf, np.nan, info.max, info.smallest_subnormal], dtype)
    return np.where(random.random(rows.shape) < 0.03, random.choice(specials, rows.shape), rows)


@pytest.mark.parametrize(
    ("backend", "cell", "processor"),
    [("c", "f64", "cortex-m4"), ("llvm", "f64", "cortex-m4"), ("c", "f32", "cortex-m3")],
)
def test_a_multiply_add_rounds_once_without_the_instruction(kiln, sh, backend, cell, processor):
    kiln.needs(backend)
    x = hard_multiply_adds({"f32": np.float32, "f64": np.float64}[cell], 50_000)
    # fma(a, b, c + 0.0), as a dot of (c, a) and (1, b).
    plan = kiln.plan(f"""
        def k(x: {cell}{list(x.shape)}):
            first = arange(2)[:, None] == 0
            return einsum("ij,ij->j", x[2::-2], where(first, 1, x[1]))
    """)
    (expected,) = kiln.run(plan, "k", "--backend", "interp", x=x)
    with np.errstate(all="ignore"):
        rounded_twice = (x[0].astype(np.float64) * x[1] + x[2]).astype(x.dtype)
    assert (rounded_twice != expected)[np.isfinite(expected)].any()

    output = "kernels.c" if backend == "c" else "kernels.o"
    options = ["--target", "generic"] if backend == "c" else ["--triple", "thumbv7em-none-eabihf"]
    kiln("gen", plan, *options, "-o", output)
    flags = [f"-mcpu={processor}", "-O2", "-nostdlib", "-ffreestanding", "-estart", "-I."]
    flags += ["-mfloat-abi=hard"] * (processor == "cortex-m4")
    sources = [DRIVER.with_name("filter.c"), output, "-lgcc"]
    sh(tool("arm-none-eabi-gcc"), *flags, *sources, "-o", "filter", cwd=kiln.folder)
    x.tofile(kiln.folder / "input")
    with (kiln.folder / "input").open() as file:
        written = subprocess.check_output([tool("qemu-arm"), kiln.folder / "filter"], stdin=file)
    found = np.frombuffer(written, x.dtype)
    np.testing.assert_array_equal(found, expected)
    assert (np.signbit(found) == np.signbit(expected))[expected == 0].all()


def test_the_newest_llvm_gives_the_same_bits(kiln, sh, expected, monkeypatch):
    folder = sh(tool("llvm-config-22"), "--libdir").stdout.strip()
    monkeypatch.setenv("KILN_LIBLLVM", f"{folder}/libLLVM.so")
    assert sh(build(kiln, sh, "newest", "llvm", "cc")).stdout.splitlines() == expected


def test_the_back_end_builds_with_the_newest_llvm(kiln, sh):
    headers = sh(tool("llvm-config-22"), "--includedir").stdout.strip()
    sources = (kiln.root / "backends" / "llvm").glob("*.c")
    flags = ["-fsyntax-only", "-Wall", "-Werror", "-D_GNU_SOURCE", '-DKILN_LLVM_FOLDER=""']
    sh("cc", *flags, "-I", kiln.root, "-isystem", headers, *sources)


def symbols(sh, path, *options):
    return set(sh(llvm_tool("nm"), "--format=just-symbols", *options, path).stdout.split())


@pytest.mark.parametrize("suffix", [".o", ".so"])
def test_objects_are_good_neighbours(kiln, sh, suffix):
    kiln.needs("llvm")
    output = kiln.folder / f"kernels{suffix}"
    kiln("gen", kiln.plan(SHORT_PLAN), "--backend", "llvm", "-o", output)
    exported = symbols(sh, output, "--defined-only", "--dynamic" if suffix == ".so" else "--extern-only")
    assert exported == set(prototypes(output.with_suffix(".h")))
    if suffix == ".o":
        assert symbols(sh, output, "--undefined-only") <= {"malloc", "free", "fma", "fmaf"}
        sh(
            "cc",
            "-shared",
            "-Wl,-z,text,-z,defs,--fatal-warnings",
            output,
            "-lm",
            "-o",
            kiln.folder / "kernels.so",
        )
    segments = sh("readelf", "-lW", kiln.folder / "kernels.so").stdout
    assert re.search(r"GNU_STACK.* RW ", segments)


def test_ir_and_assembly_are_read_by_other_tools(kiln, sh):
    driver = build(kiln, sh, "text", "llvm", "cc", "--target", "native", plan=SHORT_PLAN)
    expected = sh(driver).stdout
    folder = driver.parent
    for name in ("kernels.s", "kernels.ll"):
        kiln("gen", kiln.plan(SHORT_PLAN), "--backend", "llvm", "--target", "native", "-o", folder / name)
    sh(
        shutil.which("llc-19") or tool("llc"),
        "--relocation-model=pic",
        "kernels.ll",
        "-o",
        "from_ir.s",
        cwd=folder,
    )
    for name in ("kernels.s", "from_ir.s"):
        sh("cc", "-I.", DRIVER, name, "-lm", "-o", driver, cwd=folder)
        assert sh(driver).stdout == expected


@pytest.mark.parametrize(
    ("triple", "kind", "prefix", "instruction"),
    [
        ("arm64-apple-macos11", "mach-o arm64", "_", "fmla"),
        ("x86_64-apple-darwin", "mach-o 64-bit x86-64", "_", "zmm"),
        ("x86_64-pc-windows-msvc", "coff-x86-64", "", "zmm"),
        ("aarch64-windows-gnu", "coff-arm64", "", "fmla"),
        ("riscv64-linux-gnu", "elf64-littleriscv", "", "fmadd.s"),
        ("thumbv7em-none-eabihf", "elf32-littlearm", "", "vfma.f32"),
        ("wasm32-wasi", "wasm", "", "f64.mul"),
    ],
)
def test_objects_for_other_systems(kiln, sh, triple, kind, prefix, instruction):
    kiln.needs("llvm")
    output = kiln.folder / "kernels.o"
    kiln("gen", kiln.plan(SHORT_PLAN), "--backend", "llvm", "--triple", triple, "-o", output)
    code = sh(llvm_tool("objdump"), "-d", output).stdout
    assert f"file format {kind}" in code
    assert instruction in code
    exported = symbols(sh, output, "--defined-only", "--extern-only")
    assert "none" not in triple or not re.search("malloc|unwind", " ".join(symbols(sh, output)))
    merged_constants = {name for name in exported if re.match(r"__(real|[xyz]mm)@", name)}  # as MSVC's are
    assert exported - merged_constants == {prefix + name for name in prototypes(output.with_suffix(".h"))}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--triple", ""], "unknown processor"),
        (["--triple", "nvptx64-nvidia-cuda"], "unknown processor"),
        (["--triple", "aarch64_be-linux-gnu"], "unknown processor"),
        (["--triple", "x86_64"], "unknown system"),
        (["--triple", "x86_64-linux-gnux32"], "unknown system"),
        (["--triple", "x86_64-unknown-linux-xcoff"], "unknown system"),
        (["--triple", "riscv64-apple-darwin"], "unknown system"),
        (["--triple", "aarch64-linux-gnu", "--target", "x86-64-v3"], "x86-64-v3 does not run on aarch64"),
    ],
)
def test_a_bad_triple_is_an_ordinary_error(kiln, options, message):
    kiln.needs("llvm")
    done = kiln("gen", kiln.plan(SHORT_PLAN), "--backend", "llvm", *options, "-o", "kernels.o", status=None)
    assert done.returncode in (1, 2)
    assert message in done.stderr
    assert not list(kiln.folder.glob("kernels*"))


def test_llvm_is_loaded_only_when_used(kiln):
    kiln.needs("llvm")
    plan = kiln.plan("def twice(x: f32[4]): return x * 2")
    assert "libLLVM" not in kiln("gen", plan, "-o", "x.c", env={"LD_DEBUG": "libs"}).stderr
    for library in ("./absent.so", "libm.so.6"):
        done = kiln("gen", plan, "--backend", "llvm", "-o", "x.o", env={"KILN_LIBLLVM": library}, status=1)
        assert "install LLVM" in done.stderr
