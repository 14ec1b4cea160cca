// The JavaScript half of planning.py, which runs it in a built catalog's folder with the cases on standard input.
import { readFileSync } from "node:fs";
import { Environment, Interpreter, parse, tokenize } from "@huggingface/jinja";
import { loadCatalog } from "./kernelc.js";

const ROUNDS = 10, ROUND_MILLISECONDS = 40;
// What does not depend on the request is converted for the interpreter only once.
const CONSTANT_NAMES = ["device", "tunables"];
const product = (sizes) => sizes.reduce((a, b) => a * b, 1);
const wrap = (shape, axis) => ((axis % shape.length) + shape.length) % shape.length;
const broadcastShape = (a, b) =>
  a.length < b.length ? broadcastShape(b, a) : a.map((size, i) => Math.max(size, b[i - a.length + b.length] ?? 1));
const FUNCTIONS = {
  min: Math.min, max: Math.max, floor: Math.floor, ceil: Math.ceil, pow: Math.pow, broadcastShape, numel: product,
  ceilDiv: (a, b) => Math.ceil(a / b),
  pow2ceil: (x) => (x <= 1 ? 1 : 2 ** Math.ceil(Math.log2(x))),
  dim: (shape, axis) => shape[wrap(shape, axis)],
  outer: (shape, axis) => product(shape.slice(0, wrap(shape, axis))),
  inner: (shape, axis) => product(shape.slice(wrap(shape, axis) + 1)),
  prefix: (shape, n) => shape.slice(0, n),
  suffix: (shape, n) => shape.slice(n),
  fill: (value, n) => Array(n).fill(value),
  sameShape: (a, b) => a.length === b.length && a.every((size, i) => size === b[i]),
  f16Ok: () => true,
};
// The interpreter hands a function its lists as arrays of wrapped values.
const unwrap = (x) => (Array.isArray(x) ? x.map((item) => unwrap(item.value)) : x);

// Contenders take turns of equal length, so that each is as warm as the other and meets the same noise.
function bestMicroseconds(contenders) {
  const best = contenders.map(() => Infinity);
  for (let round = 0; round < ROUNDS; round++) {
    contenders.forEach(({ run, count }, at) => {
      for (const end = performance.now() + ROUND_MILLISECONDS; performance.now() < end; ) {
        const start = performance.now();
        run();
        best[at] = Math.min(best[at], ((performance.now() - start) * 1000) / count);
      }
    });
  }
  return best;
}

// As the reference engine does, a request's values go into an environment once, for all its formulas.
function interpreting(work) {
  const globals = new Environment(), programs = new Map();
  for (const [name, value] of Object.entries({ true: true, false: false, none: null })) globals.set(name, value);
  for (const [name, f] of Object.entries(FUNCTIONS)) globals.set(name, (...values) => f(...values.map(unwrap)));
  const namesOf = (formulas) => Object.assign({}, ...formulas.map(([, read]) => read));
  for (const name of CONSTANT_NAMES) globals.set(name, namesOf(work[0])[name]);
  const interpreterFor = (names) => {
    const environment = new Environment(globals);
    for (const name in names) environment.set(name, names[name]);
    return new Interpreter(environment);
  };
  const requests = work.map((formulas) => {
    const varying = Object.entries(namesOf(formulas)).filter(([name]) => !CONSTANT_NAMES.includes(name));
    const names = Object.fromEntries(varying);
    const interpreter = interpreterFor(names);
    for (const [text] of formulas) {
      if (!programs.has(text)) programs.set(text, parse(tokenize(`{{ ${text} }}`)).body[0]);
    }
    // A formula that needs a function not given above is left out, in the baseline's favour.
    const runs = (program) => { try { return interpreter.run(program); } catch { return false; } };
    return { names, programs: formulas.map(([text]) => programs.get(text)).filter(runs) };
  });
  const run = () => {
    for (const { names, programs } of requests) {
      const interpreter = interpreterFor(names);
      for (const program of programs) interpreter.run(program);
    }
  };
  return { run, count: requests.length };
}

const cases = JSON.parse(readFileSync(0, "utf8"));
const catalog = await loadCatalog(import.meta.url, { ops: cases.map(({ op }) => op) });
const plans = [];
const planning = (op, requests) => ({
  // Keeping the plans stops the JIT from leaving any part of them unmade.
  run: () => requests.forEach((request, at) => (plans[at % 16] = catalog.plan(op, request.inputs, request))),
  count: requests.length,
});
const contenders = cases.map(({ op, requests, work }) => [planning(op, requests), interpreting(work)]);
// Both meet every op before any is timed, as they would in an application.
for (const { run } of contenders.flat()) run();
console.log(JSON.stringify(contenders.map(bestMicroseconds)));
