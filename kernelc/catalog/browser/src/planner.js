// Turns an op's plan program into closures, one for each node, and plans requests with them.
import { Signature } from "./request.js";
import { Failure, OPERATIONS, fail, isList, own, raise, truthy } from "./values.js";

const MAX_PASSES = 131072;
const floatWord = new Float32Array(1), floatBits = new Uint32Array(floatWord.buffer);

function decode(x) {
  if (isList(x)) return x.map(decode);
  if (x?.special) return x.special === "undefined" ? undefined : +x.special;
  return x?.object ? new Map(x.object.map(([key, item]) => [key, decode(item)])) : x;
}

function closure(op, operands) {
  const [a, b, c] = operands, last = operands.length - 1;
  if (op === "computed") return a;
  if (op === "if") return () => (truthy(a()) ? b() : c());
  if (op === "and" || op === "or") {
    const stopAt = op === "or";
    return () => {
      for (let i = 0; i < last; i++) {
        const value = operands[i]();
        if (truthy(value) === stopAt) return value;
      }
      return operands[last]();
    };
  }
  if (op === "holds") {
    return () => {
      try {
        for (const clause of operands) if (clause() !== true) return false;
        return true;
      } catch (error) {
        if (error instanceof Failure) return false;
        throw error;
      }
    };
  }
  const f = own(OPERATIONS, op) ?? raise(`unknown operation ${op}`), d = operands[3];
  return [() => f(a()), () => f(a(), b()), () => f(a(), b(), c()), () => f(a(), b(), c(), d())][last] ?? (() => f(...operands.map((x) => x())));
}

const runAll = (checks) => { for (let i = 0; i < checks.length; i++) checks[i](); };
const keyPart = (value) => (isList(value) ? value.join() : value);

export class Planner {
  #values = [];
  #nodes = [];
  // A node's remembered value is good until this changes: with each request, and each turn of a repeat group.
  #clock = { now: 0 };

