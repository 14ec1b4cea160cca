export type Dtype = "float32" | "float16" | "int32" | "uint32" | "int16" | "int8" | "uint8" | "bool" | "int64";
/** How a tensor lies on the device, if not as its dtype does: int64 in 32 bits, or uint8 four to a word. */
export type Storage = Dtype | "packed";
/** float16 is a Uint16Array of bits (a Float16Array is accepted too), bool a Uint8Array, int64 a BigInt64Array. */
export type Data = ArrayBufferView & ArrayLike<number | bigint>;
export type Value = number | bigint | string | boolean | null | Data | Value[] | { [key: string]: Value };

export interface TensorType { dtype: Dtype; shape: number[] }
export interface HostTensor extends TensorType { data: Data }
export interface DeviceTensor extends TensorType { buffer: GPUBuffer; offset?: number; storage?: Storage }

export interface Target { readonly name: string; readonly byteLimit: number; readonly byteLimitName: string }
export interface DeviceDescription {
  features?: Iterable<string>;
  limits?: object;
  adapterInfo?: object;
  wgslLanguageFeatures?: Iterable<string>;
}

export interface Options {
  attrs?: Record<string, Value>;
  args?: Record<string, number | string | boolean>;
  /** An output that you supply or describe; null asks for an optional one. */
  outputs?: Record<string, Partial<TensorType> | DeviceTensor | null>;
  /** Pins a variant. */
  variant?: string;
}

interface HostOptions extends Options {
  outputs?: Record<string, (Partial<TensorType> & { buffer?: undefined }) | null>;
}

export interface Binding {
  name: string;
  buffer: "read-only-storage" | "storage" | "uniform";
  port?: string;
  scratch?: string;
  size?: number;
  fields?: { name: string; type: "u32" | "i32" | "f32"; offset: number }[];
}

export interface Pass {
  id: string;
  layout: { name: string; bindings: Binding[]; viewAlias?: { input: string; output: string }[]; submitAfter?: boolean };
  /** Give it to `Catalog.wgsl`. */
  module: string;
  dispatch: [number, number, number];
  skipped: boolean;
  /** The contents of each uniform binding in turn, as words for an Int32Array. Empty if the pass is skipped. */
  uniforms: number[][];
}

/** Its shapes may be the request's own arrays, or the catalog's: do not change them. */
export interface Plan {
  variant: string;
  fallback: boolean;
  outputs: Record<string, TensorType>;
  scratch: (TensorType & { id: string; zeroInit: boolean })[];
  passes: Pass[];
}

export class KernelcError extends Error {}

export interface Catalog {
  readonly ops: string[];
  /** A built target by name, or the best one for a device. */
  target(device: string | GPUDevice | DeviceDescription): Target;
  /** Downloads ops, so that `plan` can use them. */
  load(...ops: string[]): Promise<Catalog>;
  plan(
    op: string,
    inputs: Record<string, TensorType>,
    options?: Options & { target?: Target | string | GPUDevice | DeviceDescription },
  ): Plan;
  wgsl(module: string): Promise<string>;
}

export class Kernels {
  constructor(catalog: Catalog, device: GPUDevice);
  readonly target: Target;
  /** Downloads and compiles what these requests need, side by side. */
  warmUp(requests: ({ op: string; inputs: Record<string, TensorType> } & Options)[]): Promise<void>;
  upload(tensor: HostTensor & { storage?: Storage; narrowing?: "checked" | "saturating" }): DeviceTensor;
  read(tensor: DeviceTensor): Promise<HostTensor>;
  /** Outputs stay on the device if any tensor that you give is there. Their buffers are yours to destroy. */
  run(op: string, inputs: Record<string, HostTensor>, options?: HostOptions): Promise<Record<string, HostTensor>>;
  run(
    op: string,
    inputs: Record<string, HostTensor | DeviceTensor>,
    options?: Options,
  ): Promise<Record<string, DeviceTensor>>;
}

export interface Model {
  warmUp(): Promise<void>;
  run(inputs: Record<string, { shape: number[]; data: Data }>): Promise<Record<string, HostTensor>>;
  destroy(): void;
}

type Fetch = (url: URL) => Promise<Response>;
/** `url` is the build's folder; by default, the one that this module is in. */
export function loadCatalog(url?: string | URL, options?: { ops?: string[]; fetch?: Fetch }): Promise<Catalog>;
export function loadModel(url: string | URL, device: GPUDevice, options?: { fetch?: Fetch }): Promise<Model>;
/** A device with the features and limits that kernels can use. */
export function requestDevice(options?: GPURequestAdapterOptions): Promise<GPUDevice>;
