"""Compiles each distinct shader once, several at a time."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

from kernelc.runtime.commands import Dispatch
from kernelc.runtime.errors import DeviceError
from kernelc.runtime.steps import Pipeline
from kernelc.runtime.workgroup_memory import with_zeroed_workgroup_memory
from kernelc.shader.wgsl import without_subgroups_directive

if TYPE_CHECKING:
    from kernelc.runtime.native import NativeDevice

_Key = tuple[str, tuple[str, ...]]


class PipelineCache:
    def __init__(self, native: NativeDevice) -> None:
        self._native = native
        self._pipelines: dict[_Key, Pipeline] = {}

    def __len__(self) -> int:
        return len(self._pipelines)

    def get_all(self, dispatches: Sequence[Dispatch]) -> list[Pipeline]:
        keys = [(dispatch.wgsl, tuple([kind for kind, _ in dispatch.bindings])) for dispatch in dispatches]
        labels = {key: each.label for key, each in zip(keys, dispatches, strict=True) if key not in self._pipelines}
        if len(labels) > 1:
            # A GPU driver takes about 100 ms for each, and the interpreter's lock is free meanwhile.
            with ThreadPoolExecutor(os.cpu_count()) as pool:
                list(pool.map(self._compile, labels, labels.values()))
        elif labels:
            self._compile(*labels.popitem())
        return [self._pipelines[key] for key in keys]

    def _compile(self, key: _Key, label: str) -> None:
        wgsl, binding_types = key
        try:
            pipeline = self._native.create_pipeline(
                with_zeroed_workgroup_memory(without_subgroups_directive(wgsl)), binding_types
            )
        except DeviceError as error:
            raise DeviceError(f"the device refused the shader of {label}: {error}") from None
        self._pipelines.setdefault(key, pipeline)
