// A tensor's elements on the host and on the device.
import { DTYPES, storedArray } from "./dtypes.js";
import { raise } from "./errors.js";
import { product } from "./shapes.js";

const STANDS_IN_FOR = { int32: "int64", uint32: "int64", packed: "uint8" };

// The size of a tensor's binding: whole words, and never empty.
export const byteSize = ({ storage, shape }) =>
  Math.max(4, Math.ceil((product(shape) * storedArray(storage).BYTES_PER_ELEMENT) / 4) * 4);

export const encode = (data, { name, dtype, storage, narrowing, shape }) => {
  const Host = DTYPES.get(dtype)?.Host;
  const Stored = storedArray(storage);
  if (dtype === "float16" && data?.constructor.name === "Float16Array") {
    data = new Host(data.buffer, data.byteOffset, data.length);
  }
  if (!(Host && data instanceof Host && data.length === product(shape))) {
    raise(`the data of \`${name}\` (${dtype}) must be a ${Host?.name} of length ${product(shape)}`);
  }
  if (storage !== dtype && STANDS_IN_FOR[storage] !== dtype) raise(`${dtype} has no storage ${storage}`);
  if (Host === Stored) return data;
  if (dtype !== "int64") return new Stored(data);
  const low = storage === "int32" ? -(2 ** 31) : 0;
  return Stored.from(data, (value) => {
    const clamped = Math.min(Math.max(Number(value), low), low + 2 ** 32 - 1);
    if (narrowing === "saturating" || clamped == value) return clamped;
    raise(`\`${name}\` holds ${value}, which does not fit ${storage}`);
  });
};

// The result is a copy.
export const decode = (bytes, { dtype, storage, shape }) => {
  const stored = new (storedArray(storage))(bytes, 0, product(shape));
  const { Host } = DTYPES.get(dtype);
  return dtype === "int64" ? Host.from(stored, BigInt) : new Host(stored);
};
