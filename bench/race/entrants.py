"""kiln's ways of making a kernel, each wrapped to look like a peer."""

from __future__ import annotations

import ctypes
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import native
from settings import BUILD, CLANG, ROOT, Settings

if TYPE_CHECKING:  # race.py lists the entrants before NumPy may be loaded
    from oracle import Kernel


@dataclass(frozen=True)
class Binding:
    """C that reaches one kernel, however it was made."""

    declarations: str
    setup: str
    scratch_bytes: str
    plain: str
    with_context: str
    link: list[str]


@dataclass(frozen=True)
class Generated:
    backend: str = "c"
    compiler: str = "gcc"
    portable: bool = False

    def bind(self, plan: Path, kernel: Kernel, settings: Settings, extra: list[str], work: Path) -> Binding:
        name, output = kernel.name, work / "kernel.o"
        command = [BUILD / "kiln", "gen", plan, "--only", name, "--backend", self.backend, "-o", output]
        command += [] if self.portable else ["--target", settings.target, "--unchecked"]
        subprocess.run([*map(str, command), *extra], check=True, env=os.environ | {"CC": self.compiler})
        setup = "".join(
            f"packed[{n}] = aligned({name}_{parameter}_packed_bytes);"
            f"{name}_pack_{parameter}(args[{n}], packed[{n}]);"
            for n, parameter in enumerate(kernel.function.__annotations__)
            if n < len(kernel.parameters) and kernel.parameters[n].packed
        )
        header, scratch = f'#include "{output.with_suffix(".h")}"', f"{name}_scratch_bytes(THREADS)"
        return Binding(header, setup, scratch, name, f"{name}_with", [str(output)])


@dataclass(frozen=True)
class JustInTime:
    engine: str

    def bind(self, plan: Path, kernel: Kernel, settings: Settings, extra: list[str], work: Path) -> Binding:
        if settings.target != "native" or extra:
            raise NotImplementedError("the JIT compiles for this processor, and takes no options")
        pointers = ", ".join("void *" for _ in kernel.parameters + kernel.results)
        declarations = f"""
            #include "{ROOT}/gen/api/kiln.h"
            static const char plan[] = {{{c_bytes(plan.read_bytes())}}};
            static const char folder[] = {{{c_bytes(bytes(plan.parent))}}};
            static const kiln_kernel *kernel;
            static size_t scratch_bytes;
            static int (*plain)({pointers}), (*with_context)(const kiln_context *, {pointers});"""
        setup = f"""
            kiln_options options = {{.engine = {self.engine}, .load_folder = folder, .unchecked = 1}};
            char *error = NULL;
            if (!kernel) {{
                kiln_module *module = kiln_compile(plan, &options, &error);
                if (!module) return fprintf(stderr, "%s\\n", error);
                kernel = kiln_kernel_named(module, "{kernel.name}");
                plain = (void *)kiln_lookup(module, "{kernel.name}");
                with_context = (void *)kiln_lookup(module, "{kernel.name}_with");
            }}
            scratch_bytes = kiln_scratch_bytes(kernel, THREADS);
            for (size_t n = 0; n < kernel->argument_count; n++)
                if (kernel->arguments[n].packed)
                    kiln_pack(kernel, n, args[n], packed[n] = aligned(kernel->arguments[n].packed_bytes));"""
        link = [*native.libraries_in(BUILD), "-lkiln"]
        return Binding(declarations, setup, "scratch_bytes", "plain", "with_context", link)


ENTRANTS: dict[str, Generated | JustInTime] = {
    "kiln": Generated(),
    "kiln-clang": Generated(compiler=CLANG),
    "kiln-portable": Generated(portable=True),
    "kiln-llvm": Generated(backend="llvm"),
    "kiln-tcc": JustInTime("KILN_ENGINE_TCC"),
    "kiln-orc": JustInTime("KILN_ENGINE_ORC"),
}


def c_bytes(text: bytes) -> str:
    return ",".join(map(str, [*text, 0]))


def build(binding: Binding, kernel: Kernel, settings: Settings, work: Path) -> ctypes.CDLL:
    types = kernel.parameters + kernel.results
    arguments = ", ".join(f"{'packed' if t.packed else 'args'}[{n}]" for n, t in enumerate(types))
    source = f"""
        #define THREADS {settings.threads}
        #include <stdio.h>
        #include <stdlib.h>
        {binding.declarations}
        static void *packed[{len(types)}];
        static kiln_context context = {{NULL, THREADS, kiln_openmp_parallel_for}};
        static void *aligned(size_t bytes) {{ return aligned_alloc(64, bytes / 64 * 64 + 64); }}
        int setup(void **args) {{
            for (int n = 0; n < {len(types)}; n++) free(packed[n]);
            free(context.scratch);
            {binding.setup}
            context.scratch = aligned({binding.scratch_bytes});
            return 0;
        }}
        int run(void **args) {{
            if (THREADS > 1 || {binding.scratch_bytes}) return {binding.with_context}(&context, {arguments});
            return {binding.plain}({arguments});
        }}"""
    return native.build(
        source,
        "gcc",
        [*settings.compiler_flags, "-fopenmp", f"-I{ROOT}/runtime"],
        [*binding.link, "-fopenmp"],
        work,
    )
