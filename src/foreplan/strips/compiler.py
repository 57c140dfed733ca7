"""Turns the kernels into an object file. Run as a process of its own, once for each version.

This is the only module that imports numba, which takes longer to start than most searches take
to finish. The object file needs nothing of numba when it runs.
"""

import os
import sys
from importlib import import_module
from inspect import isfunction
from pathlib import Path
from pkgutil import iter_modules
from typing import Any

import llvmlite.binding as llvm
import numba
from filelock import FileLock
from numba import types
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic, overload, register_jitable

from foreplan.strips import kernels
from foreplan.strips.kernels import entry, machine
from foreplan.strips.llvm import target_machine
from foreplan.strips.native import SYMBOL, sealed, stored_code

# With no reference counts and no exceptions, the code calls nothing outside itself.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_LONGS, _INTS = types.CPointer(types.int64), types.CPointer(types.int32)


def _offset(_: Any, pointer: Any, start: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.gep(arguments[0], [arguments[1]])

    return pointer(pointer, types.int64), build


def _narrowed(_: Any, pointer: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(_INTS))

    return _INTS(pointer), build


def _register() -> None:
    offset, narrowed = intrinsic(_offset), intrinsic(_narrowed)

    def mix(digest, word):  # type: ignore[no-untyped-def]
        product = (digest ^ word ^ (word >> 29)) * 0x2545F4914F6CDD1D
        return product ^ (product >> 32)

    compiled: dict[Any, Any] = {
        machine.view: lambda numbers, start, length: offset(numbers, start),
        machine.as_ints: lambda numbers: narrowed(numbers),
        machine.bit: lambda index: 1 << (index & 63),
        machine.lowest_bit: lambda word: trailing_zeros(word),
        machine.mix: mix,
    }
    for function, body in compiled.items():
        overload(function, jit_options=_OPTIONS, strict=False)(lambda *_, body=body: body)
    for found in iter_modules(kernels.__path__, f"{kernels.__name__}."):
        for value in vars(import_module(found.name)).values():
            if isfunction(value) and value.__module__ == found.name and value not in compiled:
                register_jitable(**_OPTIONS)(value)


def object_code() -> bytes:
    _register()
    signature = types.int64(*[_LONGS] * 4, *[_INTS] * 5)
    function = numba.cfunc(signature, _nrt=False, error_model="numpy")(entry.search)
    module = llvm.parse_assembly(function.inspect_llvm())
    module.get_function(function.native_name).name = SYMBOL
    for value in (*module.functions, *module.global_variables):
        if not value.is_declaration and value.name != SYMBOL:
            value.linkage = "internal"
    target = target_machine()
    passes = llvm.create_pass_builder(target, llvm.create_pipeline_tuning_options(speed_level=3))
    passes.getModulePassManager().run(module, passes)
    outside = [f.name for f in module.functions if f.is_declaration and "llvm." not in f.name]
    if outside:
        raise RuntimeError(f"the kernels must not call {', '.join(outside)}")
    return bytes(target.emit_object(module))


def main(path: Path) -> None:
    with FileLock(path.with_suffix(".lock")):
        if stored_code(str(path)) is None:
            partial = path.with_suffix(".partial")
            with partial.open("wb") as file:
                file.write(sealed(object_code()))
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
