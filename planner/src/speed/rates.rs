//! The constants of the speed model. None belongs to one machine.

use crate::{Backend, Design, Gpu};

/// How well an engine uses hardware. Costs in `flops` are the f32 operations that a GPU could do in
/// the same time at its peak.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rates {
    /// On NVIDIA's GPUs.
    pub cuda: BackendRates,
    /// On AMD's.
    pub rocm: BackendRates,
    /// On anyone's.
    pub vulkan: BackendRates,
    /// On Apple's.
    pub metal: BackendRates,
    /// Where a design of GPU differs from the usual one of its back end.
    pub designs: DesignRates,
    /// On the CPU.
    pub cpu: CpuRates,
    /// What each unit of [`Mass::unpacking`](lodger_model::Mass::unpacking) adds to the cost of
    /// unpacking a weight, as a share of it.
    pub sub_block_share: f64,
    /// The bytes that a layer's small kernels read and write, for each value of a row's residual.
    pub activation_bytes: f64,
    /// What each expert that the row chooses adds to that.
    pub expert_activation_bytes: f64,
    /// The cost of padding to whole tiles, for each weight of an expert that a prompt touches.
    pub expert_padding_flops: f64,
    /// The cost of each row for a value of recurrent state.
    pub scan_flops: f64,
    /// The kernels that routing adds to a layer, as a share of a plain layer's.
    pub routing_kernels: f64,
    /// The same for a recurrence.
    pub recurrence_kernels: f64,
    /// How many times as long quantised KV takes to read as the same positions in f16.
    pub quantised_kv_slowdown: f64,
    /// Neighbouring tokens choose alike: n of them touch as many experts as n to this power would
    /// by chance.
    pub routing_variety: f64,
    /// The microseconds that handing a layer's experts to the CPU and back takes.
    pub handoff_microseconds: f64,
    /// The share of PCIe's peak at which weights cross it.
    pub link_share: f64,
    /// The share of the RAM's peak at which they leave it.
    pub ram_copy_share: f64,
    /// The factor from a forecast of decode to either end of its range. Four in five of llama.cpp's
    /// measured speeds are within it; lodger's is an allowance.
    pub decode_spread: f64,
    /// The same for prefill.
    pub prefill_spread: f64,
}

/// How well one back end's kernels use a GPU.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct BackendRates {
    /// The share of the peak bandwidth at which they read weights and KV.
    pub bandwidth_share: f64,
    /// The cost of unpacking a weight of a type with one scale a block, such as Q4_0.
    pub unpacking_flops: f64,
    /// The cost of a multiply-add with a weight, in tiles.
    pub product_flops: f64,
    /// The same in a prompt's attention.
    pub attention_flops: f64,
    /// The same in attention for a few rows, which fill no tile.
    pub vector_attention_flops: f64,
    /// What a recurrence's small kernels cost in each pass, for a value of its state.
    pub state_flops: f64,
    /// The microseconds that launching a plain layer's kernels takes.
    pub launch_microseconds: f64,
}

/// A [`Design`]'s speed over that of the usual one with the same peaks: in `tiles`, which matrix
/// units compute; in `vectors`, where integer operations abound; in a `recurrence`, over and above
/// its vectors; and in `reading`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[expect(missing_docs, reason = "each is a design and one of those four")]
pub struct DesignRates {
    pub pascal_tiles: f64,
    pub turing_tiles: f64,
    pub turing_vectors: f64,
    pub xe_tiles: f64,
    pub xe_reading: f64,
    pub apple9_vectors: f64,
    pub apple9_recurrence: f64,
    pub apple10_tiles: f64,
}

/// How well an engine uses a CPU.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CpuRates {
    /// The share of the RAM's peak at which it reads, as far as a desktop's two channels go.
    pub bandwidth_share: f64,
    /// Its share of the rest of a wider bus, such as a Mac's or a server's.
    pub wide_bandwidth_share: f64,
    /// One core's billions of multiply-adds a second.
    pub core_gigaproducts: f64,
    /// How many times as many one of Apple's cores makes, with its instructions for dot products.
    pub apple_cores: f64,
    /// What each unit of [`Mass::unpacking`](lodger_model::Mass::unpacking) adds to a product.
    pub sub_block_share: f64,
    /// How many times as much an expert's weight costs to compute with, in its small matrix.
    pub expert_slowdown: f64,
    /// The microseconds of a plain layer's small operations, and of the threads' waits for each other.
    pub layer_microseconds: f64,
}

/// The share of the RAM's peak that lodger's threads reach.
pub(super) const RAM_SHARE: f64 = 0.7;
/// On its way to the GPU, a byte is read from the file's pages, written to the pinned ring, and
/// read from there.
const RAM_TRIPS_PER_COPY: f64 = 3.0;

impl Rates {
    /// lodger's engine, with the CPU's figures from its benchmarks. A GPU's time comes from
    /// [`GpuPass`](crate::GpuPass), which takes only routing and PCIe from here.
    pub const LODGER: Self = Self {
        cpu: CpuRates {
            bandwidth_share: RAM_SHARE,
            core_gigaproducts: 75.0,
            sub_block_share: 0.0,
            expert_slowdown: 1.0,
            ..Self::LLAMA_CPP.cpu
        },
        quantised_kv_slowdown: 1.0,
        ram_copy_share: RAM_SHARE / RAM_TRIPS_PER_COPY,
        decode_spread: 1.6,
        prefill_spread: 2.5,
        ..Self::LLAMA_CPP
    };

    /// Those of `gpu`'s back end, as its design changes them.
    pub(super) fn on(&self, gpu: &Gpu) -> BackendRates {
        self.through(gpu.backend, gpu)
    }

    /// The same for any `backend`.
    pub(super) fn through(&self, backend: Backend, gpu: &Gpu) -> BackendRates {
        let (usual, it) = (self.of(backend), &self.designs);
        let (reading, vectors, tiles) = match gpu.speed.design {
            Design::Usual => return *usual,
            Design::Pascal => (1.0, 1.0, it.pascal_tiles),
            Design::Turing => (1.0, it.turing_vectors, it.turing_tiles),
            Design::Xe => (it.xe_reading, 1.0, it.xe_tiles),
            Design::Apple9 => (1.0, it.apple9_vectors, 1.0),
            Design::Apple10 => (1.0, it.apple9_vectors, it.apple10_tiles),
        };
        BackendRates {
            bandwidth_share: usual.bandwidth_share * reading,
            unpacking_flops: usual.unpacking_flops / vectors,
            product_flops: usual.product_flops / tiles,
            attention_flops: usual.attention_flops / tiles,
            vector_attention_flops: usual.vector_attention_flops / vectors,
            ..*usual
        }
    }

    /// The speed of `gpu`'s design at a recurrence's kernels, over that of the usual one.
    pub(super) fn recurrence_speed(&self, gpu: &Gpu) -> f64 {
        let it = &self.designs;
        match gpu.speed.design {
            Design::Usual | Design::Pascal | Design::Xe => 1.0,
            Design::Turing => it.turing_vectors,
            Design::Apple9 | Design::Apple10 => it.apple9_vectors * it.apple9_recurrence,
        }
    }

    fn of(&self, backend: Backend) -> &BackendRates {
        match backend {
            Backend::Cuda => &self.cuda,
            Backend::Rocm => &self.rocm,
            Backend::Vulkan => &self.vulkan,
            Backend::Metal => &self.metal,
        }
    }
}
