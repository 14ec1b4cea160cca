"""The nine dtypes, and how each lies on the GPU."""

WGSL_ELEMENTS = {
    "float32": "f32",
    "float16": "f16",
    "int32": "i32",
    "uint32": "u32",
    "int16": "i32",
    "int8": "i32",
    "uint8": "u32",
    "bool": "u32",
    "int64": "vec2<u32>",
}
DTYPES = tuple(WGSL_ELEMENTS)
ELEMENT_BYTES = {"f32": 4, "f16": 2, "i32": 4, "u32": 4, "vec2<u32>": 8}
GPU_BYTES = {dtype: ELEMENT_BYTES[element] for dtype, element in WGSL_ELEMENTS.items()}
ONNX_CODES = dict(zip(DTYPES, (1, 10, 6, 12, 5, 3, 2, 9, 7), strict=True))


def binding_bytes(dtype: str, count: int, packed: bool = False) -> int:
    """The size of a tensor's binding: whole words, and never empty."""
    return max(4, (count * (1 if packed else GPU_BYTES[dtype]) + 3) & ~3)
