// The values of a plan program. Lists are arrays and objects are Maps; the rest is JavaScript's own.
import { fail, raise } from "./errors.js";

export const isList = Array.isArray;
export const isWhole = Number.isInteger;
export const isNumber = (x) => typeof x === "number";
export const isText = (x) => typeof x === "string";
export const isMap = (x) => x instanceof Map;
export const isCompound = (x) => typeof x === "object" && x !== null;

// Unlike a failure, this is not swallowed by a guard.
export const unsupported = () => raise("a formula is past kernelc's limits; `kernelc explain` says why");

// Each of these gives back its operand, or fails.
export const wrong = (x) => fail(`a formula cannot use ${show(x)} here`);
export const need = (accepted, x) => (accepted ? x : wrong(x));
export const number = (x) => (isNumber(x) ? x : wrong(x));
export const list = (x) => (isList(x) ? x : wrong(x));
export const sized = (x, length = x.length) => (length > (isText(x) ? 2 ** 20 : 65536) ? unsupported() : x);

export const toText = (x) => (isList(x) ? x.map(toText).join() : `${x ?? undefined}`);
export const toNumber = (x) => (isNumber(x) ? x : x === !!x ? +x : +toText(x));
export const truthy = (x) => x === true || (x !== false && !!(isList(x) ? x.length : isMap(x) ? x.size : x));

// A value as it would be written in a formula.
export const show = (x) => {
  if (isText(x)) return `"${x.replace(/["\\]/g, "\\$&")}"`;
  if (isList(x)) return `[${x.map(show).join(", ")}]`;
  if (isMap(x)) return `{${[...x].map((entry) => entry.map(show).join(": ")).join(", ")}}`;
  return x === null ? "none" : Object.is(x, -0) ? "-0" : `${x}`;
};

export const invalid = (what, x, wanted) => fail(`${what} is ${show(x)}, but must be ${wanted}`);

const toMap = (entries, convert) => new Map(entries.map(([key, item]) => [key, convert(item)]));

// An attribute or an arg, as a caller gives it.
export const fromHost = (x) => {
  if (!isCompound(x)) return typeof x === "bigint" ? Number(x) : x;
  if (isList(x)) return x.map(fromHost);
  return ArrayBuffer.isView(x) ? fromHost([...x]) : toMap(Object.entries(x), fromHost);
};

// A constant, as the catalog writes it.
export const fromJson = (x) => {
  if (!isCompound(x)) return x;
  if (isList(x)) return x.map(fromJson);
  return x.object ? toMap(x.object, fromJson) : x.special === "undefined" ? undefined : +x.special;
};
