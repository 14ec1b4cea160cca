"""wgpu-native's C interface, with its errors as exceptions."""

import threading
from collections.abc import Callable
from typing import Any

from kernelc.runtime.errors import DeviceError
from kernelc.shader.wgpu_native import open_library

ffi, lib = open_library()


class _Errors(threading.local):
    """wgpu-native reports an error during the call that caused it, and on the same thread."""

    message: str | None = None
    raised: BaseException | None = None
    """By a callback. Ctrl-C during a long call strikes in the first Python code after it, which may be one."""


_errors = _Errors()


def text_of(view: Any) -> str:
    data: bytes = ffi.unpack(view.data, view.length) if view.data else b""
    return data.decode(errors="replace")


def string_view(text: bytes) -> dict[str, Any]:
    return {"data": ffi.from_buffer(text), "length": len(text)}


def callback(c_type: str, function: Callable[..., None]) -> Any:
    """cffi would print what `function` raises and carry on, so it is kept for `checked`."""

    def keep(_kind: object, error: BaseException, _traceback: object) -> None:
        _errors.raised = error

    return ffi.callback(c_type, function, onerror=keep)


def _note_error(_device: Any, _kind: int, message: Any, *_: Any) -> None:
    _errors.message = _errors.message or text_of(message).strip()


# Without these two, wgpu-native aborts at the first error.
ERROR_CALLBACKS = {
    "uncapturedErrorCallbackInfo": {"callback": callback("WGPUUncapturedErrorCallback", _note_error)},
    "deviceLostCallbackInfo": {
        "mode": lib.WGPUCallbackMode_AllowSpontaneous,
        "callback": callback("WGPUDeviceLostCallback", _note_error),
    },
}


def checked(function: Any, *arguments: Any) -> Any:
    """Also raises what unchecked calls have reported since the last checked one."""
    result = function(*arguments)
    if _errors.raised:
        raised, _errors.raised = _errors.raised, None
        raise raised
    if _errors.message:
        message, _errors.message = _errors.message, None
        raise DeviceError(message)
    return result
