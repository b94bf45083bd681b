"""Each route by which kiln enters a user's build, taken from outside the checkout."""

import platform
import re
import shutil
import sys
import time

import numpy as np
import pytest

pytestmark = pytest.mark.packaging

MAIN = """#include "my plan.h"
#include <stdio.h>
int main(void) { double x[3] = {1, 2, 3}, y; return my_f(x, &y) || printf("%g", y) < 0; }
"""
TOOLCHAIN = """set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_EXE_LINKER_FLAGS_INIT -static)
set(CMAKE_FIND_ROOT_PATH /usr/aarch64-linux-gnu)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
"""


class Project:
    def __init__(self, sh, folder):
        self.sh, self.source, self.build = sh, folder / "my app", folder / "my build"
        self.source.mkdir()
        self.write_plan(0)
        np.save(self.source / "the weights.npy", np.ones(3))

    def write_plan(self, offset):
        plan = f"N = 1\ndef f(x: f64[N]): return x @ load('the weights.npy') + {offset}\n"
        (self.source / "my plan.plan").write_text(plan)

    def configure(self, route, *options, language="C", extra=""):
        main = "main.c" if language == "C" else "main.cpp"
        (self.source / main).write_text(MAIN)
        (self.source / "CMakeLists.txt").write_text(f"""cmake_minimum_required(VERSION 3.21)
            project(app {language})
            {route}
            kiln_add_library(kernels PLAN "my plan.plan" DEFINES N=3 PREFIX my_ {extra})
            add_executable(app {main})
            target_link_libraries(app PRIVATE kernels)
        """)
        self.sh("cmake", "-S", self.source, "-B", self.build, *options)

    def make(self, *runner):
        """Whether the kernels were generated, and what the program prints."""
        log = self.sh("cmake", "--build", self.build, "--parallel", 2).stdout
        time.sleep(0.02)  # past the file system's tick, so that the next edit is newer
        return "Generating kernels" in log, self.sh(*runner, self.build / "app").stdout


@pytest.fixture
def project(sh, tmp_path):
    return Project(sh, tmp_path)


@pytest.fixture(scope="module")
def repository(module_kiln, sh):
    """The working tree as a git repository of its own, so that uncommitted changes are tested too."""
    copy = module_kiln.folder / "kiln source"
    shutil.copytree(module_kiln.root, copy, ignore=shutil.ignore_patterns(".*", "build", "build-*", "bench"))
    sh("git", "init", "-q", "-b", "main", cwd=copy)
    sh("git", "add", "-A", cwd=copy)
    sh(
        "git",
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.invalid",
        "commit",
        "-qm",
        "All",
        cwd=copy,
    )
    return copy


@pytest.mark.parametrize(
    ("generator", "backend"), [("Ninja", "llvm"), ("Ninja", "c"), ("Unix Makefiles", "c")]
)
def test_find_package_regenerates_only_when_it_must(kiln, project, installed, generator, backend):
    kiln.needs(backend)
    options = ("-G", generator, f"-DCMAKE_PREFIX_PATH={installed}", "-DCMAKE_C_FLAGS=-ffast-math")
    project.configure("find_package(kiln 0.1 REQUIRED)", *options, extra=f"BACKEND {backend}")
    assert project.make() == (True, "6")
    (project.source / "main.c").touch()
    assert project.make() == (False, "6")
    np.save(project.source / "the weights.npy", np.full(3, 2.0))
    assert project.make() == (True, "12")
    project.write_plan(1)
    assert project.make() == (True, "13")
    assert project.make() == (False, "13")


def test_fetch_content_into_cpp_with_only_a_compiler(project, repository):
    route = f"""include(FetchContent)
        FetchContent_Declare(kiln GIT_REPOSITORY "file://{repository}" GIT_TAG main)
        FetchContent_MakeAvailable(kiln)"""
    project.configure(route, "-G", "Unix Makefiles", "-DKILN_LLVM=OFF", language="CXX")
    assert project.make() == (True, "6")
    assert project.make() == (False, "6")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it crosses from x86-64")
