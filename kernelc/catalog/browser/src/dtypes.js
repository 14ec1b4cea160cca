// The nine dtypes: their ONNX codes, and how each lies on the host and on the device.
export const DTYPES = new Map([
  ["float32", 1, Float32Array],
  ["float16", 10, Uint16Array],
  ["int32", 6, Int32Array],
  ["uint32", 12, Uint32Array],
  ["int16", 5, Int16Array, Int32Array],
  ["int8", 3, Int8Array, Int32Array],
  ["uint8", 2, Uint8Array, Uint32Array],
  ["bool", 9, Uint8Array, Uint32Array],
  ["int64", 7, BigInt64Array],
].map(([name, code, Host, Stored = Host]) => [name, { code, Host, Stored }]));

// A storage is a dtype, or "packed".
export const storedArray = (storage) => DTYPES.get(storage)?.Stored ?? Uint8Array;
