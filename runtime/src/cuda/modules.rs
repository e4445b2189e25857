//! The kernels' PTX, which `cargo xtask ptx` generates from `kernels/`, and what a GPU needs of it.

use lodger_gguf::GgmlType;
use lodger_kernels::AttentionHeads;

use crate::gpu::Abilities;

/// What a GPU multiplies quantised weights with, when there are several rows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Products {
    /// Ordinary cores.
    Dp4a,
    /// The first tensor cores that take integers, with `m8n8k16`.
    Turing,
    /// Those from sm_80 on, with `m16n8k32` for long prompts.
    Sm80,
}

static COMMON: [&str; 8] = [
    include_str!("ptx/attention.ptx"),
    include_str!("ptx/delta_net.ptx"),
    include_str!("ptx/sample.ptx"),
    include_str!("ptx/masked_block.ptx"),
    include_str!("ptx/residual.ptx"),
    include_str!("ptx/routing.ptx"),
    include_str!("ptx/tiles.ptx"),
    include_str!("ptx/vectors.ptx"),
];
/// For Qwen4's parts and draft layers. Other models are spared the wait for the driver to compile them.
static FURTHER: [&str; 2] = [include_str!("ptx/sparse.ptx"), include_str!("ptx/streams.ptx")];
static DP4A: [&str; 1] = [include_str!("ptx/batches.ptx")];
/// All but the last are for Turing, and all but the first for later GPUs.
static TENSOR: [&str; 4] = [
    include_str!("ptx/tiles_sm75.ptx"),
    include_str!("ptx/attention_mma.ptx"),
    include_str!("ptx/batches_mma.ptx"),
    include_str!("ptx/tiles_sm80.ptx"),
];

impl Products {
    pub fn abilities(self, multiprocessors: usize, maps_host_memory: bool) -> Abilities {
        let tensor = |tiles| Abilities {
            multiprocessors,
            maps_host_memory,
            batches: ["project_batch_mma", "experts_batch_open_mma", "experts_batch_close_mma"],
            tiles,
            prompt_attention,
        };
        match self {
            Self::Dp4a => Abilities {
                batches: [
                    "project_batch_dp4a",
                    "experts_batch_open_dp4a",
                    "experts_batch_close_dp4a",
                ],
                prompt_attention: |_| None,
                ..tensor("tiles_dp4a")
            },
            Self::Turing => tensor("tiles_sm75"),
            Self::Sm80 => tensor("tiles_sm80"),
        }
    }

    pub fn modules(self, with_further: bool) -> impl Iterator<Item = &'static str> {
        let own = match self {
            Self::Dp4a => &DP4A[..],
            Self::Turing => &TENSOR[..3],
            Self::Sm80 => &TENSOR[1..],
        };
        COMMON
            .into_iter()
            .chain(own.iter().copied())
            .chain(FURTHER.into_iter().filter(move |_| with_further))
    }
}

fn prompt_attention(heads: AttentionHeads) -> Option<&'static str> {
    match (heads.cache, heads.width) {
        (GgmlType::F16 | GgmlType::Q8_0, 64) => Some("attend_mma_64"),
        (GgmlType::F16 | GgmlType::Q8_0, 128) => Some("attend_mma_128"),
        (GgmlType::F16 | GgmlType::Q8_0, 256) => Some("attend_mma_256"),
        _ => None,
    }
}

pub(super) fn all() -> impl Iterator<Item = &'static str> {
    COMMON.into_iter().chain(FURTHER).chain(DP4A).chain(TENSOR)
}

/// The name and the parameter list of each kernel in a module.
pub(super) fn entries(ptx: &str) -> impl Iterator<Item = (&str, &str)> {
    ptx.split(".entry ").skip(1).filter_map(|entry| entry.split_once(')')?.0.split_once('('))
}
