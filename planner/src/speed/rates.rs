//! The constants of the speed model. None belongs to one machine.

/// How well an engine uses hardware.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rates {
    /// The share of a GPU's peak bandwidth at which it reads weights and KV.
    pub gpu_bandwidth_share: f64,
    /// The f32 operations' worth of time that a GPU takes to unpack a Q4_K weight.
    pub unpacking_flops: f64,
    /// A GPU's multiply-adds with weights, for each of its peak f32 operations.
    pub products_per_flop: f64,
    /// The same for attention.
    pub attention_products_per_flop: f64,
    /// The rows of padding that a GPU computes for each expert that a prompt touches.
    pub expert_padding_rows: f64,
    /// How many times as long quantised KV takes to read as the same positions in f16.
    pub quantised_kv_slowdown: f64,
    /// Neighbouring tokens choose alike: n of them touch as many experts as n to this power would
    /// by chance.
    pub routing_variety: f64,
    /// The microseconds that launching a layer's kernels takes with CUDA.
    pub cuda_launch_microseconds: f64,
    /// The same with ROCm or Vulkan.
    pub rocm_vulkan_launch_microseconds: f64,
    /// The same with Metal.
    pub metal_launch_microseconds: f64,
    /// The share of the RAM's peak bandwidth at which the CPU reads.
    pub ram_bandwidth_share: f64,
    /// One core's billions of multiply-adds a second.
    pub core_gigaproducts: f64,
    /// The microseconds that handing a layer's experts to the CPU and back takes.
    pub handoff_microseconds: f64,
    /// The share of PCIe's peak at which weights cross it.
    pub link_share: f64,
    /// The share of the RAM's peak at which they leave it.
    pub ram_copy_share: f64,
    /// Four in five measured decoding speeds are within this factor of the forecast.
    pub decode_spread: f64,
    /// The same for prefill.
    pub prefill_spread: f64,
}

/// The share of the RAM's peak that lodger's threads reach.
pub(super) const RAM_SHARE: f64 = 0.7;
/// On its way to the GPU, a byte is read from the file's pages, written to the pinned ring, and
/// read from there.
const RAM_TRIPS_PER_COPY: f64 = 3.0;

impl Rates {
    /// lodger's engine, with the CPU's figures from its benchmarks. A GPU's time comes from
    /// [`GpuPass`](crate::GpuPass), which takes only unpacking, routing and PCIe from here.
    pub const LODGER: Self = Self {
        quantised_kv_slowdown: 1.0,
        ram_bandwidth_share: RAM_SHARE,
        core_gigaproducts: 75.0,
        ram_copy_share: RAM_SHARE / RAM_TRIPS_PER_COPY,
        decode_spread: 1.6,
        prefill_spread: 2.5,
        ..Self::LLAMA_CPP
    };
}
