// Checks a request against an op's signature, and gives the plan program's inputs their values.
import { ONNX_CODES, asShape, fail, fromHost, isWhole, own, show } from "./values.js";

const ARG_KINDS = {
  u32: (x) => isWhole(x) && x >>> 0 === x,
  i32: (x) => isWhole(x) && (x | 0) === x,
  f32: (x) => typeof x === "number",
  bool: (x) => x === !!x,
  string: (x, { oneOf }) => typeof x === "string" && (oneOf?.includes(x) ?? true),
};
const isAllowed = (x, allowed) =>
  Object.is(x, allowed) || (typeof x === "number" && typeof allowed === "number" && !isWhole(allowed) && Math.fround(x) === Math.fround(allowed));

function refuseUnknown(what, given, declared) {
  for (const name in given) if (!Object.hasOwn(declared, name)) fail(`there is no ${what} \`${name}\``);
}

export class Signature {
  // `slot(kind, name)` says where in `values` an input of the program goes.
  constructor(document, slot, values) {
    Object.assign(this, document);
    this.values = values;
    const scalars = (kind, entries) =>
      Object.entries(entries).map(([name, entry]) => ({ ...entry, name, slot: slot(kind, name), initial: fromHost(entry.default) }));
    this.attributeList = scalars("attr", this.attributes);
    this.argList = scalars("arg", this.args);
    this.ports = Object.keys({ ...this.inputs, ...this.outputs }).map((name) => {
      const input = own(this.inputs, name), { type, variable, storage, optional, inferred, narrowing, layout } = input ?? this.outputs[name];
      return {
        name, type, variable, storage, optional, inferred, narrowing, layout,
        isInput: !!input, isOutput: Object.hasOwn(this.outputs, name), dtypes: this.types[type], what: `the shape of \`${name}\``,
        dtypeSlot: slot("dtype", type), shapeSlot: slot("shape", name), givenSlot: slot("givenShape", name),
      };
    });
  }

  bind(inputs, { attrs, args, outputs }) {
    const { values, ports } = this;
    refuseUnknown("attribute", attrs, this.attributes);
    refuseUnknown("arg", args, this.args);
    refuseUnknown("output", outputs, this.outputs);
    for (const { name, slot, initial, required, values: allowed } of this.attributeList) {
      const value = fromHost(attrs?.[name]);
      if (value === undefined ? required : allowed && !allowed.some((x) => isAllowed(value, x))) {
        fail(`attribute \`${name}\` ${allowed ? `must be one of ${show(allowed)}` : "is required"}`);
      }
      values[slot] = value === undefined ? initial : value;
    }
    for (const arg of this.argList) {
      const value = (values[arg.slot] = fromHost(args?.[arg.name]));
      if (value === undefined ? arg.required : !ARG_KINDS[arg.kind](value, arg)) fail(`arg \`${arg.name}\` must be given, as ${arg.oneOf ?? arg.kind}`);
    }
    let unclaimed = 0, untyped = false;
    for (const _ in inputs) unclaimed++;
    for (const port of ports) values[port.dtypeSlot] = undefined;
    for (const port of ports) {
      const input = port.isInput ? inputs[port.name] : undefined, tensor = input ?? (port.isOutput ? outputs?.[port.name] : undefined);
      if (input) unclaimed--;
      values[port.shapeSlot] = this.#bindTensor(port, tensor);
      values[port.givenSlot] = values[port.shapeSlot] ?? undefined;
      untyped ||= values[port.dtypeSlot] === undefined;
    }
    if (unclaimed) refuseUnknown("input", inputs, this.inputs);
    if (untyped) this.#inferDtypes();
  }

  // Gives its shape: null if that is to be inferred, and undefined if the port is absent.
  #bindTensor(port, tensor) {
    const { name, dtypes, storage } = port;
    if (port.optional && (port.isInput ? !tensor : tensor === undefined)) return undefined;
    if (port.isInput || tensor?.dtype) {
      const { dtype } = tensor ?? fail(`input \`${name}\` is required`), logical = storage ? dtypes[0] : dtype;
      if (storage ? dtype !== storage : !dtypes.includes(dtype)) fail(`\`${name}\` is ${dtype}, but must be ${storage ?? dtypes.join(" or ")}`);
      if ((this.values[port.dtypeSlot] ??= logical) !== logical) fail(`\`${name}\` is ${dtype}, unlike another port of type ${port.type}`);
    }
    if (port.isInput || tensor?.shape) return asShape(tensor.shape, port.what);
    return port.inferred ? null : fail(`output \`${name}\` must be supplied, as the manifest gives no shape for it`);
  }

  #inferDtypes() {
    const { values, ports } = this, dtypeOf = (port) => port && values[port.dtypeSlot];
    const present = ports.filter((port) => values[port.shapeSlot] !== undefined), supplied = present.filter(dtypeOf);
    const to = this.domain === "ai.onnx" && this.attributeList.find(({ name, required }) => name === "to" && required);
    for (const { name, variable = "float32", dtypes, dtypeSlot } of present) {
      values[dtypeSlot] ??= own(ONNX_CODES, variable) ? variable : dtypeOf(supplied.findLast((other) => other.variable === variable));
      values[dtypeSlot] ??= to
        ? dtypes.find((dtype) => ONNX_CODES[dtype] === values[to.slot])
        : dtypes.length === 1 ? dtypes[0] : dtypeOf(supplied.find((other) => other.isInput && dtypes.includes(dtypeOf(other))));
      values[dtypeSlot] ?? fail(`the dtype of output \`${name}\` cannot be inferred from this request`);
    }
    for (const { dtypeSlot, dtypes } of ports) values[dtypeSlot] ??= dtypes[0];
  }
}
