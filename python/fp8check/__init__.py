"""FP8 GPU kernels, checked with a tolerance of zero."""

from . import _core

__version__: str = _core.version
