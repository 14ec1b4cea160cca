"""ONNX Runtime: its CPU provider gives the expected values, and its WebGPU provider is the peer."""

import functools
import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

os.environ["ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER"] = "1"
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime as ort
import onnxruntime_ep_webgpu as webgpu

Arrays = dict[str, NDArray[Any]]
Settings = dict[str, str]

ONLY_FATAL_MESSAGES = 4


def cpu_outputs(model: bytes | str, feeds: Arrays, threads: int = 2) -> Arrays:
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = ONLY_FATAL_MESSAGES
    session = ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    return dict(zip((output.name for output in session.get_outputs()), session.run(None, feeds), strict=True))


def settings_to_try(layout_matters: bool) -> list[Settings]:
    """Graph capture off and on, under each layout. The provider's own checks are off, as for a release."""
    return [
        {"enableGraphCapture": capture, "preferredLayout": layout, "validationMode": "disabled", "enableInt64": "1"}
        for layout in (["NCHW", "NHWC"] if layout_matters else ["NCHW"])
        for capture in ("0", "1")
    ]


def label(settings: Settings) -> str:
    return f"peer {settings['preferredLayout']}{' captured' * int(settings['enableGraphCapture'])}"


@functools.cache
def _devices() -> list[Any]:
    ort.set_default_logger_severity(ONLY_FATAL_MESSAGES)
    ort.register_execution_provider_library("webgpu", webgpu.get_library_path())
    return [device for device in ort.get_ep_devices() if device.ep_name == webgpu.get_ep_name()][:1]


def webgpu_session(model: bytes | str, settings: Settings, dims: dict[str, int] | None = None) -> Any:
    """A whole model gets its `dims`, so that shape arithmetic folds, and may put nodes on the CPU. One node may not."""
    options = ort.SessionOptions()
    options.enable_mem_pattern = False
    options.log_severity_level = ONLY_FATAL_MESSAGES
    options.intra_op_num_threads = 1
    options.add_provider_for_devices(_devices(), settings)
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "0" if dims else "1")
    for name, size in (dims or {}).items():
        options.add_free_dimension_override_by_name(name, size)
    return ort.InferenceSession(model, options, enable_fallback=False)


class PeerRun:
    """A session of the WebGPU provider whose inputs and outputs stay on the device."""

    def __init__(self, session: Any, feeds: Arrays, outputs_like: Arrays) -> None:
        self._session = session
        self._binding = session.io_binding()
        self._inputs = {name: self._allocate(array) for name, array in feeds.items()}
        self._outputs = {
            name: (self._allocate(array), array.shape, array.dtype) for name, array in outputs_like.items()
        }
        self.write(feeds)
        for name, value in self._inputs.items():
            self._binding.bind_ortvalue_input(name, value)
        for name, (value, _, _) in self._outputs.items():
            self._binding.bind_ortvalue_output(name, value)
        self._marker = self._allocate(np.zeros(4, np.float32))
        self.run(2)

    def _allocate(self, like: NDArray[Any]) -> Any:
        return self._session.create_ortvalue_from_shape_and_type(list(like.shape), like.dtype.type, "webgpu")

    def write(self, feeds: Arrays) -> None:
        ort.copy_tensors(
            [ort.OrtValue.ortvalue_from_numpy(feeds[name]) for name in self._inputs], [*self._inputs.values()]
        )

    def call(self) -> None:
        self._session.run_with_iobinding(self._binding)

    def run(self, calls: int) -> None:
        """Make the calls, then wait for them with one small read-back."""
        for _ in range(calls):
            self.call()
        _download(self._marker, (4,), np.dtype(np.float32))

    def outputs(self) -> Arrays:
        return {name: _download(*output) for name, output in self._outputs.items()}


def _download(value: Any, shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    array = np.empty(shape, dtype)
    ort.copy_tensors([value], [ort.OrtValue.ortvalue_from_numpy(array)])
    return array
