// Runs the static schedule of `kernelc build --model`, in one submission.
import { raise } from "./errors.js";
import { Folder, once } from "./files.js";
import { Gpu } from "./gpu.js";
import { satisfies } from "./targets.js";
import { encode } from "./tensors.js";
import { show } from "./values.js";

// A safetensors file: the length of a JSON header, the header, and then the tensors' bytes. Gives views of those.
const readWeights = async (response) => {
  const file = await response.arrayBuffer();
  const length = new DataView(file).getUint32(0, true);
  const weights = new Map();
  for (const [name, entry] of Object.entries(JSON.parse(new TextDecoder().decode(new Uint8Array(file, 8, length))))) {
    const [start, end] = entry.data_offsets ?? [0, 0];
    weights.set(name, new Uint8Array(file, 8 + length + start, end - start));
  }
  return weights;
};

const shapesOf = (inputs, shapeOf) => inputs.map((input) => `${input.name} ${show(shapeOf(input))}`).join(", ");

export const loadModel = async (url, device, { fetch } = {}) => {
  const folder = new Folder(url, fetch);
  const document = await folder.readIndex("model.json", ["modules", "schedules"]);
  const weights = await folder.read(document.weights, readWeights);
  const schedules = document.schedules.filter(({ target }) => satisfies(device, target, (name) => device.limits[name]));
  if (!schedules.length) raise("this device meets none of the model's targets; use `requestDevice`");
  const gpu = new Gpu(device);
  const prepared = new Map();
  const weightBuffers = new Map();
  const owned = [];

  const prepare = (schedule) => once(prepared, schedule, async () => {
    const pipelines = new Map();
    await Promise.all(schedule.steps.flatMap(({ passes }) => passes).map(async (pass) => {
      const types = pass.bindings.map(({ type }) => type);
      pipelines.set(pass, await gpu.pipeline(pass.module, types, () => document.modules[pass.module]));
    }));
    return gpu.checked(() => {
      const buffers = schedule.buffers.map(({ size, weight }) => {
        const data = weight && (weights.get(weight) ?? raise(`there is no weight \`${weight}\``));
        const buffer = weightBuffers.get(weight) ?? gpu.buffer(size, data);
        if (weight) weightBuffers.set(weight, buffer);
        owned.push(buffer);
        return buffer;
      });
      const rangeOf = ([index, offset, size]) => ({ buffer: buffers[index], offset, size });
      const commands = schedule.steps.flatMap(({ clears, passes }) => [
        ...clears.map(([index, offset, size]) => (encoder) => encoder.clearBuffer(buffers[index], offset, size)),
        ...passes.map((pass) => {
          const resources = pass.bindings.map(({ words, at }) => words ?? rangeOf(at));
          return gpu.bind(pipelines.get(pass), resources, pass.dispatch, owned);
        }),
      ]);
      return [rangeOf, commands];
    });
  });

  return {
    async warmUp() {
      await Promise.all(schedules.filter(({ target }) => target.name === schedules[0].target.name).map(prepare));
    },

    async run(inputs) {
      const wanted = schedules.map((schedule) => shapesOf(schedule.inputs, ({ shape }) => shape));
      const schedule =
        schedules.find((each, i) => shapesOf(each.inputs, ({ name }) => inputs[name]?.shape) === wanted[i]) ??
        raise(`the model was built for ${[...new Set(wanted)].join(" or ")}`);
      const [rangeOf, commands] = await prepare(schedule);
      const results = {};
      // Nothing is awaited until the reads are queued, so calls that overlap cannot mix their data.
      await Promise.all([
        gpu.checked(() => {
          for (const input of schedule.inputs) gpu.write(rangeOf(input.at), encode(inputs[input.name].data, input));
          gpu.submit(commands);
        }),
        ...schedule.outputs.map(async (output) => {
          results[output.name] = await gpu.read({ ...output, ...rangeOf(output.at) });
        }),
      ]);
      return results;
    },

    destroy() {
      for (const buffer of owned) buffer.destroy();
    },
  };
};
