"""Makes the compiler's object file runnable without LLVM, which is slow to load.

It knows only what LLVM writes for the kernels on x86-64 Linux: sections of code and constants,
and absolute addresses of those and of the C library's functions.
"""

import ctypes
import mmap
from struct import Struct, unpack_from
from typing import NamedTuple

_ELF_64_LITTLE, _X86_64 = b"\x7fELF\x02\x01", 62
_SYMBOL_TABLE, _RELOCATIONS = 2, 4
_WRITTEN, _LOADED = 1, 2
_ABSOLUTE_64 = 1
_SECTION, _SYMBOL, _RELOCATION = Struct("<4xIQ8xQQIIQ8x"), Struct("<I2xHQ8x"), Struct("<QIIq")
_ADDRESS = Struct("<Q")

_KEPT: list[mmap.mmap] = []
"""The code must outlive every thread that may be in it."""


class _Section(NamedTuple):
    kind: int
    flags: int
    offset: int
    size: int
    link: int
    target: int
    alignment: int


def link(code: bytes, symbol: str) -> int | None:
    """The function's address. None if this file or this system needs LLVM after all."""
    if not code.startswith(_ELF_64_LITTLE) or unpack_from("<H", code, 18) != (_X86_64,):
        return None
    table, count = unpack_from("<Q12xH", code, 40)
    sections = list(map(_Section._make, _SECTION.iter_unpack(code[table:][: count * 64])))
    loaded = {at: one for at, one in enumerate(sections) if one.flags & _LOADED}
    if any(one.flags & _WRITTEN or one.offset % max(one.alignment, 1) for one in loaded.values()):
        return None
    # Every section is aligned within the file, so the file itself is the image.
    image = mmap.mmap(-1, len(code), access=mmap.ACCESS_COPY)
    image.write(code)
    base, library = ctypes.addressof(ctypes.c_char.from_buffer(image)), ctypes.CDLL(None)

    def content(section: _Section) -> bytes:
        return code[section.offset : section.offset + section.size]

    (symbols,) = [one for one in sections if one.kind == _SYMBOL_TABLE]
    strings = content(sections[symbols.link])
    names, addresses = [], []
    for start, section, value in _SYMBOL.iter_unpack(content(symbols)):
        names.append(strings[start : strings.index(0, start)].decode())
        if section in loaded:
            addresses.append(base + loaded[section].offset + value)
        else:
            function = getattr(library, names[-1], 0) if names[-1] and not section else 0
            addresses.append(ctypes.cast(function, ctypes.c_void_p).value or 0)
    for one in sections:
        if one.kind == _RELOCATIONS and one.target in loaded:
            for place, kind, number, addend in _RELOCATION.iter_unpack(content(one)):
                if kind != _ABSOLUTE_64 or not addresses[number]:
                    return None
                place += loaded[one.target].offset
                _ADDRESS.pack_into(image, place, addresses[number] + addend)
    runnable = mmap.PROT_READ | mmap.PROT_EXEC
    if library.mprotect(ctypes.c_void_p(base), ctypes.c_size_t(len(code)), runnable) != 0:
        return None
    _KEPT.append(image)
    return int(addresses[names.index(symbol)])
