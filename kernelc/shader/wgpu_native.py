"""Opens the wgpu-native library in the `wgpu` wheel, without importing `wgpu`.

That import parses the C header anew each time, which takes longer than all the rest of a start.
Here cffi's compiled form of the header is cached.
"""

import ctypes
import io
import os
import re
import zlib
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import _cffi_backend  # type: ignore[import-untyped]

from ..cache_folder import cache_folder
from ..planning.errors import KernelcError


@cache
def open_library() -> tuple[Any, Any]:
    """cffi's `ffi` and `lib`."""
    spec = find_spec("wgpu")
    if spec is None or spec.origin is None:
        raise KernelcError("the wgpu package is not installed")
    resources = Path(spec.origin).parent / "resources"
    namespace: dict[str, Any] = {}
    exec(_compiled_header((resources / "combined_header.h").read_bytes()), namespace)
    path = library_path(resources)
    # At exit cffi would unload the library before its last objects are released. ctypes never unloads one.
    ctypes.CDLL(path)
    return namespace["ffi"], namespace["ffi"].dlopen(path)


def library_path(resources: Path) -> str:
    """As `wgpu` chooses it. An installation from source has no library of its own."""
    bundled = (path for build in ("-release", "") for path in resources.glob(f"*wgpu_native{build}.*"))
    if path := os.environ.get("WGPU_LIB_PATH", "").strip() or next(bundled, None):
        return str(path)
    raise KernelcError(f"there is no wgpu-native library in {resources}; install wgpu's wheel, or set WGPU_LIB_PATH")


def create_instance() -> Any:
    """An instance without OpenGL, which has no float16 and gets integer arithmetic wrong."""
    ffi, lib = open_library()
    extras = ffi.new(
        "WGPUInstanceExtras *",
        {
            "chain": {"sType": lib.WGPUSType_InstanceExtras},
            "backends": lib.WGPUInstanceBackend_Primary,
            # The default flags have every device compile shaders that check indirect dispatches.
            "flags": lib.WGPUInstanceFlag_DiscardHalLabels,
        },
    )
    return lib.wgpuCreateInstance(ffi.new("WGPUInstanceDescriptor *", [ffi.addressof(extras, "chain")]))


def _compiled_header(header: bytes) -> bytes:
    path = cache_folder() / f"webgpu-{zlib.crc32(header):08x}-cffi-{_cffi_backend.__version__}.py"
    with suppress(OSError):
        stamp, _, source = path.read_bytes().partition(b"\n")
        if stamp == _stamp(source):
            return source
    source = _compile(header.decode())
    with suppress(OSError):
        partial = path.with_suffix(f".{os.getpid()}")
        partial.write_bytes(_stamp(source) + b"\n" + source)
        partial.replace(path)
    return source


def _stamp(source: bytes) -> bytes:
    """A damaged copy would call C with wrong types."""
    return b"# %08x" % zlib.crc32(source)


def _compile(header: str) -> bytes:
    from cffi import FFI
    from cffi.recompiler import make_py_source

    ffi, source = FFI(), io.StringIO()
    # cffi works out an expression such as `1 << 2` only in an enum.
    ffi.cdef(re.sub(r"static const \w+ (.*<<.*);", r"enum { \1 };", header))
    make_py_source(ffi, "webgpu", source)  # `ffi.emit_python_code` would also print to standard output.
    return source.getvalue().encode()
