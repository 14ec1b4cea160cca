// Which built target a device can use. A device is a GPUDevice, or a plain description of one.
const hasAll = (held = [], names = []) => names.every((name) => [...held].includes(name));
const lowered = (value) => JSON.stringify(value)?.toLowerCase();

// `limitOf(name)` is the device's limit.
export const satisfies = (device, { features, wgslLanguageFeatures, adapterInfo = {}, limits = {} }, limitOf) =>
  hasAll(device.features, features) &&
  hasAll(device.wgslLanguageFeatures ?? globalThis.navigator?.gpu?.wgslLanguageFeatures, wgslLanguageFeatures) &&
  Object.entries(adapterInfo).every(([key, value]) => lowered(device.adapterInfo?.[key]) === lowered(value)) &&
  Object.entries(limits).every(([name, least]) => !name.startsWith("max") || limitOf(name) >= least);
