"""Seeded changes to a valid request. Many leave it valid; the rest should be refused."""

from kernelc.planning.dtypes import DTYPES

DEVICES = [
    {},
    {"features": ["shader-f16"]},
    {"features": ["shader-f16", "subgroups"]},
    {"features": ["shader-f16"], "limits": {"maxStorageBufferBindingSize": 1024}},
    {"features": ["shader-f16", "subgroups"], "limits": {"maxBufferSize": 4096}},
    {"limits": {"maxStorageBufferBindingSize": 2**32, "maxBufferSize": 2**32}},
]
_SIZES = (0, 1, 2, 3, 4, 5, 8, 31, 64, 100, 257, 4096, 65537, 2**26)
_VALUES = (0, 1, -1, 2, 7, -9, 0.5, -0.0, 1e39, float("nan"), True, None, "none", [], [0], [1, 0], [-1, 2, 3], [0.5])


def _with_tensor(request, name, tensor):
    return request._replace(inputs={**request.inputs, name: tensor})


def _resize_everywhere(rng, request, signature):
    """Equal sizes stay equal, as most ops need."""
    old = rng.choice([size for _, shape in request.inputs.values() for size in shape] or [1])
    new = rng.choice(_SIZES)

    def resized(tensors):
        return {
            name: (dtype, shape and tuple(new if size == old else size for size in shape))
            for name, (dtype, shape) in tensors.items()
        }

    return request._replace(inputs=resized(request.inputs), outputs=resized(request.outputs))


def _change_input(rng, request, signature):
    name = rng.choice([*signature.inputs, *request.inputs, "unknown"])
    dtype, shape = request.inputs.get(name) or rng.choice([*request.inputs.values(), ("float32", (2,))])
    shapes = [shape[1:], (1, *shape), (*shape[:-1], rng.choice(_SIZES)), shape[::-1], (1,) * 9, (-1,), (2**32,)]
    return _with_tensor(request, name, rng.choice([(rng.choice(DTYPES), shape), *((dtype, new) for new in shapes)]))


def _change_dtypes(rng, request, signature):
    dtype = rng.choice(DTYPES)
    inputs = {
        name: (dtype if name in signature.inputs and dtype in signature.inputs[name].storage_dtypes else old, shape)
        for name, (old, shape) in request.inputs.items()
    }
    return request._replace(inputs=inputs)


def _drop(rng, request, signature):
    part = rng.choice(("inputs", "attrs", "args", "outputs"))
    entries = list(getattr(request, part).items())
    return request._replace(**{part: dict(rng.sample(entries, max(0, len(entries) - 1)))})


def _change_scalar(rng, request, signature):
    declared = [("attrs", name) for name in signature.attributes] + [("args", name) for name in signature.args]
    part, name = rng.choice(declared or [("attrs", "unknown"), ("args", "unknown")])
    values = [*_VALUES, *signature.attributes.get(name, {}).get("values", ()) * 4]
    return request._replace(**{part: {**getattr(request, part), name: rng.choice(values)}})


def _describe_output(rng, request, signature):
    dtype, shape = rng.choice([*request.inputs.values(), ("int32", (1,))])
    tensor = rng.choice([(None, None), (dtype, None), (None, shape), (dtype, shape)])
    return request._replace(outputs={**request.outputs, rng.choice(list(signature.outputs)): tensor})


def _pin(rng, request, signature):
    return request._replace(variant=rng.choice([*signature.variants, "unknown"]))


def _change_device(rng, request, signature):
    return request._replace(device=rng.choice(DEVICES))


_MUTATIONS = [
    *[_resize_everywhere] * 6,
    *[_change_device, _change_scalar] * 2,
    *[_change_input, _change_dtypes, _drop, _describe_output, _pin],
]


def mutated(rng, request, signature):
    for _ in range(rng.choice((1, 1, 2, 3))):
        request = rng.choice(_MUTATIONS)(rng, request, signature)
    return request
