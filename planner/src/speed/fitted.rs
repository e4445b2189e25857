//! Written by `cargo xtask fit-speed`.

use super::Rates;

impl Rates {
    /// llama.cpp's engine, fitted to published measurements.
    pub const LLAMA_CPP: Self = Self {
        gpu_bandwidth_share: 0.786,
        unpacking_flops: 28.4,
        products_per_flop: 0.376,
        attention_products_per_flop: 0.705,
        expert_padding_rows: 26.7,
        quantised_kv_slowdown: 1.55,
        routing_variety: 0.748,
        cuda_launch_microseconds: 56.7,
        rocm_vulkan_launch_microseconds: 143.0,
        metal_launch_microseconds: 236.0,
        ram_bandwidth_share: 0.613,
        core_gigaproducts: 15.4,
        handoff_microseconds: 48.6,
        link_share: 0.87,
        ram_copy_share: 0.564,
        decode_spread: 1.36,
        prefill_spread: 1.56,
    };
}
