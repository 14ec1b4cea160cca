"""Times a compiled model, whole and node by node."""

from collections.abc import Sequence

import numpy as np

from kernelc.bench.timing import measure
from kernelc.onnx.program import Program
from kernelc.onnx.report import describe
from kernelc.onnx.schedule import Json, Weights, write_schedules
from kernelc.runtime import Device
from kernelc.runtime.model import Model


def time_programs(programs: Sequence[Program], device: Device) -> list[Json]:
    """`describe`, with the device's seconds for the whole and for each node alone. Integer inputs are all ones."""
    weights, random = Weights(), np.random.default_rng(0)
    model = Model(write_schedules(programs, weights), weights.arrays, device)
    reports = list(map(describe, programs))
    for program, report, entry in zip(programs, reports, model.document["schedules"], strict=True):
        schedule = model.schedule(entry)
        schedule.write(
            {
                tensor.name: np.asarray(
                    random.standard_normal(tensor.shape) if "float" in tensor.dtype else np.ones(tensor.shape),
                    tensor.dtype,
                )
                for tensor in program.inputs
            }
        )
        report["seconds"] = measure(schedule.sequence).seconds if schedule.sequence.commands else 0.0
        for node, commands in zip(report["nodes"], schedule.steps, strict=True):
            node["seconds"] = measure(device.prepare(commands), samples=3).seconds if commands else 0.0
    return reports
