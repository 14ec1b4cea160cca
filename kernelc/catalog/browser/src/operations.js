// The operations on values; nodes.js has the rest. docs/catalog-format.md gives their meaning.
import { DTYPES } from "./dtypes.js";
import { fail } from "./errors.js";
import { SHAPE_OPERATIONS } from "./shapes.js";
import {
  invalid, isCompound, isList, isMap, isNumber, isText, isWhole, list, need, number, show, sized, toNumber, toText,
  truthy, unsupported, wrong,
} from "./values.js";

const FOLD_WIDTH = 65535;
const WGSL_BYTES = new Map([["f32", 4], ["f16", 2], ["i32", 4], ["u32", 4], ["vec2<u32>", 8]]);

const isSequence = (x) => isList(x) || isText(x);
const signed = (x) => (x === !!x ? +x : number(x));
const scalar = (x) => (isText(x) ? unsupported() : signed(x));
const concat = (a, b) => sized(toText(a ?? wrong(a)) + toText(b ?? wrong(b)));
const log2ceil = (x) => (toNumber(x) <= 1 ? 0 : Math.ceil(Math.log2(toNumber(x))));
const pairs = (parts) => parts.flatMap((key, i) => (i % 2 ? [] : [[need(isText(key), key), parts[i + 1]]]));
export const asInteger = (x, low, high, what) =>
  isWhole(x) && x >= low && x <= high ? x + 0 : invalid(what, x, `a whole number from ${low} to ${high}`);

// Several times quicker than `a.concat(b)` on lists as short as shapes.
const joined = (a, b) => {
  const items = [];
  for (let i = 0; i < a.length; i++) items.push(a[i]);
  for (let i = 0; i < b.length; i++) items.push(b[i]);
  return items;
};

const slice = (items, start, stop, step = 1) => {
  const { length } = need(isSequence(items), items);
  need(isWhole(step) && (start === undefined || isWhole(start)) && (stop === undefined || isWhole(stop)), items);
  if (step === 1) return items.slice(start, stop);
  const least = step < 0 ? -1 : 0;
  const clamp = (i) => Math.min(Math.max(i < 0 ? i + length : i, least), length + least);
  // Going backwards, the format reads a stop of -1 as "before the first item".
  const end = step < 0 && stop === -1 ? -1 : clamp(stop ?? step * Infinity);
  const result = [];
  for (let i = clamp(start ?? -step * Infinity); (end - i) * step > 0; i += step) result.push(items[i]);
  return isText(items) ? result.join("") : result;
};

export const add = (a, b) => {
  if (isNumber(a) && isNumber(b)) return a + b;
  return isText(a) || isText(b) ? concat(a, b) : sized(joined(list(a), list(b)));
};

export const equal = (a, b) => {
  if (isNumber(a) && isNumber(b)) return a === b;
  return isCompound(a) ? !isCompound(b) && toText(a) == b : a == (isCompound(b) ? toText(b) : b);
};

export const member = (items, key) => {
  if (!isText(key)) return need(isSequence(items) && isWhole(key), items)[key < 0 ? key + items.length : key];
  return isMap(items) ? items.get(key) : isSequence(items) && key === "length" ? items.length : undefined;
};

export const OPERATIONS = {
  ...SHAPE_OPERATIONS,

  "**": (a, b) => need(isFinite(signed(a) ** signed(b)), a ** b),
  negate: (a) => -signed(a),
  positive: signed,
  "~": concat,
  in: (item, among) => {
    if (among === undefined) return false;
    if (isList(among)) return among.indexOf(need(item != null && !isList(item), item)) >= 0 && !isMap(item);
    need(isText(item), item);
    return isMap(among) ? among.has(item) : need(isText(among), among).includes(item);
  },
  "[:]": slice,
  object: (...parts) => new Map(pairs(parts)),
  namespace: (...parts) => new Map(pairs(parts).filter(([, value]) => value !== undefined)),

  ceil: (x) => Math.ceil(toNumber(x)),
  floor: (x) => Math.floor(toNumber(x)),
  pow: (a, b) => toNumber(a) ** toNumber(b),
  pow2ceil: (x) => {
    const exponent = log2ceil(x);
    return exponent < 31 ? 1 << exponent : 2 ** exponent;
  },
  log2ceil,
  has: (items, key) => (isMap(items) ? items.has(toText(key)) : isList(items) && Object.hasOwn(items, toText(key))),
  pick: (rows, fallback) =>
    (list(rows).find((row) => need(list(row).length === 2, row)[0]) ?? [0, fallback])[1] ?? null,
  isF16: (dtype) => dtype === "f16" || dtype === "float16",
  dtypeBytes: (dtype) => DTYPES.get(dtype)?.Stored.BYTES_PER_ELEMENT ?? WGSL_BYTES.get(dtype) ?? wrong(dtype),
  onnxDtypeCode: (dtype) => DTYPES.get(dtype)?.code ?? wrong(dtype),

  "|length": (x) => (isMap(x) ? x.size : need(isSequence(x), x).length),
  "|first": (items) => need(list(items).length, items)[0],
  "|last": (items) => need(list(items).length, items).at(-1),
  "|reverse": (items) => list(items).slice().reverse(),
  "|sort": (items) => (list(items).every(isNumber) ? items.slice().sort((a, b) => a - b) : unsupported()),
  "|join": (items, separator = "") =>
    sized([...need(isSequence(items), items)].map((x) => toText(x ?? "")).join(need(isText(separator), separator))),
  "|abs": (x) => Math.abs(number(x)),
  "|int": (x) => Math.floor(scalar(x)),
  "|float": scalar,
  "|default": (x, fallback, ifFalsy = false) =>
    (need(ifFalsy === !!ifFalsy, ifFalsy) && !truthy(x)) || x === undefined ? fallback : x,
  ".get": (map, key, ...fallback) =>
    need(isMap(map) && isText(key), map).has(key) ? map.get(key) : [...fallback, null][0],

  "is undefined": (x) => x === undefined,
  "is none": (x) => x === null,
  "is boolean": (x) => x === !!x,
  "is number": isNumber,
  "is string": isText,
  "is mapping": isMap,
  "is iterable": isSequence,
  "is integer": isWhole,
  "is odd": (x) => need(isWhole(x), x) % 2 !== 0,

  asFinite: (x, what) => (Number.isFinite(x) ? x : invalid(what, x, "a finite number")),
  asFloat32: (x, what) => (isNumber(x) && x === x ? x : invalid(what, x, "a number")),
  foldedGrid: (n, limit, what) => {
    const width = Math.min(asInteger(n, 0, FOLD_WIDTH ** 2, what), FOLD_WIDTH);
    return [asInteger(width, 0, limit, what) | 0, Math.ceil(n / FOLD_WIDTH) | 0, 1];
  },
  show,
  refuse: (message, ...items) =>
    fail(items.reduce((text, item) => text.replace("{}", () => (isText(item) ? item : show(item))), message)),
};
