"""A shared library without code, whose one symbol is the address of a callback in this process.

wgpu reaches Vulkan by `dlopen("libvulkan.so.1")` and `dlsym`. The loader answers `dlopen` with an
already loaded library of that SONAME, and (since glibc 2.28) `dlsym` of an absolute symbol with its
value unchanged. So a few hundred bytes of ELF stand in for a driver, and no C compiler is needed.
"""

import ctypes
import os
import sys
from ctypes import Structure, c_char, c_uint8, c_uint16, c_uint32, c_uint64, sizeof

_MAGIC_64_BIT_LITTLE_ENDIAN = b"\x7fELF\x02\x01\x01"
_ET_DYN = 3
_PT_LOAD, _PT_DYNAMIC, _PT_GNU_STACK = 1, 2, 0x6474E551
_READ_WRITE = 6
_LARGEST_PAGE = 0x10000
_DT_NULL, _DT_HASH, _DT_STRTAB, _DT_SYMTAB, _DT_STRSZ, _DT_SYMENT, _DT_SONAME = 0, 4, 5, 6, 10, 11, 14
_GLOBAL_FUNCTION = 0x12
_SHN_ABS = 0xFFF1
_MFD_CLOEXEC = 1


class _Header(Structure):
    _fields_ = (
        ("ident", c_char * 16),
        ("type", c_uint16),
        ("machine", c_uint16),
        ("version", c_uint32),
        ("entry", c_uint64),
        ("phoff", c_uint64),
        ("shoff", c_uint64),
        ("flags", c_uint32),
        ("ehsize", c_uint16),
        ("phentsize", c_uint16),
        ("phnum", c_uint16),
        ("section_table", c_uint16 * 3),
    )


class _Segment(Structure):
    _fields_ = (
        ("type", c_uint32),
        ("flags", c_uint32),
        *((name, c_uint64) for name in ("offset", "vaddr", "paddr", "filesz", "memsz", "align")),
    )


class _Dynamic(Structure):
    _fields_ = (("tag", c_uint64), ("value", c_uint64))


class _Symbol(Structure):
    _fields_ = (
        ("name", c_uint32),
        ("info", c_uint8),
        ("other", c_uint8),
        ("section", c_uint16),
        ("value", c_uint64),
        ("size", c_uint64),
    )


class _HashTable(Structure):
    _fields_ = (
        ("bucket_count", c_uint32),
        ("chain_count", c_uint32),
        ("bucket", c_uint32),
        ("chain", c_uint32 * 2),
    )


class _Library(Structure):
    _fields_ = (
        ("header", _Header),
        ("segments", _Segment * 3),
        ("dynamic", _Dynamic * 7),
        ("symbols", _Symbol * 2),  # Symbol 0 is reserved.
        ("hash", _HashTable),
        ("strings", c_uint8 * 128),
    )


def load_alias_library(soname: str, symbol: str, address: int) -> ctypes.CDLL:
    """Make `dlsym(dlopen(soname), symbol)` give `address` from now on."""
    # From libc, since conda's Pythons are built without `os.memfd_create`.
    descriptor = ctypes.CDLL(None).memfd_create(soname.encode(), _MFD_CLOEXEC)
    os.write(descriptor, bytes(_image(soname, symbol, address)))
    return ctypes.CDLL(f"/proc/self/fd/{descriptor}")


def _image(soname: str, symbol: str, address: int) -> _Library:
    strings = f"\0{symbol}\0{soname}\0".encode()
    image = _Library()
    image.header = _Header(
        ident=_MAGIC_64_BIT_LITTLE_ENDIAN,
        type=_ET_DYN,
        machine=_host_machine(),
        version=1,
        phoff=_Library.segments.offset,
        ehsize=sizeof(_Header),
        phentsize=sizeof(_Segment),
        phnum=len(image.segments),
    )
    image.segments[:] = [
        _segment(_PT_LOAD, 0, sizeof(_Library), _LARGEST_PAGE),
        _segment(_PT_DYNAMIC, _Library.dynamic.offset, _Library.dynamic.size, 8),
        _segment(_PT_GNU_STACK, 0, 0, 16),  # Without it the loader wants an executable stack.
    ]
    image.dynamic[:] = [
        _Dynamic(_DT_SONAME, strings.index(soname.encode())),
        _Dynamic(_DT_HASH, _Library.hash.offset),
        _Dynamic(_DT_STRTAB, _Library.strings.offset),
        _Dynamic(_DT_STRSZ, len(strings)),
        _Dynamic(_DT_SYMTAB, _Library.symbols.offset),
        _Dynamic(_DT_SYMENT, sizeof(_Symbol)),
        _Dynamic(_DT_NULL, 0),
    ]
    image.symbols[1] = _Symbol(
        name=strings.index(symbol.encode()), info=_GLOBAL_FUNCTION, section=_SHN_ABS, value=address
    )
    image.hash = _HashTable(bucket_count=1, chain_count=len(image.symbols), bucket=1)
    image.strings[: len(strings)] = strings
    return image


def _segment(kind: int, start: int, size: int, align: int) -> _Segment:
    return _Segment(kind, _READ_WRITE, start, start, start, size, size, align)


def _host_machine() -> int:
    with open(sys.executable, "rb") as python:
        return int(_Header.from_buffer_copy(python.read(sizeof(_Header))).machine)
