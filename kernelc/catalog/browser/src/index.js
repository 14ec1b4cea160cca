export { loadCatalog } from "./catalog.js";
export { KernelcError } from "./errors.js";
export { requestDevice } from "./gpu.js";
export { Kernels } from "./kernels.js";
export { loadModel } from "./model.js";
