@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> sums: array<f32, 2u>;
// plain
@compute @workgroup_size(32)
fn main() {}