// The operations on shapes and axes. Those that most plans use are plain loops, for speed.
import { fail } from "./errors.js";
import { invalid, isCompound, isList, isNumber, isWhole, list, need, show, sized, toNumber } from "./values.js";

// The first form is only quicker.
const wrap = (axis, rank) =>
  isWhole(axis) && (rank | 0) === rank && axis >= -rank && axis < rank
    ? axis + (axis < 0 ? rank : 0)
    : ((toNumber(axis) % rank) + rank) % rank;
const areDistinct = (items) => items.every((item, i) => items.indexOf(item) === i);
const exactAxis = (axis, { length }) => wrap(need(isWhole(axis) && axis >= -length && axis < length, axis), length);
const findAxis = (axes, axis, rank) =>
  list(axes).findIndex((x) => wrap(x, toNumber(rank)) === wrap(axis, toNumber(rank)));

const countdown = (n) => {
  const items = [];
  for (let i = sized(need(isWhole(n) && n >= 0, n), n); i > 0; i--) items.push(i - 1);
  return items;
};

export const product = (shape, start = 0, end = list(shape).length) => {
  let result = 1;
  for (let i = start; i < end; i++) result *= toNumber(shape[i]);
  return result;
};

// The product of the sizes before an axis, after it, or both.
const around = (before, after) => (shape, axis) => {
  const at = wrap(axis, list(shape).length);
  if (at !== at) return shape.length ? NaN : 1;
  return product(shape, after ? Math.floor(at) + 1 : shape.length) * product(shape, 0, before ? Math.ceil(at) : 0);
};

const broadcastShape = (a, b) => {
  if (list(a).length < list(b).length) return broadcastShape(b, a);
  let result = a;
  for (let i = 0, axis = a.length - b.length; i < b.length; i++, axis++) {
    if (b[i] === 1 || b[i] === a[axis]) continue;
    if (a[axis] !== 1) fail(`${show(a)} and ${show(b)} do not broadcast`);
    if (result === a) result = a.slice();
    result[axis] = b[i];
  }
  return result;
};

export const sameShape = (a, b) => {
  if (list(a).length !== list(b).length) return false;
  for (let i = 0; i < a.length; i++) if (a[i] !== b[i] || isCompound(a[i])) return false;
  return true;
};

export const asShape = (shape, what) => {
  let valid = isList(shape) && shape.length <= 8;
  let elements = 1;
  for (let i = 0; valid && i < shape.length; i++) {
    valid = isNumber(shape[i]) && shape[i] >>> 0 === shape[i];
    elements *= valid ? shape[i] || 1 : 0;
  }
  return valid && elements <= 2 ** 40 ? shape : invalid(what, shape, "up to 8 sizes that fit maxBufferSize");
};

export const SHAPE_OPERATIONS = {
  dim: (shape, axis) => shape[wrap(axis, list(shape).length)] ?? null,
  rows: around(true, true),
  outer: around(true, false),
  inner: around(false, true),
  prefix: (shape, n) => list(shape).slice(0, Math.max(0, toNumber(n))),
  suffix: (shape, n) => list(shape).slice(Math.max(0, toNumber(n))),
  fill: (value, n) => countdown(n).map(() => value),
  reversedAxes: countdown,
  moveAxis: (shape, from, to) => {
    const sizes = list(shape).slice();
    sizes.splice(exactAxis(to, shape), 0, ...sizes.splice(exactAxis(from, shape), 1));
    return sizes;
  },
  permuteShape: (shape, perm) => {
    const axes = list(perm).map((axis) => exactAxis(axis, list(shape)));
    return need(axes.length === list(shape).length && areDistinct(axes), axes).map((axis) => shape[axis]);
  },
  broadcastShape,
  matmulShape: (a, b) => {
    if (!list(a).length || !list(b).length || a[a.length - 1] !== b[Math.max(0, b.length - 2)]) {
      fail(`${show(a)} and ${show(b)} do not multiply`);
    }
    const result = broadcastShape(a.slice(0, -2), b.slice(0, -2));
    if (a.length > 1) result.push(a[a.length - 2]);
    if (b.length > 1) result.push(b[b.length - 1]);
    return result;
  },
  broadcastable: (a, b) =>
    list(a).length <= list(b).length && a.every((size, i) => size === 1 || size === b[b.length - a.length + i]),
  hasAxis: (axes, axis, rank) => findAxis(axes, axis, rank) >= 0,
  axisValue: (values, axes, axis, rank, fallback) => {
    const index = findAxis(axes, axis, rank);
    return (index >= 0 && index < list(values).length ? values[index] : fallback) ?? null;
  },
  isUniqueIntList: (items, low, high, modulus) =>
    isList(items) && isWhole(low) && isWhole(high) && isWhole(modulus ?? 0) &&
    items.every((n) => isWhole(n) && n >= low && n < high) &&
    areDistinct(modulus > 0 ? items.map((n) => wrap(n, modulus)) : items),
  asShape,
  asScratchShape: (x, what) => asShape(isList(x) && x.length ? x : [x], what),
};
