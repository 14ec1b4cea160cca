// node plan_all.mjs FOLDER REQUESTS: plans with a built catalog's browser module, in the form of `explain --json`.
import { pathToFileURL } from "node:url";

const [folder, file] = process.argv.slice(2).map((path) => pathToFileURL(path));
const { KernelcError, loadCatalog } = await import(`${folder}/kernelc.js`);
const { requests, withShaders } = await import(file);

const opening = loadCatalog();

async function describePass(catalog, { id, layout, module, dispatch, uniforms }) {
  const names = layout.bindings.filter(({ buffer }) => buffer === "uniform").map(({ name }) => name);
  const hex = (words) => Buffer.from(new Int32Array(words).buffer).toString("hex");
  return {
    id,
    dispatch,
    uniformBytes: Object.fromEntries(uniforms.map((words, at) => [names[at], hex(words)])),
    ...(withShaders ? { wgsl: await catalog.wgsl(module) } : { module }),
    name: layout.name,
    submitAfter: layout.submitAfter ?? false,
    viewAlias: layout.viewAlias ?? [],
  };
}

async function answer({ op, inputs, device, ...options }) {
  try {
    const catalog = await (await opening).load(op);
    const plan = catalog.plan(op, inputs, { ...options, target: device });
    return {
      ...plan,
      scratch: plan.scratch.map(({ id, dtype, shape }) => ({ id, dtype, shape })),
      zeroInit: plan.scratch.filter(({ zeroInit }) => zeroInit).map(({ id }) => id),
      passes: await Promise.all(plan.passes.map((pass) => describePass(catalog, pass))),
    };
  } catch (error) {
    if (error instanceof KernelcError) return { error: error.message };
    throw error;
  }
}

const answers = [];
for (const request of requests) answers.push(await answer(request));
console.log(JSON.stringify(answers));
