"""What is asked of LLVM outside the compiler: this processor, and loading code."""

from typing import Any

import llvmlite.binding as llvm


def processor() -> tuple[str, str]:
    """Its name and features."""
    return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


def host() -> tuple[object, ...]:
    """All that decides whether stored code can run here."""
    return llvm.llvm_version_info, llvm.get_process_triple(), *processor()


def target_machine() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
        *processor(), opt=3, codemodel="jitdefault", jit=True
    )


def link(code: bytes, symbol: str) -> int:
    """The function's address."""
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target_machine())
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    address = int(engine.get_function_address(symbol))
    engine.detach()  # The code must outlive every thread that may be in it.
    return address
