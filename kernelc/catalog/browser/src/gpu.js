// Buffers, pipelines and command encoding on one GPUDevice.
import { raise } from "./errors.js";
import { once } from "./files.js";
import { byteSize, decode } from "./tensors.js";
import { isList } from "./values.js";

// GPUBufferUsage and GPUShaderStage, which not every host makes global.
const MAP_READ = 1;
const COPY_SRC = 4;
const COPY_DST = 8;
const UNIFORM = 64;
const STORAGE = 128;
const COMPUTE = 4;

export const requestDevice = async (options = { powerPreference: "high-performance" }) => {
  const adapter = (await globalThis.navigator?.gpu?.requestAdapter(options)) ?? raise("there is no WebGPU adapter");
  const requiredFeatures = ["shader-f16", "subgroups"].filter((name) => adapter.features.has(name));
  const requiredLimits = {};
  for (const name in adapter.limits) {
    if (/^max(Compute|Buffer|StorageBuffer)/.test(name)) requiredLimits[name] = adapter.limits[name];
  }
  return adapter.requestDevice({ requiredLimits, requiredFeatures });
};

export class Gpu {
  #device;
  #pipelines = new Map();

  constructor(device) {
    this.#device = device;
  }

  buffer(size, data, usage = STORAGE | COPY_SRC) {
    const buffer = this.#device.createBuffer({ size, usage: usage | COPY_DST });
    if (data) this.write({ buffer, offset: 0 }, data);
    return buffer;
  }

  write({ buffer, offset }, data) {
    const { queue } = this.#device;
    // Writes are in whole words, which an odd number of float16 is not.
    const bytes = new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
    const whole = bytes.length - (bytes.length % 4);
    queue.writeBuffer(buffer, offset, bytes, 0, whole);
    if (whole < bytes.length) {
      queue.writeBuffer(buffer, offset + whole, Uint8Array.of(...bytes.slice(whole), 0, 0, 0), 0, 4);
    }
  }

  async read({ buffer, offset = 0, dtype, storage = dtype, shape }) {
    const size = byteSize({ storage, shape });
    const staging = this.buffer(size, null, MAP_READ);
    try {
      const copy = (encoder) => encoder.copyBufferToBuffer(buffer, offset, staging, 0, size);
      await Promise.all([this.checked(() => this.submit([copy])), staging.mapAsync(MAP_READ)]);
      return { dtype, shape, data: decode(staging.getMappedRange(), { dtype, storage, shape }) };
    } finally {
      staging.destroy();
    }
  }

  // Runs `work` at once. Left alone, WebGPU reports a fault only to the console, and leaves zeros in the output.
  async checked(work) {
    const kinds = ["out-of-memory", "validation"];
    let errors, result;
    for (const kind of kinds) this.#device.pushErrorScope(kind);
    try {
      result = work();
    } finally {
      errors = kinds.map(() => this.#device.popErrorScope());
    }
    for (const error of await Promise.all(errors)) if (error) raise(error.message);
    return result;
  }

  // `types` are the bindings' buffer types, and `source` gives the module's text.
  pipeline(module, types, source) {
    return once(this.#pipelines, module + types, async () => {
      const device = this.#device;
      const entries = types.map((type, binding) => ({ binding, visibility: COMPUTE, buffer: { type } }));
      return device.createComputePipelineAsync({
        layout: device.createPipelineLayout({ bindGroupLayouts: [device.createBindGroupLayout({ entries })] }),
        compute: { module: device.createShaderModule({ code: await source() }), entryPoint: "main" },
      });
    });
  }

  // A command for `submit`. Each resource is a buffer range, or the words of a uniform, whose buffer joins `owned`.
  bind(pipeline, resources, dispatch, owned) {
    const entries = resources.map((resource, binding) => {
      if (isList(resource)) {
        resource = { buffer: this.buffer(4 * resource.length, new Uint32Array(resource), UNIFORM) };
        owned.push(resource.buffer);
      }
      return { binding, resource };
    });
    return [pipeline, this.#device.createBindGroup({ layout: pipeline.getBindGroupLayout(0), entries }), dispatch];
  }

  // A command is what `bind` gave, or a function that uses the encoder between compute passes.
  submit(commands) {
    const encoder = this.#device.createCommandEncoder();
    let pass;
    for (const command of commands) {
      if (isList(command)) {
        const [pipeline, group, dispatch] = command;
        pass ??= encoder.beginComputePass();
        pass.setPipeline(pipeline);
        pass.setBindGroup(0, group);
        pass.dispatchWorkgroups(...dispatch);
      } else {
        pass = pass?.end();
        command(encoder);
      }
    }
    pass?.end();
    this.#device.queue.submit([encoder.finish()]);
  }
}