@pytest.mark.parametrize(("route", "backend"), [("package", "c"), ("package", "llvm"), ("subdirectory", "c")])
def test_cross_compiling(kiln, project, installed, route, backend):
    kiln.needs(backend)
    toolchain = project.source / "aarch64.cmake"
    toolchain.write_text(TOOLCHAIN)
    command, option = {
        "package": ("find_package(kiln REQUIRED)", f"-Dkiln_DIR={next(installed.glob('lib*/cmake/kiln'))}"),
        "subdirectory": (f'add_subdirectory("{kiln.root}" kiln)', f"-DKILN_EXECUTABLE={kiln}"),
    }[route]
    project.configure(command, "-G", "Ninja", "--toolchain", toolchain, option, extra=f"BACKEND {backend}")
    assert project.make("qemu-aarch64") == (True, "6")


def test_libkiln_links_through_cmake_and_pkg_config(installed, sh, tmp_path):
    (tmp_path / "main.c").write_text("""#include <kiln.h>
        int main(void) { return !kiln_lookup(kiln_compile("def f(x: f32): return x", 0, 0), "f"); }""")
    (tmp_path / "CMakeLists.txt").write_text("""cmake_minimum_required(VERSION 3.21)
        project(app C)
        find_package(kiln REQUIRED)
        foreach(kind shared static)
          add_executable(${kind} main.c)
          target_link_libraries(${kind} PRIVATE kiln::${kind})
        endforeach()
    """)
    library = next(installed.glob("lib*"))
    env = {
        "CMAKE_PREFIX_PATH": installed,
        "PKG_CONFIG_PATH": library / "pkgconfig",
        "LD_LIBRARY_PATH": library,
    }
    script = """cmake -G Ninja -B build; cmake --build build; build/shared; build/static
        eval cc main.c "$(pkg-config --cflags --libs kiln)"; ./a.out"""
    sh("sh", "-ec", script, cwd=tmp_path, env=env)
    assert (installed / "share/man/man1/kiln.1").is_file()


def test_the_debian_package_does_the_main_job(kiln, sh):
    sh("cpack", "--config", kiln.build / "CPackConfig.cmake", "-B", kiln.folder)
    (package,) = kiln.folder.glob("*.deb")
    assert "libc6" in sh("dpkg-deb", "--field", package, "Depends").stdout
    sh("dpkg-deb", "--extract", package, kiln.folder / "root")
    program = kiln.folder / "root/usr/bin/kiln"
    assert "1 of 1" in sh(program, "check", kiln.root / "examples/mlp.plan", "--target", "native").stdout


def test_pip_installs_the_command_and_the_module(kiln, sh, repository):
    kiln.needs("llvm")
    target = kiln.folder / "site"
    quickly = {"SKBUILD_CMAKE_BUILD_TYPE": "None", "CMAKE_ARGS": "-DKILN_TCC=OFF"}
    pip = (sys.executable, "-m", "pip", "install", "--no-build-isolation", "--no-index", "--no-deps")
    sh(*pip, "--target", target, f"git+{repository.as_uri()}", env=quickly)
    script = "import kiln; print(kiln.compile('def f(x: f64): return x * x').f(3.0), kiln.__version__)"
    square, version = sh(sys.executable, "-c", script, env={"PYTHONPATH": target}).stdout.split()
    assert square == "9.0"
    assert sh(target / "bin/kiln", "--version").stdout.startswith(f"kiln {version}\n")


def build_example(kiln, installed, sh, name, *options):
    source = kiln.root / "examples" / name
    sh("cmake", "-G", "Ninja", "-S", source, "-B", kiln.folder, f"-DCMAKE_PREFIX_PATH={installed}", *options)
    sh("cmake", "--build", kiln.folder)
    return kiln.folder / name


@pytest.mark.parametrize("name", ["tracker", "audio_effect", "thread_pool"])
def test_an_example_builds_on_its_own_and_is_right(kiln, installed, sh, name):
    assert sh(build_example(kiln, installed, sh, name)).stdout.endswith("ok\n")


def test_poisson_is_right_on_threads_and_ranks(kiln, installed, sh):
    program = build_example(kiln, installed, sh, "poisson", "-DMPI_EXECUTABLE_SUFFIX=.mpich")
    env = {"OMP_NUM_THREADS": 2, "OMP_WAIT_POLICY": "passive", "UCX_TLS": "self,posix"}
    report = sh("mpiexec.mpich", "-n", 2, program, env=env).stdout
    assert re.search(r"^2 ranks of 2 threads.*ok$", report, re.MULTILINE)
