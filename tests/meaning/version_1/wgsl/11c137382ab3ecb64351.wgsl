struct Params { count: u32, bias: f32, _pad0: u32, _pad1: u32 };
@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
@group(0) @binding(2) var<uniform> params: Params;
// bf32
@compute @workgroup_size(64)
fn main() {}