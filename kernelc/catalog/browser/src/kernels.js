// Runs a catalog's ops on a device.
import { raise } from "./errors.js";
import { Gpu } from "./gpu.js";
import { byteSize, encode } from "./tensors.js";

// Whether the pass would only copy tensors onto themselves. `rangeOf` gives a binding's buffer range.
const isView = ({ bindings, viewAlias }, rangeOf) =>
  viewAlias?.every(({ input, output }) => {
    const [a, b] = [input, output].map((name) => rangeOf(bindings.find((binding) => binding.name === name)));
    return Object.keys(a).every((key) => a[key] === b[key]);
  });

export class Kernels {
  #catalog;
  #gpu;

  constructor(catalog, device) {
    this.#catalog = catalog;
    this.#gpu = new Gpu(device);
    this.target = catalog.target(device);
  }

  // Plans a request, and makes the pipelines that it needs.
  async #prepare(op, inputs, options) {
    const catalog = await this.#catalog.load(op);
    const { ports } = catalog.planner(op).signature;
    // A plan speaks of the dtype that stands in for a projected int64.
    const projected = (tensors) => {
      const result = { ...tensors };
      for (const { name, storage } of ports) {
        if (storage && result[name]?.dtype === "int64") result[name] = { ...result[name], dtype: storage };
      }
      return result;
    };
    const plan = catalog.plan(op, projected(inputs), {
      ...options,
      outputs: projected(options.outputs),
      target: this.target,
    });
    const passes = await Promise.all(plan.passes.filter((pass) => !pass.skipped).map(async (pass) => {
      const types = pass.layout.bindings.map(({ buffer }) => buffer);
      return { ...pass, pipeline: await this.#gpu.pipeline(pass.module, types, () => catalog.wgsl(pass.module)) };
    }));
    return { ...plan, ports, passes };
  }

  async warmUp(requests) {
    await Promise.all(requests.map((request) => this.#prepare(request.op, request.inputs, request)));
  }

  upload({ name = "tensor", dtype, storage = dtype, narrowing, shape, data }) {
    return this.#allocate({ dtype, storage, shape }, encode(data, { name, dtype, storage, narrowing, shape }));
  }

  read(tensor) {
    return this.#gpu.read(tensor);
  }

  #allocate(tensor, data) {
    return { ...tensor, buffer: this.#gpu.buffer(byteSize(tensor), data) };
  }

  // The port's tensor on the device, stored as the port wants.
  #place(port, given, planned) {
    const { name, narrowing } = port;
    const { shape } = planned ?? given;
    const dtype = given?.dtype ?? (port.storage ? "int64" : planned.dtype);
    const storage = port.layout ?? port.storage ?? dtype;
    if (given?.buffer) {
      if ((given.storage ?? dtype) !== storage) raise(`\`${name}\` must be uploaded with the storage ${storage}`);
      return { ...given, dtype, storage, shape };
    }
    if (port.isInput) return this.upload({ ...given, name, storage, narrowing });
    return this.#allocate({ dtype, storage, shape });
  }

  async run(op, inputs, options = {}) {
    const gpu = this.#gpu;
    const { ports, outputs, scratch, passes } = await this.#prepare(op, inputs, options);
    const given = { ...options.outputs, ...inputs };
    const tensors = {};
    const owned = [];
    const own = (tensor) => (owned.push(tensor.buffer), tensor);
    const intermediates = {};
    const rangeOf = ({ port, scratch: id }) => {
      const { dtype, shape } = scratch.find((buffer) => buffer.id === id) ?? {};
      // A new buffer holds zeros, which is all that `zeroInit` asks.
      const tensor = id ? (intermediates[id] ??= own(this.#allocate({ storage: dtype, shape }))) : tensors[port];
      return { buffer: tensor.buffer, offset: tensor.offset ?? 0, size: byteSize(tensor), storage: tensor.storage };
    };
    const kept = [];
    try {
      await gpu.checked(() => {
        for (const port of ports) {
          const { name } = port;
          if (!(given[name] || outputs[name])) continue;
          tensors[name] = this.#place(port, given[name], outputs[name]);
          if (!given[name]?.buffer) own(tensors[name]);
        }
        const commands = [];
        for (const { layout, uniforms, dispatch, pipeline } of passes) {
          if (isView(layout, rangeOf)) continue;
          const resources = layout.bindings.map((entry) => (entry.fields ? uniforms.shift() : rangeOf(entry)));
          commands.push(gpu.bind(pipeline, resources, dispatch, owned));
          if (layout.submitAfter) gpu.submit(commands.splice(0));
        }
        gpu.submit(commands);
      });
      const staysOnDevice = Object.values(given).some((tensor) => tensor?.buffer);
      const results = {};
      await Promise.all(Object.keys(outputs).map(async (name) => {
        if (staysOnDevice) kept.push(tensors[name].buffer);
        results[name] = staysOnDevice ? tensors[name] : await gpu.read(tensors[name]);
      }));
      return results;
    } finally {
      for (const buffer of owned) if (!kept.includes(buffer)) buffer.destroy();
    }
  }
}
