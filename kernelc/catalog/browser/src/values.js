// The operations of a plan program. Lists are arrays and objects are Maps; the rest is JavaScript's own.

export class KernelcError extends Error {
  name = "KernelcError";
}
// A failed formula. It is no Error, because guards catch these and a stack trace is slow to make.
export class Failure {
  constructor(message) { this.message = message; }
}

export const ELEMENT_BYTES = { float32: 4, float16: 2, int32: 4, uint32: 4, int16: 4, int8: 4, uint8: 4, bool: 4, int64: 8 };
export const ONNX_CODES = { float32: 1, float16: 10, int32: 6, uint32: 12, int16: 5, int8: 3, uint8: 2, bool: 9, int64: 7 };
const WGSL_BYTES = { f32: 4, f16: 2, i32: 4, u32: 4, "vec2<u32>": 8 };

export const isList = Array.isArray;
export const isWhole = Number.isInteger;
export const own = (table, key) => (Object.hasOwn(table, key) ? table[key] : undefined);
export const raise = (message) => { throw new KernelcError(message); };
export const fail = (message) => { throw new Failure(message); };
const isText = (x) => typeof x === "string";
const isMap = (x) => x instanceof Map;
const wrong = (x) => fail(`a formula cannot use ${show(x)} here`);
const need = (accepted, x) => (accepted ? x : wrong(x));
const number = (x) => (typeof x === "number" ? x : wrong(x));
const signed = (x) => (typeof x === "boolean" ? +x : number(x));
const list = (x) => (isList(x) ? x : wrong(x));
const text = (x) => (isList(x) ? x.map(text).join() : isMap(x) ? "[object Map]" : `${x ?? undefined}`);
const coerce = (x) => (typeof x === "number" ? x : typeof x === "boolean" ? +x : +text(x));
export const truthy = (x) => x === true || (isList(x) ? x.length > 0 : isMap(x) ? x.size > 0 : !!x);

export function show(x) {
  if (isText(x)) return `"${x.replace(/["\\]/g, "\\$&")}"`;
  if (isList(x)) return `[${x.map(show).join(", ")}]`;
  if (isMap(x)) return `{${[...x].map((entry) => entry.map(show).join(": ")).join(", ")}}`;
  return x === null ? "none" : Object.is(x, -0) ? "-0" : `${x}`;
}

export function fromHost(x) {
  if (typeof x !== "object" || x === null) return typeof x === "bigint" ? Number(x) : x;
  if (isList(x) || ArrayBuffer.isView(x)) return Array.from(x, fromHost);
  return new Map(Object.entries(x).map(([key, item]) => [key, fromHost(item)]));
}

const sized = (x, length = x.length) => (length > (isText(x) ? 2 ** 20 : 65536) ? raise("a formula's value is too large") : x);
const concat = (a, b) => sized(text(a ?? wrong(a)) + text(b ?? wrong(b)));
const count = (n) => sized(need(isWhole(n) && n >= 0, n), n);
const wrap = (axis, rank) => ((coerce(axis) % rank) + rank) % rank;
const exactAxis = (axis, { length }) => wrap(need(isWhole(axis) && axis >= -length && axis < length, axis), length);
const findAxis = (axes, axis, rank) => list(axes).findIndex((x) => wrap(x, coerce(rank)) === wrap(axis, coerce(rank)));
const log2ceil = (x) => (coerce(x) <= 1 ? 0 : Math.ceil(Math.log2(coerce(x))));
const pairs = (parts) => parts.flatMap((key, i) => (i % 2 ? [] : [[need(isText(key), key), parts[i + 1]]]));
const scalar = (x) => (isText(x) ? raise("`int` and `float` do not take strings") : signed(x));

export function product(shape, start = 0, end = list(shape).length) {
  let result = 1;
  for (let i = start; i < end; i++) result *= coerce(shape[i]);
  return result;
}

const around = (before, after) => (shape, axis) => {
  const at = wrap(axis, list(shape).length);
  if (at !== at) return shape.length ? NaN : 1;
  return (before ? product(shape, 0, Math.ceil(at)) : 1) * (after ? product(shape, Math.floor(at) + 1) : 1);
};

function broadcastShape(a, b) {
  if (list(a).length < list(b).length) return broadcastShape(b, a);
  let result = a;
  for (let i = 0, axis = a.length - b.length; i < b.length; i++, axis++) {
    if (b[i] === 1 || b[i] === a[axis]) continue;
    if (a[axis] !== 1) fail(`${show(a)} and ${show(b)} do not broadcast`);
    if (result === a) result = a.slice();
    result[axis] = b[i];
  }
  return result;
}

