"""`kernelc build --model`: a catalog of just the modules that the programs use, with their schedules and weights."""

from collections.abc import Sequence

import safetensors.numpy

from kernelc.catalog.format import to_json
from kernelc.onnx.program import Program
from kernelc.onnx.schedule import Weights, write_schedules
from kernelc.runtime.model import SCHEDULE_FILE, WEIGHTS_FILE
from kernelc.specialize.request import Request


def model_requests(programs: Sequence[Program]) -> tuple[Request, ...]:
    requests = {repr(step.request): step.request for program in programs for step in program.steps if step.plan}
    return tuple(Request(**request) for request in requests.values())


def model_files(programs: Sequence[Program]) -> dict[str, bytes]:
    weights = Weights()
    schedules = to_json(write_schedules(programs, weights))
    return {SCHEDULE_FILE: schedules, WEIGHTS_FILE: safetensors.numpy.save(weights.arrays)}
