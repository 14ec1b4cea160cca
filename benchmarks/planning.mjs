// The JavaScript half of planning.py, which runs it in a built catalog's folder with the cases on standard input.
import { readFileSync } from "node:fs";
import { Environment, Interpreter, parse, tokenize } from "@huggingface/jinja";
import { loadCatalog } from "./kernelc.mjs";

const ROUNDS = 15;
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

function bestMicroseconds(run, count) {
  let best = Infinity;
  for (let round = 0; round < ROUNDS; round++) {
    const start = performance.now();
    run();
    best = Math.min(best, performance.now() - start);
  }
  return (best * 1000) / count;
}

// As the reference engine does, a request's values go into an environment once, for all its formulas.
function timeInterpreter(work) {
  const globals = new Environment(), programs = new Map();
  for (const [name, value] of Object.entries({ true: true, false: false, none: null })) globals.set(name, value);
  for (const [name, f] of Object.entries(FUNCTIONS)) globals.set(name, (...values) => f(...values.map(unwrap)));
  const interpreterFor = (names) => {
    const environment = new Environment(globals);
    for (const name in names) environment.set(name, names[name]);
    return new Interpreter(environment);
  };
  const requests = work.map((formulas) => {
    const names = Object.assign({}, ...formulas.map(([, read]) => read)), interpreter = interpreterFor(names);
    for (const [text] of formulas) if (!programs.has(text)) programs.set(text, parse(tokenize(`{{ ${text} }}`)).body[0]);
    // A formula that needs a function not given above is left out, in the baseline's favour.
    const runs = (program) => { try { return interpreter.run(program); } catch { return false; } };
    return { names, programs: formulas.map(([text]) => programs.get(text)).filter(runs) };
  });
  return bestMicroseconds(() => {
    for (const { names, programs } of requests) {
      const interpreter = interpreterFor(names);
      for (const program of programs) interpreter.run(program);
    }
  }, requests.length);
}

const cases = JSON.parse(readFileSync(0, "utf8"));
const fetch = async (url) => new Response(readFileSync(url));
const catalog = await loadCatalog(new URL(".", import.meta.url), { ops: cases.map(({ op }) => op), fetch });
const times = cases.map(({ op, requests, work }) => [
  bestMicroseconds(() => { for (const request of requests) catalog.plan(op, request.inputs, request); }, requests.length),
  timeInterpreter(work),
]);
console.log(JSON.stringify(times));