function sameShape(a, b) {
  if (list(a).length !== list(b).length) return false;
  for (let i = 0; i < a.length; i++) if (a[i] !== b[i] || (a[i] && typeof a[i] === "object")) return false;
  return true;
}

function slice(items, start, stop, step = 1) {
  const { length } = need(isList(items) || isText(items), items), result = [], least = step < 0 ? -1 : 0;
  for (const bound of [start, stop, step]) need(bound === undefined || isWhole(bound), bound);
  const clamp = (i, absent) => (i === undefined ? absent : Math.min(Math.max(i < 0 ? i + length : i, least), length + least));
  const end = step < 0 && stop === -1 ? -1 : clamp(stop, step < 0 ? -1 : length);
  for (let i = clamp(start, step < 0 ? length - 1 : 0); (end - i) * step > 0; i += step) result.push(items[i]);
  return isText(items) ? result.join("") : result;
}

const asInteger = (x, low, high, what) =>
  isWhole(x) && x >= low && x <= high ? x + 0 : fail(`${what} is ${show(x)}, but must be a whole number from ${low} to ${high}`);

export function asShape(shape, what) {
  let valid = isList(shape) && shape.length <= 8, elements = 1;
  for (let i = 0; valid && i < shape.length; i++) {
    valid = typeof shape[i] === "number" && shape[i] >>> 0 === shape[i];
    elements *= shape[i] || 1;
  }
  return valid && elements <= 2 ** 40 ? shape : fail(`${what} is ${show(shape)}, but must be up to 8 sizes that fit a buffer`);
}

