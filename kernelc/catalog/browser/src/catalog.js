// A JSON catalog. Each op, and each of its modules, is downloaded when it is first needed.
import { Planner } from "./planner.js";
import { Failure, raise } from "./values.js";

const NO_OPTIONS = {};
const BUFFER_LIMITS = ["maxStorageBufferBindingSize", "maxBufferSize"];
export const folderUrl = (url) => new URL(`${url}`.replace(/(\/|^)[^/]*\.json$/, "$1.").replace(/\/?$/, "/"), globalThis.location?.href);

export async function download(url) {
  const response = await fetch(url);
  return response.ok ? response : raise(`cannot load ${url}: status ${response.status}`);
}

export async function loadIndex(url, get = download) {
  const index = await (await get(url)).json().catch(() => null);
  if (!(index?.version >= 1)) raise(`${url} is damaged; build it again`);
  return index.version > 1 ? raise(`${url} is version ${index.version}, newer than this loader's 1`) : index;
}

// Remembers a promise, unless it is broken.
export function once(cache, key, make) {
  if (!cache.has(key)) cache.set(key, make().catch((error) => { cache.delete(key); throw error; }));
  return cache.get(key);
}

export const satisfies = (device, { features = [], limits = {}, wgslLanguageFeatures = [], adapterInfo = {} }, defaults = {}) =>
  features.every((name) => [...(device.features ?? [])].includes(name)) &&
  wgslLanguageFeatures.every((name) => [...(device.wgslLanguageFeatures ?? globalThis.navigator?.gpu?.wgslLanguageFeatures ?? [])].includes(name)) &&
  Object.entries(adapterInfo).every(([key, value]) => JSON.stringify(device.adapterInfo?.[key])?.toLowerCase() === JSON.stringify(value).toLowerCase()) &&
  Object.entries(limits).every(([name, least]) => !name.startsWith("max") || (device.limits?.[name] ?? defaults[name] ?? 0) >= least);

function limitedTarget(name, limits) {
  const byteLimitName = BUFFER_LIMITS[+(limits[BUFFER_LIMITS[1]] < limits[BUFFER_LIMITS[0]])];
  return { name, byteLimitName, byteLimit: limits[byteLimitName] };
}

export class Catalog {
  #planners = new Map();
  #downloads = new Map();

  constructor(folder, index, get) {
    Object.assign(this, { folder, index, get, ops: Object.keys(index.ops) });
    this.defaultTarget = this.target(index.defaultTarget);
  }

  target(device) {
    const { targets, defaultLimits } = this.index;
    if (typeof device === "string") {
      return limitedTarget(device, (targets.find(({ name }) => name === device) ?? raise(`the catalog has no target ${device}`)).limits);
    }
    // Buffer sizes are checked plan by plan, against the device's own limits.
    const best = targets.find((target) => satisfies(device, { ...target, limits: { ...target.limits, [BUFFER_LIMITS[0]]: 0, [BUFFER_LIMITS[1]]: 0 } }, defaultLimits));
    const limits = Object.fromEntries(BUFFER_LIMITS.map((name) => [name, device.limits?.[name] ?? defaultLimits[name]]));
    return limitedTarget((best ?? raise("this device satisfies none of the catalog's targets")).name, limits);
  }

  #find(op) {
    const wanted = op.toLowerCase(), exact = this.ops.filter((id) => id.toLowerCase() === wanted);
    const ids = this.ops.includes(op) ? [op] : exact.length ? exact : this.ops.filter((id) => id.toLowerCase().endsWith(`.${wanted}`));
    return ids.length === 1 ? ids[0] : raise(ids.length ? `\`${op}\` could be ${ids.join(" or ")}` : `there is no op \`${op}\``);
  }

  // Git may have turned line ends into CRLF since the digest was taken.
  async #verified(file, digest) {
    const url = new URL(file, this.folder), saved = await (await this.get(url)).text();
    for (const text of [saved, saved.replaceAll("\r\n", "\n")]) {
      const hash = new Uint8Array(await crypto.subtle.digest("SHA-256", new TextEncoder().encode(text)));
      if (Array.from(hash, (byte) => byte.toString(16).padStart(2, "0")).join("").startsWith(digest)) return text;
    }
    raise(`${url} is damaged: its digest is not the catalog's`);
  }

  async load(...ops) {
    await Promise.all(ops.map(async (op) => {
      const id = this.#find(op), { file, sha256 } = this.index.ops[id];
      this.#planners.set(op, await once(this.#downloads, id, async () => new Planner(JSON.parse(await this.#verified(file, sha256)))));
      this.#planners.set(id, this.#planners.get(op));
    }));
    return this;
  }

  #planner(op) {
    return this.#planners.get(op) ?? this.#planners.get(this.#find(op)) ?? raise(`call \`await catalog.load("${op}")\` first`);
  }

  signature(op) {
    return this.#planner(op).signature;
  }

  wgsl(module) {
    return once(this.#downloads, module, () => this.#verified(`${this.index.modules}/${module}.wgsl`, module));
  }

  plan(op, inputs, options = NO_OPTIONS) {
    const target = options.target ?? this.defaultTarget;
    try {
      return this.#planner(op).plan(inputs, options, target.byteLimitName ? target : this.target(target));
    } catch (error) {
      if (error instanceof Failure) raise(`${this.#find(op)}: ${error.message}`);
      throw error;
    }
  }
}

export async function loadCatalog(url = new URL(".", import.meta.url), { ops = [], fetch: get = download } = {}) {
  const folder = folderUrl(url), file = new URL("catalog.json", folder), index = await loadIndex(file, get);
  if (!(index.ops && index.targets?.length && index.defaultLimits)) raise(`${file} is damaged; build it again`);
  return new Catalog(folder, index, get).load(...ops);
}
