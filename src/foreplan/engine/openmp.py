"""Keeps one team of OpenMP threads alive at a time.

GNU OpenMP, which torch uses on Linux, keeps a team for every thread that has ever computed. Once
the teams together outnumber the cores, their threads sleep between operations instead of spinning,
and a short pass takes nearly twice as long.
"""

import ctypes
import sys
from collections.abc import Callable
from functools import cache

import torch

_SOFT = 1


def dismiss_team() -> None:
    """End the calling thread's team, if it has one. It comes back by itself when needed."""
    if pause := _pause():
        pause(_SOFT)


@cache
def _pause() -> Callable[[int], int] | None:
    if sys.platform != "linux":
        return None
    library = ctypes.CDLL(torch._C.__file__)
    # The runtimes of Intel and LLVM would pause the teams of all threads.
    if hasattr(library, "kmp_set_blocktime"):
        return None
    return getattr(library, "omp_pause_resource_all", None)
