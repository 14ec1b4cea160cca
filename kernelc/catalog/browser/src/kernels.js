// Runs a catalog's ops on a device.
import { Gpu, byteSize, encode } from "./gpu.js";
import { raise } from "./values.js";

export class Kernels {
  constructor(catalog, device) {
    Object.assign(this, { catalog, gpu: new Gpu(device), target: catalog.target(device) });
  }

  // Plans a request, and makes the pipelines that it needs.
  async #prepare(op, inputs, options = {}) {
    const { catalog, gpu, target } = this, { ports } = (await catalog.load(op)).signature(op);
    const described = (tensors = {}) => Object.fromEntries(Object.entries(tensors).map(([name, tensor]) => {
      const storage = ports.find((port) => port.name === name)?.storage;
      return [name, storage && tensor?.dtype === "int64" ? { dtype: storage, shape: tensor.shape } : tensor];
    }));
    const plan = catalog.plan(op, described(inputs), { ...options, outputs: described(options.outputs), target });
    const passes = plan.passes.filter((pass) => !pass.skipped);
    const pipelines = passes.map(({ module, layout }) => gpu.pipeline(module, layout.bindings.map((b) => b.buffer), () => catalog.wgsl(module)));
    return { ports, plan, passes, pipelines: await Promise.all(pipelines) };
  }

  async warmUp(requests) {
    await Promise.all(requests.map(({ op, inputs, ...options }) => this.#prepare(op, inputs, options)));
  }

  upload({ dtype, shape, data, storage = dtype, narrowing, name = "the tensor" }) {
    const stored = encode(data, { name, dtype, storage, narrowing, shape });
    return { dtype, storage, shape, buffer: this.gpu.buffer(byteSize(storage, shape), stored) };
  }

  async read(tensor) {
    return { dtype: tensor.dtype, shape: tensor.shape, data: await this.gpu.read(tensor) };
  }

  // The tensor on the device, stored as its port wants. Buffers that are made for it are added to `owned`.
  #place(port, given, planned, owned) {
    const { name, narrowing } = port, { shape } = planned ?? given;
    const dtype = given?.dtype ?? (port.storage ? "int64" : planned.dtype), storage = port.layout ?? port.storage ?? dtype;
    if (given?.buffer) {
      if ((given.storage ?? dtype) !== storage) raise(`\`${name}\` must be stored as ${storage}; upload it with that \`storage\``);
      return { ...given, dtype, storage, shape };
    }
    const tensor = port.isInput
      ? this.upload({ name, dtype, storage, narrowing, shape, data: given.data })
      : { dtype, storage, shape, buffer: this.gpu.buffer(byteSize(storage, shape)) };
    owned.push(tensor.buffer);
    return tensor;
  }

  async run(op, inputs, options = {}) {
    const { gpu } = this, { ports, plan, passes, pipelines } = await this.#prepare(op, inputs, options);
    const tensors = new Map(), owned = [], given = { ...options.outputs, ...inputs }, names = Object.keys(plan.outputs);
    const staysOnDevice = Object.values(given).some((tensor) => tensor?.buffer);
    const range = (name, { buffer, offset = 0, storage, shape } = tensors.get(name)) => ({ buffer, offset, size: byteSize(storage, shape) });
    const isAliased = ({ bindings, viewAlias }) => viewAlias?.every(({ input, output }) => {
      const [a, b] = [input, output].map((name) => bindings.find((binding) => binding.name === name)).map((b) => tensors.get(b.port ?? b.scratch));
      return a.buffer === b.buffer && (a.offset ?? 0) === (b.offset ?? 0) && a.storage === b.storage && byteSize(a.storage, a.shape) === byteSize(b.storage, b.shape);
    });
    let kept = [];
    try {
      await gpu.checked(() => {
        for (const port of ports) {
          if (given[port.name] || plan.outputs[port.name]) tensors.set(port.name, this.#place(port, given[port.name], plan.outputs[port.name], owned));
        }
        // A new buffer holds zeros, which is all that `zeroInit` asks.
        for (const scratch of plan.scratch) {
          if (passes.some(({ layout }) => layout.bindings.some((b) => b.scratch === scratch.id))) tensors.set(scratch.id, this.#place({}, null, scratch, owned));
        }
        const commands = [];
        passes.forEach(({ layout, uniforms, dispatch }, index) => {
          if (isAliased(layout)) return;
          commands.push(gpu.bind(pipelines[index], layout.bindings.map((b) => (b.fields ? uniforms[b.name] : range(b.port ?? b.scratch))), dispatch, owned));
          if (layout.submitAfter) gpu.submit(commands.splice(0));
        });
        gpu.submit(commands);
      });
      if (staysOnDevice) kept = names.map((name) => tensors.get(name).buffer);
      return Object.fromEntries(await Promise.all(names.map(async (name) => [name, staysOnDevice ? tensors.get(name) : await this.read(tensors.get(name))])));
    } finally {
      for (const buffer of owned) if (!kept.includes(buffer)) buffer.destroy();
    }
  }
}
