// Reads an op's plan program, and plans requests with it. Loops that each plan runs use indexes, which are quicker.
import { fail } from "./errors.js";
import { descend, moduleTree } from "./modules.js";
import { makeNode, runAll, startRequest, valueOf } from "./nodes.js";
import { Signature } from "./request.js";
import { fromJson, unsupported } from "./values.js";

const MAX_PASSES = 131072;
const float = new Float32Array(1);
const floatBits = new Int32Array(float.buffer);

const bitsOf = (value) => {
  float[0] = value;
  return floatBits[0];
};

// The document's node numbers become nodes.
const readProgram = (document, inputNode) => {
  const nodes = [];
  const all = (numbers) => numbers.map((number) => nodes[number]);
  for (const [op, ...operands] of document.nodes) {
    if (op === "const") nodes.push(makeNode(fromJson(operands[0])));
    else if (op === "input") nodes.push(inputNode(...operands));
    else nodes.push(op === "computed" ? nodes[operands[0]] : makeNode(undefined, op, all(operands)));
  }

  const readGroup = ({ id, count, counter, steps }) => {
    const dependents = new Set([nodes[counter]]);
    for (const node of nodes) if (node.operands.some((operand) => dependents.has(operand))) dependents.add(node);
    return { id, count: nodes[count], counter: nodes[counter], dependents: [...dependents], steps: readSteps(steps) };
  };
  const readPass = ({ id, layout, checks, key, modules, dispatch, checksIfRun, checksIfSkipped, uniforms }) => ({
    id,
    layout,
    checks: all(checks),
    key: all(key),
    modules: moduleTree(modules),
    dispatch: nodes[dispatch],
    checksIfRun: all(checksIfRun),
    checksIfSkipped: all(checksIfSkipped),
    uniforms: layout.bindings.filter(({ fields }) => fields).map(({ name, size, fields }) => ({
      zeros: [...new Int32Array(size / 4)],
      fields: all(uniforms[name]),
      isFloat: fields.map(({ type }) => type === "f32"),
    })),
  });
  const readSteps = (steps) => steps.map((step) => (step.steps ? readGroup : readPass)(step));
  const variants = document.variants.map(({ id, checks, scratch, steps }) => ({
    id,
    checks: all(checks),
    scratch: scratch.map((buffer) => ({ ...buffer, shape: nodes[buffer.shape] })),
    steps: readSteps(steps),
  }));
  return {
    inferences: document.inferences.map(({ port, checks, shape }) => ({
      node: inputNode("shape", port),
      checks: all(checks),
      shape: nodes[shape],
    })),
    checks: all(document.checks),
    choices: document.choices.map(({ variant, condition }) => ({
      variant: variants[variant],
      condition: nodes[condition],
    })),
  };
};

// A uniform buffer's contents, as signed 32-bit words. A plain array is much quicker to make than a typed one.
const packed = ({ zeros, fields, isFloat }) => {
  const words = zeros.slice();
  for (let i = 0; i < fields.length; i++) {
    const value = valueOf(fields[i]);
    words[i] = isFloat[i] ? bitsOf(value) : value | 0;
  }
  return words;
};

const planScratch = ({ id, dtype, shape, zeroInit }) => ({ id, dtype, shape: valueOf(shape), zeroInit });

// Undefined if the pass's module was not built.
const planPass = (step, prefix) => {
  runAll(step.checks);
  let table = step.modules;
  for (let i = 0; i < step.key.length; i++) table = descend(table, valueOf(step.key[i]), false);
  if (!table?.module) return undefined;
  const dispatch = valueOf(step.dispatch);
  const skipped = !(dispatch[0] && dispatch[1] && dispatch[2]);
  runAll(skipped ? step.checksIfSkipped : step.checksIfRun);
  const uniforms = skipped ? [] : step.uniforms.map(packed);
  const id = prefix ? prefix + step.id : step.id;
  return { id, layout: step.layout, module: table.module, dispatch, skipped, uniforms };
};

export class Planner {
  #program;
  #targetNodes;
  #turns = 0;

  constructor(document) {
    const inputs = {};
    const inputNode = (kind, name = "") => (inputs[`${kind} ${name}`] ??= makeNode());
    this.#targetNodes = [inputNode("target"), inputNode("byteLimit"), inputNode("byteLimitName")];
    this.signature = new Signature(document.signature, inputNode);
    this.#program = readProgram(document, inputNode);
  }

  plan(inputs, options, target) {
    const { inferences, checks, choices } = this.#program;
    const pinned = options.variant;
    startRequest();
    this.#targetNodes[0].value = target.name;
    this.#targetNodes[1].value = target.byteLimit;
    this.#targetNodes[2].value = target.byteLimitName;
    this.signature.bind(inputs, options);
    for (let i = 0; i < inferences.length; i++) {
      const { node, checks, shape } = inferences[i];
      if (node.value !== null) continue;
      runAll(checks);
      node.value = valueOf(shape);
    }
    runAll(checks);
    let missed;
    for (let i = 0; i < choices.length; i++) {
      const { variant, condition } = choices[i];
      if ((pinned && pinned !== variant.id) || !valueOf(condition)) continue;
      const plan = this.#planVariant(variant, !!missed);
      if (plan) return plan;
      missed ??= variant.id;
    }
    if (missed) fail(`variant \`${missed}\` was not built for this request; add it with \`kernelc build --shape\``);
    fail(`no variant${pinned ? ` \`${pinned}\`` : ""} accepts this request; \`kernelc explain\` says why`);
  }

  #planVariant(variant, fallback) {
    const { ports } = this.signature;
    runAll(variant.checks);
    const scratch = variant.scratch.map(planScratch);
    const passes = [];
    const outputs = {};
    this.#turns = 0;
    if (!this.#unroll(variant.steps, "", passes)) return undefined;
    if (!passes.length) unsupported();
    for (let i = 0; i < ports.length; i++) {
      const { name, isOutput, storage, dtypeNode, shapeNode } = ports[i];
      if (isOutput && shapeNode.value) outputs[name] = { dtype: storage ?? dtypeNode.value, shape: shapeNode.value };
    }
    return { variant: variant.id, fallback, outputs, scratch, passes };
  }

  // False if a module was not built.
  #unroll(steps, prefix, passes) {
    for (let i = 0; i < steps.length; i++) {
      const step = steps[i];
      if (step.steps) {
        for (let turn = 0; turn < valueOf(step.count); turn++, this.#turns++) {
          step.counter.value = turn;
          for (const node of step.dependents) node.computedIn = 0;
          if (!this.#unroll(step.steps, `${prefix}${step.id}[${turn}].`, passes)) return false;
        }
      } else {
        const pass = planPass(step, prefix);
        if (!pass) return false;
        passes.push(pass);
      }
      if (passes.length > MAX_PASSES || this.#turns > 8 * MAX_PASSES) unsupported();
    }
    return true;
  }
}