  constructor(document) {
    const slots = new Map(), values = this.#values, nodes = this.#nodes, clock = this.#clock;
    const slot = (kind, name = "") => slots.get(kind + name) ?? slots.set(kind + name, values.push(undefined) - 1).get(kind + name);
    this.slots = { target: slot("target"), limit: slot("byteLimit"), limitName: slot("byteLimitName") };
    this.signature = new Signature(document.signature, slot, values);
    const uses = document.nodes.map(() => 0);
    for (const [op, ...operands] of document.nodes) if (op !== "const" && op !== "input") for (const n of operands) uses[n]++;
    for (const [op, ...operands] of document.nodes) {
      if (op === "const") {
        const value = decode(operands[0]);
        nodes.push(() => value);
      } else if (op === "input") {
        const at = slot(...operands);
        nodes.push(Object.assign(() => values[at], { slot: at }));
      } else {
        const compute = closure(op, this.#all(operands));
        let computedAt = -1, value;
        const remembered = () => (computedAt === clock.now ? value : ((value = compute()), (computedAt = clock.now), value));
        nodes.push(uses[nodes.length] > 1 || nodes.length in document.names ? remembered : compute);
      }
    }
    this.inferences = document.inferences.map((i) => ({ slot: slot("shape", i.port), checks: this.#all(i.checks), shape: nodes[i.shape] }));
    this.checks = this.#all(document.checks);
    const variants = document.variants.map((variant) => ({
      id: variant.id,
      checks: this.#all(variant.checks),
      scratch: variant.scratch.map((scratch) => ({ ...scratch, shape: nodes[scratch.shape] })),
      steps: variant.steps.map((step) => this.#step(step)),
    }));
    this.choices = document.choices.map((choice) => ({ variant: variants[choice.variant], condition: nodes[choice.condition] }));
  }

  #all(numbers) {
    return numbers.map((number) => this.#nodes[number] ?? raise(`there is no node ${number}`));
  }

  #step(step) {
    const nodes = this.#nodes, { id, layout } = step;
    if (step.steps) return { id, count: nodes[step.count], counter: nodes[step.counter].slot, steps: step.steps.map((s) => this.#step(s)) };
    // One level of Maps for each part of the key, under a root that a key of no parts needs too.
    const modules = new Map();
    for (const row of step.modules) {
      const path = [0, ...row.slice(0, -1).map(keyPart)], last = path.pop();
      path.reduce((map, part) => map.get(part) ?? map.set(part, new Map()).get(part), modules).set(last, row.at(-1));
    }
    const uniforms = layout.bindings.filter(({ fields }) => fields).map(({ name, size, fields }) => ({
      name, words: size / 4, fields: this.#all(step.uniforms[name]), isFloat: fields.map(({ type }) => type === "f32"),
    }));
    const [checks, key, checksIfRun, checksIfSkipped] = [step.checks, step.key, step.checksIfRun, step.checksIfSkipped].map((n) => this.#all(n));
    return { id, layout, modules: modules.get(0), uniforms, checks, key, checksIfRun, checksIfSkipped, dispatch: nodes[step.dispatch] };
  }

  plan(inputs, options, target) {
    const values = this.#values, { signature, slots } = this, pinned = options.variant;
    this.#clock.now++;
    values[slots.target] = target.name;
    values[slots.limit] = target.byteLimit;
    values[slots.limitName] = target.byteLimitName;
    signature.bind(inputs, options);
    for (const { slot, checks, shape } of this.inferences) {
      if (values[slot] !== null) continue;
      runAll(checks);
      values[slot] = shape();
    }
    runAll(this.checks);
    let missed;
    for (const { variant, condition } of this.choices) {
      if ((pinned && pinned !== variant.id) || !condition()) continue;
      runAll(variant.checks);
      const scratch = variant.scratch.map((buffer) => ({ ...buffer, shape: buffer.shape() })), passes = [], outputs = {};
      this.turns = 0;
      if (!this.#unroll(variant.steps, "", passes)) {
        missed ??= variant.id;
        continue;
      }
      if (!passes.length || passes.length > MAX_PASSES) fail(`the variant unrolls to ${passes.length} passes`);
      for (const { name, isOutput, storage, dtypeSlot, shapeSlot } of signature.ports) {
        if (isOutput && values[shapeSlot]) outputs[name] = { dtype: storage ?? values[dtypeSlot], shape: values[shapeSlot] };
      }
      return { variant: variant.id, fallback: !!missed, outputs, scratch, passes };
    }
    if (missed) fail(`variant \`${missed}\` was not built for this request; add it with \`kernelc build --shape\` or \`--requests\``);
    fail(`${pinned ? `variant \`${pinned}\` does not accept` : "no variant accepts"} this request; \`kernelc explain\` says why`);
  }

  // False if a module was not built.
  #unroll(steps, prefix, passes) {
    for (const step of steps) {
      for (let turn = 0, count = step.count?.(); turn < count; turn++) {
        if (passes.length > MAX_PASSES || ++this.turns > 8 * MAX_PASSES) fail(`the variant unrolls past ${MAX_PASSES} passes`);
        this.#values[step.counter] = turn;
        this.#clock.now++;
        if (!this.#unroll(step.steps, `${prefix}${step.id}[${turn}].`, passes)) return false;
      }
      if (step.steps) continue;
      runAll(step.checks);
      let module = step.modules;
      for (const part of step.key) module = module?.get(keyPart(part()));
      if (!module) return false;
      const dispatch = step.dispatch(), skipped = !(dispatch[0] && dispatch[1] && dispatch[2]), uniforms = {};
      runAll(skipped ? step.checksIfSkipped : step.checksIfRun);
      for (const { name, words, fields, isFloat } of skipped ? [] : step.uniforms) {
        const data = (uniforms[name] = new Uint32Array(words));
        for (let i = 0; i < fields.length; i++) data[i] = isFloat[i] ? ((floatWord[0] = fields[i]()), floatBits[0]) : fields[i]();
      }
      passes.push({ id: prefix + step.id, layout: step.layout, module, dispatch, skipped, uniforms });
    }
    return true;
  }
}
