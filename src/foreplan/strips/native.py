"""The kernels as machine code: where it is kept, how it is made, and how it is called."""

import ctypes
import os
import sys
import threading
import warnings
from collections.abc import Callable
from hashlib import blake2b
from pathlib import Path
from typing import TYPE_CHECKING, Any

import llvmlite
import llvmlite.binding as llvm

if TYPE_CHECKING:
    from subprocess import Popen

SYMBOL = "foreplan_search"

Kernel = Callable[..., int]


def target_machine() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
        llvm.get_host_cpu_name(), _features(), opt=3, codemodel="jitdefault", jit=True
    )


def _features() -> str:
    return str(llvm.get_host_cpu_features().flatten())


def cache_folder() -> Path:
    """Outside the package, so that a read-only install has one too."""
    if chosen := os.environ.get("FOREPLAN_CACHE"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "foreplan")


def _file_name() -> str:
    """Changes with the source, the compiler and the processor: hosts may share a home folder."""
    here = Path(__file__).parent
    digest = blake2b(digest_size=12)
    for path in (*sorted(here.glob("kernels/*.py")), here / "compiler.py", here / "native.py"):
        digest.update(path.read_bytes())
    host = llvmlite.__version__, llvm.get_process_triple(), llvm.get_host_cpu_name(), _features()
    digest.update(repr(host).encode())
    return f"search-{digest.hexdigest()}.o"


class MachineCode:
    """Loads the compiled search, and starts the compiler if there is none yet.

    The compiler is left to finish if this process ends first, so short runs still earn it.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._path: Path | None = None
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
        self._path = self._path or cache_folder() / _file_name()
        if os.path.exists(self._path):
            self._kernel = _load(self._path.read_bytes())
        elif self._compiler is None:
            self._compiler = self._start(self._path)
        elif ended:
            self.failed = True
            log = self._path.with_suffix(".log")
            warnings.warn(f"the search did not compile, so it is slow: see {log}", stacklevel=1)

    def _start(self, path: Path) -> "Popen[bytes]":
        import subprocess
        import tempfile

        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            log = path.with_suffix(".log").open("wb")
        except OSError:
            # Code is never loaded from a folder that others could write to.
            return self._start(Path(tempfile.mkdtemp(prefix="foreplan-"), path.name))
        self._path = path
        environment = {k: v for k, v in os.environ.items() if not k.startswith("NUMBA_")}
        environment["PYTHONPATH"] = os.pathsep.join(sys.path)
        with log:
            return subprocess.Popen(
                [sys.executable, "-P", "-m", "foreplan.strips.compiler", str(path)],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=environment,
                start_new_session=True,
            )


def _load(code: bytes) -> Kernel:
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target_machine())
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    prototype = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_void_p] * 8)
    function = prototype(engine.get_function_address(SYMBOL))
    engine.detach()  # The code must outlive every thread that may be in it.

    def kernel(*arrays: memoryview) -> int:
        return int(function(*[ctypes.byref(ctypes.c_char.from_buffer(one)) for one in arrays]))

    return kernel


MACHINE_CODE = MachineCode()
