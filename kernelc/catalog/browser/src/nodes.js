// Evaluates the nodes of a plan program on demand, each at most once for a request.
import { Failure } from "./errors.js";
import { OPERATIONS, add, asInteger, equal, member } from "./operations.js";
import { product, sameShape } from "./shapes.js";
import { isMap, number, toNumber, truthy } from "./values.js";

// A node's value is good if it was computed during the current request.
let currentRequest = 1;
export const startRequest = () => currentRequest++;

export const valueOf = (node) => {
  if (node.isLeaf === true || node.computedIn === currentRequest) return node.value;
  const value = node.evaluate(node);
  node.computedIn = currentRequest;
  return (node.value = value);
};

export const runAll = (nodes) => {
  for (let i = 0; i < nodes.length; i++) valueOf(nodes[i]);
};

const numberOf = (node) => number(valueOf(node));

// These evaluate their own operands: the lazy ones because they must, and the commonest because it saves a call.
const EVALUATORS = {
  if: ({ a, b, c }) => valueOf(truthy(valueOf(a)) ? b : c),
  and: ({ operands }) => {
    let value;
    for (let i = 0; i < operands.length && truthy((value = valueOf(operands[i]))); ) i++;
    return value;
  },
  or: ({ operands }) => {
    let value;
    for (let i = 0; i < operands.length && !truthy((value = valueOf(operands[i]))); ) i++;
    return value;
  },
  holds: ({ operands }) => {
    try {
      for (let i = 0; i < operands.length; i++) if (valueOf(operands[i]) !== true) return false;
      return true;
    } catch (error) {
      if (error instanceof Failure) return false;
      throw error;
    }
  },
  "+": ({ a, b }) => add(valueOf(a), valueOf(b)),
  "-": ({ a, b }) => numberOf(a) - numberOf(b),
  "*": ({ a, b }) => numberOf(a) * numberOf(b),
  "/": ({ a, b }) => numberOf(a) / numberOf(b),
  "//": ({ a, b }) => Math.floor(numberOf(a) / numberOf(b)),
  "%": ({ a, b }) => numberOf(a) % numberOf(b),
  "<": ({ a, b }) => numberOf(a) < numberOf(b),
  "<=": ({ a, b }) => numberOf(a) <= numberOf(b),
  ">": ({ a, b }) => numberOf(a) > numberOf(b),
  ">=": ({ a, b }) => numberOf(a) >= numberOf(b),
  "==": ({ a, b }) => equal(valueOf(a), valueOf(b)),
  "[]": ({ a, b }) => member(valueOf(a), valueOf(b)),
  not: ({ a }) => !valueOf(a),
  rank: ({ a }) => valueOf(a)?.length,
  numel: ({ a }) => product(valueOf(a)),
  sameShape: ({ a, b }) => sameShape(valueOf(a), valueOf(b)),
  ceilDiv: ({ a, b }) => Math.ceil(toNumber(valueOf(a)) / toNumber(valueOf(b))),
  min: ({ operands }) => {
    let least = Infinity;
    for (let i = 0; i < operands.length; i++) least = Math.min(least, toNumber(valueOf(operands[i])));
    return least;
  },
  max: ({ operands }) => {
    let most = -Infinity;
    for (let i = 0; i < operands.length; i++) most = Math.max(most, toNumber(valueOf(operands[i])));
    return most;
  },
  list: ({ operands }) => operands.map(valueOf),
  asInteger: ({ a, b, c, d }) => asInteger(valueOf(a), valueOf(b), valueOf(c), valueOf(d)),
};

// How the other operations are called, by the number of operands, so that the usual calls build no array.
const CALLS = [
  ({ operation, operands }) => operation(...operands.map(valueOf)),
  ({ operation, a }) => operation(valueOf(a)),
  ({ operation, a, b }) => operation(valueOf(a), valueOf(b)),
  ({ operation, a, b, c }) => operation(valueOf(a), valueOf(b), valueOf(c)),
  ({ operation, a, b, c, d }) => operation(valueOf(a), valueOf(b), valueOf(c), valueOf(d)),
];

// Quicker evaluators for two patterns that every program is full of.
const shortcut = (op, a, b, c) => {
  // A table by dtype or target, which is so short that scanning beats hashing.
  if (op === "[]" && isMap(a.value)) {
    const keys = [...a.value.keys()];
    const items = [...a.value.values()];
    return () => {
      const key = valueOf(b);
      for (let i = 0; i < keys.length; i++) if (keys[i] === key) return items[i];
      return member(a.value, key);
    };
  }
  // `count * width <= limit or refuse(...)`, which each buffer has.
  if (op === "or" && b && !c && a.evaluate === EVALUATORS["<="] && a.a.evaluate === EVALUATORS["*"]) {
    const [count, width] = a.a.operands;
    const limit = a.b;
    return () => numberOf(count) * numberOf(width) <= numberOf(limit) || valueOf(b);
  }
};

// Constants and inputs have no `op`. All nodes have the same fields, which keeps reading them quick.
export const makeNode = (value, op, operands = []) => {
  const [a, b, c, d] = operands;
  const evaluate = shortcut(op, a, b, c) ?? EVALUATORS[op] ?? CALLS[operands.length] ?? CALLS[0];
  return { isLeaf: !op, value, computedIn: 0, evaluate, a, b, operands, c, d, operation: OPERATIONS[op] };
};
