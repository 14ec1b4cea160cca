"""Wall-clock microseconds for one call of a tiny op, in each way that the runtime can make it.

python benchmarks/call_overhead.py
"""

import numpy as np
from comparison.method import microseconds_a_call, reach_full_clock

import kernelc

RECORDED_OPS = 100


def main() -> None:
    library = kernelc.compile()
    array = np.ones(256, np.float32)
    x, y = library.tensor(array), library.empty("float32", array.shape)
    with library.record() as sequence:
        for _ in range(RECORDED_OPS):
            library.run("Add", {"a": x, "b": x}, outputs={"c": y})
    ways = {
        "run, arrays in and out": lambda: library.run("Add", {"a": array, "b": array}),
        "run, device tensors": lambda: library.run("Add", {"a": x, "b": x}),
        "run, device tensors, output given": lambda: library.run("Add", {"a": x, "b": x}, outputs={"c": y}),
        "prepared call": library.prepare("Add", {"a": x, "b": x}).run,
        "recorded sequence, each op": sequence.run,
    }
    print(library.device.name)
    for name, call in ways.items():

        def run(calls: int, call=call) -> None:
            for _ in range(calls):
                call()
            y.numpy()

        run(1)
        reach_full_clock()
        microseconds = microseconds_a_call(run, budget=0.05) / (RECORDED_OPS if call == sequence.run else 1)
        print(f"{name:36}{microseconds:8.1f} us")


if __name__ == "__main__":
    main()
