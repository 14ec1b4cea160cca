export { loadCatalog } from "./catalog.js";
export { requestDevice } from "./gpu.js";
export { Kernels } from "./kernels.js";
export { loadModel } from "./model.js";
export { KernelcError } from "./values.js";