export const OPERATIONS = {
  "+": (a, b) => (isText(a) || isText(b) ? concat(a, b) : isList(a) ? sized(a.concat(list(b))) : number(a) + number(b)),
  "-": (a, b) => number(a) - number(b),
  "*": (a, b) => number(a) * number(b),
  "/": (a, b) => number(a) / number(b),
  "//": (a, b) => Math.floor(number(a) / number(b)),
  "%": (a, b) => number(a) % number(b),
  "**": (a, b) => need(isFinite(signed(a) ** signed(b)), a ** b),
  negate: (a) => -signed(a),
  positive: signed,
  "~": concat,
  "<": (a, b) => number(a) < number(b),
  "<=": (a, b) => number(a) <= number(b),
  ">": (a, b) => number(a) > number(b),
  ">=": (a, b) => number(a) >= number(b),
  "==": (a, b) => {
    const [left, right] = [a && typeof a === "object", b && typeof b === "object"];
    return left && right ? false : (left ? text(a) : a) == (right ? text(b) : b);
  },
  not: (a) => !a,
  in: (item, among) => {
    if (among === undefined) return false;
    if (isList(among)) return among.indexOf(need(item != null && !isList(item), item)) >= 0 && !isMap(item);
    return isMap(among) ? among.has(need(isText(item), item)) : need(isText(among) && isText(item), among).includes(item);
  },
  "[]": (items, key) => {
    const isSequence = isList(items) || isText(items);
    if (!isText(key)) return need(isSequence && isWhole(key), items)[key < 0 ? key + items.length : key];
    return isMap(items) ? items.get(key) : isSequence && key === "length" ? items.length : undefined;
  },
  "[:]": slice,
  list: (...items) => items,
  object: (...parts) => new Map(pairs(parts)),
  namespace: (...parts) => new Map(pairs(parts).filter(([, value]) => value !== undefined)),
  isF16: (dtype) => dtype === "f16" || dtype === "float16",
  rank: (shape) => shape?.length,
  ceil: (x) => Math.ceil(coerce(x)),
  floor: (x) => Math.floor(coerce(x)),
  pow: (a, b) => coerce(a) ** coerce(b),
  min: (...values) => values.reduce((a, b) => Math.min(a, coerce(b)), Infinity),
  max: (...values) => values.reduce((a, b) => Math.max(a, coerce(b)), -Infinity),
  ceilDiv: (a, b) => Math.ceil(coerce(a) / coerce(b)),
  pow2ceil: (x) => 2 ** log2ceil(x),
  log2ceil,
  numel: product,
  dim: (shape, axis) => shape[wrap(axis, list(shape).length)] ?? null,
  rows: around(true, true),
  outer: around(true, false),
  inner: around(false, true),
  prefix: (shape, n) => list(shape).slice(0, Math.max(0, coerce(n))),
  suffix: (shape, n) => list(shape).slice(Math.max(0, coerce(n))),
  fill: (value, n) => Array(count(n)).fill(value),
  moveAxis: (shape, from, to) => {
    const sizes = list(shape).slice();
    sizes.splice(exactAxis(to, shape), 0, ...sizes.splice(exactAxis(from, shape), 1));
    return sizes;
  },
  permuteShape: (shape, perm) => {
    const axes = list(perm).map((axis) => exactAxis(axis, list(shape)));
    return need(axes.length === list(shape).length && new Set(axes).size === axes.length, axes).map((axis) => shape[axis]);
  },
  reversedAxes: (rank) => Array.from({ length: count(rank) }, (_, i) => rank - 1 - i),
  broadcastShape,
  matmulShape: (a, b) => {
    if (!list(a).length || !list(b).length || a.at(-1) !== b.at(b.length > 1 ? -2 : 0)) {
      fail(`${show(a)} and ${show(b)} cannot be multiplied as matrices`);
    }
    return [...broadcastShape(a.slice(0, -2), b.slice(0, -2)), ...a.slice(-2, -1), ...b.slice(1).slice(-1)];
  },
  broadcastable: (a, b) => list(a).length <= list(b).length && a.every((n, i) => n === 1 || n === b[b.length - a.length + i]),
  sameShape,
  hasAxis: (axes, axis, rank) => findAxis(axes, axis, rank) >= 0,
  axisValue: (values, axes, axis, rank, fallback) => {
    const index = findAxis(axes, axis, rank);
    return (index >= 0 && index < list(values).length ? values[index] : fallback) ?? null;
  },
  isUniqueIntList: (items, low, high, modulus) =>
    isList(items) && [...items, low, high, modulus ?? 0].every(isWhole) && items.every((n) => n >= low && n < high) &&
    new Set(items.map((n) => (modulus > 0 ? wrap(n, modulus) : n))).size === items.length,
  has: (items, key) => (isMap(items) ? items.has(text(key)) : isList(items) && Object.hasOwn(items, text(key))),
  pick: (rows, fallback) => (list(rows).find((row) => need(list(row).length === 2, row)[0]) ?? [0, fallback])[1] ?? null,
  dtypeBytes: (dtype) => (isText(dtype) && (own(ELEMENT_BYTES, dtype) ?? own(WGSL_BYTES, dtype))) || wrong(dtype),
  onnxDtypeCode: (dtype) => (isText(dtype) && own(ONNX_CODES, dtype)) || wrong(dtype),
  "|length": (x) => (isMap(x) ? x.size : need(isList(x) || isText(x), x).length),
  "|first": (items) => need(list(items).length, items)[0],
  "|last": (items) => need(list(items).length, items).at(-1),
  "|reverse": (items) => list(items).slice().reverse(),
  "|sort": (items) => list(items).map((x) => (typeof x === "number" ? x : raise("`sort` takes numbers"))).sort((a, b) => a - b),
  "|join": (items, separator = "") =>
    sized([...(isText(items) ? items : list(items))].map((x) => text(x ?? "")).join(need(isText(separator), separator))),
  "|abs": (x) => Math.abs(number(x)),
  "|int": (x) => Math.floor(scalar(x)),
  "|float": scalar,
  "|default": (x, fallback, ifFalsy = false) => (need(ifFalsy === !!ifFalsy, ifFalsy) && !truthy(x)) || x === undefined ? fallback : x,
  ".get": (map, key, ...fallback) => (need(isMap(map) && isText(key), map).has(key) ? map.get(key) : [...fallback, null][0]),
  "is undefined": (x) => x === undefined,
  "is none": (x) => x === null,
  "is boolean": (x) => x === !!x,
  "is number": (x) => typeof x === "number",
  "is string": isText,
  "is mapping": isMap,
  "is iterable": (x) => isList(x) || isText(x),
  "is integer": isWhole,
  "is odd": (x) => need(isWhole(x), x) % 2 !== 0,
  asInteger,
  asFinite: (x, what) => (Number.isFinite(x) ? x : fail(`${what} is ${show(x)}, but must be a finite number`)),
  asFloat32: (x, what) => (typeof x === "number" && x === x ? x : fail(`${what} is ${show(x)}, but must be a number`)),
  asShape,
  asScratchShape: (x, what) => asShape(isList(x) && x.length ? x : [x], what),
  foldedGrid: (n, limit, what) => [asInteger(Math.min(asInteger(n, 0, 65535 ** 2, what), 65535), 0, limit, what), Math.ceil(n / 65535), 1],
  show,
  refuse: (message, ...values) => fail(message.replace(/\{\}/g, (gap) => (values.length ? (isText(values[0]) ? text : show)(values.shift()) : gap))),
};
