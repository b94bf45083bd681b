"""Fast, reproducible kernels for NumPy code on fixed shapes.

`kiln.compile` turns a plan into functions, and `kiln.jit` does so for one Python function.
`from kiln import *` gives the plan language's names, so that a plan also runs as plain Python.
"""

from . import language
from ._native import version as __version__  # noqa: F401
from .kernels import Kernel as Kernel
from .kernels import Kernels as Kernels
from .kernels import PlanError as PlanError
from .kernels import compile as compile
from .kernels import engines as engines
from .language import *  # noqa: F403
from .specialise import jit as jit

__all__ = list(language.__all__)
