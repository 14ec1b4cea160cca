// Runs the static schedule of `kernelc build --model`, in one submission.
import { download, folderUrl, loadIndex, once, satisfies } from "./catalog.js";
import { Gpu, encode } from "./gpu.js";
import { raise, show } from "./values.js";

// A safetensors file: the length of a JSON header, the header, and then the tensors' bytes.
function weightsIn(file) {
  const start = 8 + new DataView(file).getUint32(0, true), header = JSON.parse(new TextDecoder().decode(new Uint8Array(file, 8, start - 8)));
  return (name) => {
    const [begin, end] = header[name].data_offsets;
    return new Uint8Array(file, start + begin, end - begin);
  };
}

export class Model {
  #prepared = new Map();
  #weights = new Map();
  #owned = [];

  constructor(document, weight, device) {
    Object.assign(this, { modules: document.modules, weight, gpu: new Gpu(device) });
    this.schedules = document.schedules.filter(({ target }) => satisfies(device, target));
    if (!this.schedules.length) raise("this device meets none of the model's targets; use `requestDevice`");
  }

  #prepare(schedule) {
    return once(this.#prepared, schedule, async () => {
      const { gpu } = this, pipelines = new Map(await Promise.all(schedule.steps.flatMap((step) => step.passes).map(async (pass) =>
        [pass, await gpu.pipeline(pass.module, pass.bindings.map((b) => b.type), () => this.modules[pass.module])])));
      return gpu.checked(() => {
        const buffers = schedule.buffers.map(({ size, weight }) => {
          const buffer = this.#weights.get(weight) ?? gpu.buffer(size, weight && this.weight(weight));
          if (weight) this.#weights.set(weight, buffer);
          this.#owned.push(buffer);
          return buffer;
        });
        const range = ([index, offset, size]) => ({ buffer: buffers[index], offset, size });
        const commands = schedule.steps.flatMap(({ clears, passes }) => [
          ...clears.map((at) => ({ clear: range(at) })),
          ...passes.map((p) => gpu.bind(pipelines.get(p), p.bindings.map((b) => (b.at ? range(b.at) : Uint32Array.from(b.words))), p.dispatch, this.#owned)),
        ]);
        return { range, commands };
      });
    });
  }

  async warmUp() {
    await Promise.all(this.schedules.filter(({ target }) => target.name === this.schedules[0].target.name).map((s) => this.#prepare(s)));
  }

  async run(inputs) {
    const fits = (schedule) => schedule.inputs.every(({ name, shape }) => show(inputs[name]?.shape) === show(shape)), { gpu } = this;
    const wanted = () => new Set(this.schedules.map((s) => s.inputs.map(({ name, shape }) => `${name} ${show(shape)}`).join(", ")));
    const schedule = this.schedules.find(fits) ?? raise(`the model was built for ${[...wanted()].join(" or for ")}`);
    const { range, commands } = await this.#prepare(schedule);
    // Nothing is awaited until the reads are queued, so calls that overlap cannot mix their data.
    const submitted = gpu.checked(() => {
      for (const input of schedule.inputs) gpu.write(range(input.at).buffer, input.at[1], encode(inputs[input.name].data, input));
      gpu.submit(commands);
    });
    const reads = schedule.outputs.map(async (o) => [o.name, { dtype: o.dtype, shape: o.shape, data: await gpu.read({ ...o, ...range(o.at) }) }]);
    return Object.fromEntries((await Promise.all([submitted, ...reads])).slice(1));
  }

  destroy() {
    for (const buffer of this.#owned) buffer.destroy();
  }
}

export async function loadModel(url, device, { fetch: get = download } = {}) {
  const folder = folderUrl(url), document = await loadIndex(new URL("model.json", folder), get);
  return new Model(document, weightsIn(await (await get(new URL(document.weights, folder))).arrayBuffer()), device);
}
