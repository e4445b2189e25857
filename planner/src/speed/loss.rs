//! What a kernel loses on Vulkan. lodger's shaders have never been timed, so they are taken to lose
//! to its CUDA kernels what llama.cpp's do, and to gain nowhere.

use super::Rates;
use super::pass::VECTOR_ROWS;
use crate::{Api, Backend, Gpu, Stage};

/// How many times as long each thing takes as on CUDA, at the same peaks.
#[derive(Clone, Copy)]
pub(super) struct Loss {
    /// Starting a kernel, and submitting work.
    pub launching: f64,
    pub reading: f64,
    products: f64,
    attention: f64,
}

impl Loss {
    /// In a pass of so many `rows`.
    pub fn on(gpu: &Gpu, rows: f64) -> Self {
        let cuda = Rates::LLAMA_CPP.cuda;
        let here = match (gpu.api, gpu.backend) {
            // MoltenVK translates to Metal.
            (Some(Api::Vulkan), Backend::Metal) => Rates::LLAMA_CPP.on(gpu),
            (Some(Api::Vulkan), _) => Rates::LLAMA_CPP.through(Backend::Vulkan, gpu),
            _ => cuda,
        };
        let [products, attention] = if rows <= f64::from(VECTOR_ROWS) {
            let attention = here.vector_attention_flops / cuda.vector_attention_flops;
            [here.unpacking_flops / cuda.unpacking_flops, attention]
        } else {
            [here.product_flops / cuda.product_flops, here.attention_flops / cuda.attention_flops]
        };
        Self {
            launching: (here.launch_microseconds / cuda.launch_microseconds).max(1.0),
            reading: (cuda.bandwidth_share / here.bandwidth_share).max(1.0),
            products: products.max(1.0),
            attention: attention.max(1.0),
        }
    }

    pub fn computing(&self, stage: Stage) -> f64 {
        match stage {
            Stage::Attention => self.attention,
            Stage::DeltaNet => 1.0,
            _ => self.products,
        }
    }
}
