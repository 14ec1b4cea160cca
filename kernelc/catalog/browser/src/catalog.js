// A JSON catalog. Each op, and each of its modules, is downloaded when it is first needed.
import { Failure, raise } from "./errors.js";
import { Folder, once } from "./files.js";
import { Planner } from "./planner.js";
import { satisfies } from "./targets.js";
import { isText } from "./values.js";

const NO_OPTIONS = {};
const BUFFER_LIMITS = ["maxStorageBufferBindingSize", "maxBufferSize"];

class Catalog {
  #folder;
  #index;
  #defaultTarget;
  #planners = new Map();
  #downloads = new Map();

  constructor(folder, index) {
    this.#folder = folder;
    this.#index = index;
    this.#defaultTarget = this.target(index.defaultTarget);
    this.ops = Object.keys(index.ops);
  }

  target(wanted) {
    const { targets, defaultLimits } = this.#index;
    const device = isText(wanted) ? targets.find(({ name }) => name === wanted) : wanted;
    const limitOf = (name) => device.limits?.[name] ?? defaultLimits[name] ?? 0;
    // Buffer sizes are checked plan by plan, against the device's own limits.
    const fixedLimitOf = (name) => (BUFFER_LIMITS.includes(name) ? Infinity : limitOf(name));
    const { name } =
      (isText(wanted) ? device : targets.find((target) => satisfies(device, target, fixedLimitOf))) ??
      raise(`the catalog's only targets are ${targets.map(({ name }) => name).join(", ")}`);
    const byteLimitName = BUFFER_LIMITS.reduce((a, b) => (limitOf(b) < limitOf(a) ? b : a));
    return { name, byteLimitName, byteLimit: limitOf(byteLimitName) };
  }

  // The id that `op` means: a full id or an unambiguous name, in any letter case.
  #find(op) {
    const tests = [
      (id) => id === op,
      (id) => id.toLowerCase() === op.toLowerCase(),
      (id) => id.toLowerCase().endsWith(`.${op.toLowerCase()}`),
    ];
    const ids = tests.map((test) => this.ops.filter(test)).find(({ length }) => length);
    if (!ids) raise(`there is no op \`${op}\``);
    return ids.length > 1 ? raise(`\`${op}\` could be ${ids.join(" or ")}`) : ids[0];
  }

  async load(...ops) {
    await Promise.all(ops.filter((op) => !this.#planners.has(op)).map(async (op) => {
      const id = this.#find(op);
      const { file, sha256 } = this.#index.ops[id];
      const download = async () => new Planner(JSON.parse(await this.#folder.readText(file, sha256)));
      const planner = await once(this.#downloads, id, download);
      this.#planners.set(op, planner).set(id, planner);
    }));
    return this;
  }

  planner(op) {
    return this.#planners.get(op) ?? this.#planners.get(this.#find(op)) ?? raise(`load \`${op}\` first`);
  }

  wgsl(module) {
    return once(this.#downloads, module, () => this.#folder.readText(`${this.#index.modules}/${module}.wgsl`, module));
  }

  plan(op, inputs, options = NO_OPTIONS) {
    const target = options.target ?? this.#defaultTarget;
    try {
      return this.planner(op).plan(inputs, options, target.byteLimitName ? target : this.target(target));
    } catch (error) {
      if (error instanceof Failure) raise(`${this.#find(op)}: ${error.message}`);
      throw error;
    }
  }
}

export const loadCatalog = async (url = import.meta.url, { ops = [], fetch } = {}) => {
  const folder = new Folder(url, fetch);
  const index = await folder.readIndex("catalog.json", ["ops", "modules", "targets", "defaultLimits", "defaultTarget"]);
  return new Catalog(folder, index).load(...ops);
};
