"""The kernels as machine code: where it is kept, how it is made, and how it is called.

Every run of the planner imports this, so it leaves out pathlib and hashlib, which are slow to load.
"""

import ctypes
import os
import sys
import threading
import warnings
from collections.abc import Callable
from importlib.util import source_hash
from typing import TYPE_CHECKING

from foreplan.strips import llvm

if TYPE_CHECKING:
    from subprocess import Popen

SYMBOL = "foreplan_search"

Kernel = Callable[..., int]


def _folder() -> str:
    """Outside the package, so that a read-only install has one too."""
    caches = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return os.environ.get("FOREPLAN_CACHE") or os.path.join(caches, "foreplan")


def _file_name() -> str:
    """Changes with the source and the processor: hosts may share a home folder."""
    here = os.path.dirname(__file__)
    names = [f"kernels/{name}" for name in sorted(os.listdir(os.path.join(here, "kernels")))]
    names = [name for name in (*names, "compiler.py", "llvm.py") if name.endswith(".py")]
    parts = [repr(llvm.host()).encode(), *[_read(os.path.join(here, n)) for n in names]]
    return f"search-{source_hash(b''.join(parts)).hex()}.o"


def _read(path: str) -> bytes:
    """Empty if there is no such file to read."""
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError:
        return b""


def sealed(code: bytes) -> bytes:
    return code + source_hash(code)


def stored_code(path: str) -> bytes | None:
    """None if it is missing or damaged: running half a file would crash the process."""
    content = _read(path)
    return content[:-8] if content == sealed(content[:-8]) else None


class MachineCode:
    """Loads the compiled search, and starts the compiler if there is none yet.

    The compiler is left to finish if this process ends first, so short runs still earn it.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._path = ""
        self._compiler: Popen[bytes] | None = None
        self._kernel: Kernel | None = None
        self.failed = False

    def kernel(self) -> Kernel | None:
        """The compiled `search`, or None while it is not ready. Never waits."""
        with self._lock:
            if self._kernel is None and not self.failed:
                self._advance()
            return self._kernel

    def wait(self) -> Kernel | None:
        """The compiled `search`, however long it takes; None if it cannot be made."""
        if self.kernel() is None and self._compiler is not None:
            self._compiler.wait()
        return self.kernel()

    def _advance(self) -> None:
        ended = self._compiler is not None and self._compiler.poll() is not None
        self._path = self._path or os.path.join(_folder(), _file_name())
        if code := stored_code(self._path):
            self._kernel = _load(code)
        elif self._compiler is None:
            self._compiler = self._start(self._path)
        elif ended:
            self.failed = True
            log = _log_of(self._path)
            warnings.warn(f"the search did not compile, so it is slow: see {log}", stacklevel=1)

    def _start(self, path: str) -> "Popen[bytes]":
        import subprocess
        import tempfile

        try:
            os.makedirs(os.path.dirname(path), exist_ok=True)
            log = open(_log_of(path), "wb")  # noqa: SIM115
        except OSError:
            # Code is never loaded from a folder that others could write to.
            folder = tempfile.mkdtemp(prefix="foreplan-")
            return self._start(os.path.join(folder, os.path.basename(path)))
        self._path = path
        environment = {k: v for k, v in os.environ.items() if not k.startswith("NUMBA_")}
        environment["PYTHONPATH"] = os.pathsep.join(sys.path)
        with log:
            return subprocess.Popen(
                [sys.executable, "-P", "-m", "foreplan.strips.compiler", path],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=environment,
                start_new_session=True,
            )


def _log_of(path: str) -> str:
    return f"{path.removesuffix('.o')}.log"


def _load(code: bytes) -> Kernel:
    address = llvm.link(code, SYMBOL)
    function = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_void_p] * 9)(address)

    def kernel(*arrays: memoryview) -> int:
        return int(function(*[ctypes.byref(ctypes.c_char.from_buffer(one)) for one in arrays]))

    return kernel


MACHINE_CODE = MachineCode()
