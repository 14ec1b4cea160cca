// Checks a request against an op's signature, and gives the plan program's inputs their values.
import { DTYPES } from "./dtypes.js";
import { fail } from "./errors.js";
import { asShape } from "./shapes.js";
import { fromHost, invalid, isCompound, isNumber, isText, isWhole, show } from "./values.js";

const ARG_KINDS = {
  u32: (x) => isWhole(x) && x >>> 0 === x,
  i32: (x) => isWhole(x) && (x | 0) === x,
  f32: isNumber,
  bool: (x) => x === !!x,
  string: isText,
};

// A constraint's fraction admits any number that rounds to the same float32.
const matches = (x, allowed) => {
  if (isNumber(allowed) && !isWhole(allowed)) return isNumber(x) && Math.fround(x) === Math.fround(allowed);
  return isCompound(allowed) ? show(x) === show(allowed) : Object.is(x, allowed);
};

const unknown = (what, name) => fail(`there is no ${what} \`${name}\``);

const refuseUnknown = (what, given, declared) => {
  for (const name in given) if (!Object.hasOwn(declared, name)) unknown(what, name);
};

// Attributes or args.
const bindScalars = (what, given, declared) => {
  for (let i = 0; i < declared.length; i++) declared[i].node.value = declared[i].initial;
  for (const name in given) {
    const { node, kind, allowed } = declared.find((entry) => entry.name === name) ?? unknown(what, name);
    const value = fromHost(given[name]);
    if (value === undefined) continue;
    if (allowed ? !allowed.some((x) => matches(value, x)) : kind && !ARG_KINDS[kind](value)) {
      invalid(`${what} \`${name}\``, value, allowed ? `one of ${show(allowed)}` : kind);
    }
    node.value = value === 0 && kind && kind !== "f32" ? 0 : value; // An integer has no -0.
  }
  for (let i = 0; i < declared.length; i++) {
    const { name, node, required } = declared[i];
    if (required && node.value === undefined) fail(`${what} \`${name}\` is required`);
  }
};

export class Signature {
  #document;
  #attributes;
  #args;

  // `inputNode(kind, name)` gives the program's node for one of its inputs.
  constructor(document, inputNode) {
    const { inputs, outputs } = (this.#document = document);
    const scalars = (kind, entries) =>
      Object.entries(entries).map(([name, entry]) => ({
        name,
        node: inputNode(kind, name),
        required: entry.required,
        kind: entry.kind,
        allowed: fromHost(entry.values ?? entry.oneOf),
        initial: fromHost(entry.default),
      }));
    this.#attributes = scalars("attr", document.attributes);
    this.#args = scalars("arg", document.args);
    this.ports = Object.entries({ ...inputs, ...outputs, ...inputs }).map(([name, entry]) => {
      const { variable = "float32", storage, optional, inferred, narrowing, layout } = entry;
      return {
        name, variable, storage, optional, inferred, narrowing, layout,
        isInput: Object.hasOwn(inputs, name),
        isOutput: Object.hasOwn(outputs, name),
        what: `the shape of \`${name}\``,
        dtypes: document.types[entry.type],
        dtypeNode: inputNode("dtype", entry.type),
        shapeNode: inputNode("shape", name),
        givenNode: inputNode("givenShape", name),
      };
    });
  }

  bind(inputs, { attrs, args, outputs }) {
    const { ports } = this;
    if (attrs || this.#attributes.length) bindScalars("attribute", attrs, this.#attributes);
    if (args || this.#args.length) bindScalars("arg", args, this.#args);
    if (outputs) refuseUnknown("output", outputs, this.#document.outputs);
    let unclaimed = 0;
    for (const _ in inputs) unclaimed++;
    for (let i = 0; i < ports.length; i++) ports[i].dtypeNode.value = undefined;
    let isTyped = true;
    for (let i = 0; i < ports.length; i++) {
      const port = ports[i];
      const input = port.isInput ? inputs[port.name] : undefined;
      if (input) unclaimed--;
      else if (port.isInput && !port.optional) refuseUnknown("input", inputs, this.#document.inputs);
      const shape = bindTensor(port, input ?? (outputs && port.isOutput ? outputs[port.name] : undefined));
      port.shapeNode.value = shape;
      port.givenNode.value = shape ?? undefined;
      isTyped &&= port.dtypeNode.value !== undefined;
    }
    if (unclaimed) refuseUnknown("input", inputs, this.#document.inputs);
    if (!isTyped) this.#inferDtypes();
  }

  #inferDtypes() {
    const { ports } = this;
    const supplied = ports.filter((port) => isPresent(port) && port.dtypeNode.value);
    for (const port of ports) {
      if (isPresent(port)) {
        port.dtypeNode.value ??= this.#inferDtype(port, supplied) ?? fail(`output \`${port.name}\` needs a dtype`);
      }
    }
    for (const { dtypeNode, dtypes } of ports) dtypeNode.value ??= dtypes[0];
  }

  #inferDtype({ variable, dtypes }, supplied) {
    if (DTYPES.has(variable)) return variable;
    const sibling = supplied.findLast((other) => other.variable === variable);
    if (sibling) return sibling.dtypeNode.value;
    const to = this.#attributes.find(({ name, required }) => name === "to" && required);
    if (to && this.#document.domain === "ai.onnx") {
      const { value } = to.node;
      const named = dtypes.find((dtype) => DTYPES.get(dtype).code === value);
      return named ?? invalid("`to`", value, `the code of ${dtypes}`);
    }
    if (dtypes.length === 1) return dtypes[0];
    return supplied.find((other) => other.isInput && dtypes.includes(other.dtypeNode.value))?.dtypeNode.value;
  }
}

const isPresent = (port) => port.shapeNode.value !== undefined;

// Binds the port's dtype, and gives its shape: null if that is to be inferred, and undefined if the port is absent.
const bindTensor = ({ name, dtypes, storage, optional, inferred, isInput, dtypeNode, what }, tensor) => {
  if (optional && (isInput ? !tensor : tensor === undefined)) return undefined;
  if (isInput || tensor?.dtype) {
    const { dtype } = tensor ?? fail(`input \`${name}\` is required`);
    const wanted = storage ?? dtypeNode.value;
    if (wanted ? dtype !== wanted : !dtypes.some((allowed) => allowed === dtype)) {
      invalid(`\`${name}\``, dtype, wanted ?? dtypes.join(" or "));
    }
    dtypeNode.value = storage ? dtypes[0] : dtype;
  }
  if (isInput || tensor?.shape) return asShape(tensor.shape, what);
  return inferred ? null : fail(`output \`${name}\` needs a shape`);
};
