@group(0) @binding(0) var<storage, read> totals: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
// plain
@compute @workgroup_size(32)
fn main() {}