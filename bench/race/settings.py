"""The conditions of a race, which every contestant is held to."""

import os
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("KILN_BUILD", ROOT / "build")).resolve()
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "kiln-race")
CLANG = "clang-22"

# How each library is kept to AVX2. ONNX Runtime has no such switch.
AVX2_ONLY = {
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "LIBXSMM_TARGET": "hsw",
    "OPENBLAS_CORETYPE": "Haswell",
    "ATEN_CPU_CAPABILITY": "avx2",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
}


@dataclass(frozen=True)
class Settings:
    target: str = "native"
    threads: int = 1
    offset: int = 0
    rounds: int = 15

    @property
    def compiler_flags(self) -> list[str]:
        width = 512 if self.target == "native" else 256
        return ["-O3", f"-march={self.target}", "-mtune=native", f"-mprefer-vector-width={width}"]

    def apply(self) -> None:
        """The libraries read these as they load, so this comes before NumPy is imported."""
        for variable in (*AVX2_ONLY, "OPENBLAS_L2_SIZE"):
            os.environ.pop(variable, None)
        os.environ |= {f"{library}_NUM_THREADS": str(self.threads) for library in ("OMP", "MKL", "OPENBLAS")}
        os.environ |= {"CXX": "g++", "TORCHINDUCTOR_CACHE_DIR": str(CACHE / "torch")}
        # Idle workers spin for longer than the gap between two calls, and less than between two turns.
        os.environ["KMP_BLOCKTIME"] = "20"
        if self.target != "native":
            os.environ |= AVX2_ONLY
        cores = sorted(os.sched_getaffinity(0))
        if len(cores) < self.threads:
            raise SystemExit(f"{self.threads} threads need as many cores, and this process has {len(cores)}")
        os.sched_setaffinity(0, cores[-self.threads :])
