// Buffers, pipelines and command encoding on one GPUDevice.
import { once } from "./catalog.js";
import { ELEMENT_BYTES, own, product, raise } from "./values.js";

const ARRAYS = {
  float32: Float32Array, float16: Uint16Array, int32: Int32Array, uint32: Uint32Array, int16: Int16Array,
  int8: Int8Array, uint8: Uint8Array, bool: Uint8Array, int64: BigInt64Array, packed: Uint8Array,
};
const WIDENED = { int16: Int32Array, int8: Int32Array, uint8: Uint32Array, bool: Uint32Array };
// GPUBufferUsage and GPUShaderStage, which not every host makes global.
const [MAP_READ, COPY_SRC, COPY_DST, UNIFORM, STORAGE, COMPUTE] = [1, 4, 8, 64, 128, 4];

export const byteSize = (storage, shape) => Math.max(4, Math.ceil((product(shape) * (ELEMENT_BYTES[storage] ?? 1)) / 4) * 4);

// The elements as the device holds them.
export function encode(data, { name, dtype, storage, narrowing, shape }) {
  const Given = own(ARRAYS, dtype) ?? raise(`\`${name}\` has the unknown dtype ${dtype}`), Stored = WIDENED[storage] ?? ARRAYS[storage];
  if (dtype === "float16" && data?.[Symbol.toStringTag] === "Float16Array") data = new Given(data.buffer, data.byteOffset, data.length);
  if (!(data instanceof Given)) raise(`\`${name}\` is ${dtype}, so its data must be a ${Given.name}`);
  if (data.length !== product(shape)) raise(`\`${name}\` has ${data.length} elements, but its shape has ${product(shape)}`);
  if (Given === Stored) return data;
  if (dtype !== "int64") return Stored.from(data);
  const low = storage === "int32" ? -(2 ** 31) : 0, high = low + 2 ** 32 - 1;
  return Stored.from(data, (value) =>
    narrowing === "saturating" || (value >= low && value <= high)
      ? Math.min(Math.max(Number(value), low), high)
      : raise(`\`${name}\` holds ${value}, which does not fit the ${storage} that its int64 is stored as`));
}

export async function requestDevice(options = { powerPreference: "high-performance" }) {
  const adapter = (await globalThis.navigator?.gpu?.requestAdapter(options)) ?? raise("this browser offers no WebGPU adapter");
  const requiredLimits = {};
  for (const name in adapter.limits) if (/^max(Compute|Buffer|StorageBuffer)/.test(name)) requiredLimits[name] = adapter.limits[name];
  return adapter.requestDevice({ requiredLimits, requiredFeatures: ["shader-f16", "subgroups"].filter((name) => adapter.features.has(name)) });
}

export class Gpu {
  #pipelines = new Map();

  constructor(device) {
    this.device = device;
  }

  buffer(size, data, usage = STORAGE | COPY_SRC) {
    const buffer = this.device.createBuffer({ size, usage: usage | COPY_DST });
    if (data) this.write(buffer, 0, data);
    return buffer;
  }

  write(buffer, offset, data) {
    // Writes are in whole words, which an odd number of float16 is not.
    const bytes = new Uint8Array(data.buffer, data.byteOffset, data.byteLength), whole = bytes.length - (bytes.length % 4), tail = new Uint8Array(4);
    this.device.queue.writeBuffer(buffer, offset, bytes, 0, whole);
    tail.set(bytes.subarray(whole));
    if (whole < bytes.length) this.device.queue.writeBuffer(buffer, offset + whole, tail);
  }

  async read({ buffer, offset = 0, dtype, storage = dtype, shape }) {
    const size = byteSize(storage, shape), staging = this.buffer(size, null, MAP_READ), encoder = this.device.createCommandEncoder();
    await this.checked(() => {
      encoder.copyBufferToBuffer(buffer, offset, staging, 0, size);
      this.device.queue.submit([encoder.finish()]);
    }, staging.mapAsync.bind(staging, MAP_READ));
    const stored = new (WIDENED[storage] ?? ARRAYS[storage])(staging.getMappedRange(), 0, product(shape));
    const data = dtype === "int64" ? BigInt64Array.from(stored, BigInt) : new ARRAYS[dtype](stored);
    staging.destroy();
    return data;
  }

  // WebGPU reports a fault only to the console, and leaves zeros in the output.
  async checked(work, follow) {
    const { device } = this, errors = [];
    let result;
    for (const kind of ["out-of-memory", "validation"]) device.pushErrorScope(kind);
    try {
      result = work();
    } finally {
      errors.push(device.popErrorScope(), device.popErrorScope());
    }
    for (const error of await Promise.all([...errors, follow?.()])) if (error) raise(error.message);
    return result;
  }

  pipeline(name, types, source) {
    return once(this.#pipelines, name + types, async () => {
      const { device } = this, entries = types.map((type, binding) => ({ binding, visibility: COMPUTE, buffer: { type } }));
      const layout = device.createPipelineLayout({ bindGroupLayouts: [device.createBindGroupLayout({ entries })] });
      return device.createComputePipelineAsync({ layout, compute: { module: device.createShaderModule({ code: await source() }), entryPoint: "main" } });
    });
  }

  // Each resource is a buffer range, or the words of a uniform, whose new buffer is added to `owned`.
  bind(pipeline, resources, dispatch, owned) {
    const entries = resources.map((resource, binding) => {
      if (resource instanceof Uint32Array) owned.push((resource = { buffer: this.buffer(resource.byteLength, resource, UNIFORM) }).buffer);
      return { binding, resource };
    });
    return { pipeline, dispatch, group: this.device.createBindGroup({ layout: pipeline.getBindGroupLayout(0), entries }) };
  }

  // A command is what `bind` gave, or `{clear: range}`.
  submit(commands) {
    const encoder = this.device.createCommandEncoder();
    let pass;
    for (const { clear, pipeline, group, dispatch } of commands) {
      if (clear) {
        pass = pass?.end();
        encoder.clearBuffer(clear.buffer, clear.offset, clear.size);
        continue;
      }
      (pass ??= encoder.beginComputePass()).setPipeline(pipeline);
      pass.setBindGroup(0, group);
      pass.dispatchWorkgroups(...dispatch);
    }
    pass?.end();
    this.device.queue.submit([encoder.finish()]);
  }
}
