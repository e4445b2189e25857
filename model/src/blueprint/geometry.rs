//! A model's sizes and constants, read from its metadata.

use super::binding::Table;
use crate::SpecError;
use crate::keys::{Keys, MAX_SIZE};
use crate::limits::{MOST_BLOCK_ROWS, MOST_EXPERTS, WIDEST_ATTENTION_HEAD, WIDEST_DELTA_HEAD};

/// Eight times the largest that is in use.
const LARGEST_VOCABULARY: usize = 1 << 21;
/// The one fact that no key gives: how each architecture pairs a head's values for RoPE.
const ARCHITECTURES: [(&str, RopePairs); 3] = [
    ("clover_moe", RopePairs::Halves),
    ("qwen35moe", RopePairs::Halves),
    ("granitemoe", RopePairs::Adjacent),
];

/// A model's sizes and constants.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Geometry {
    /// The width of the residual stream.
    pub width: usize,
    /// The rows of the embedding table.
    pub vocabulary: usize,
    /// The epsilon of every RMS norm.
    pub epsilon: f32,
    /// The attention layers.
    pub attention: AttentionSizes,
    /// The Gated DeltaNet layers; all zero in a model that has none.
    pub delta_net: DeltaNetSizes,
    /// The mixture of experts.
    pub experts: ExpertSizes,
    /// Constant factors, which are 1 in most models.
    pub scales: Scales,
    /// The preview pass, if the architecture has one. The file may still lack its weights.
    pub preview: Option<PreviewSizes>,
}

/// The constants of a pass that scores a block of masked positions.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PreviewSizes {
    /// The widest block.
    pub block: usize,
    /// The share of the routers' chances that a layer's coreset covers; `None` if there is none.
    pub coreset: Option<f32>,
}

impl PreviewSizes {
    /// The widths that a block may have, from the least.
    pub fn widths(self) -> impl Iterator<Item = usize> {
        (1..=self.block.min(MOST_BLOCK_ROWS)).filter(move |&width| self.block.is_multiple_of(width))
    }
}

/// The sizes of an attention layer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct AttentionSizes {
    /// Query heads.
    pub query_heads: usize,
    /// Key and value heads, each serving a run of query heads.
    pub kv_heads: usize,
    /// The width of every head.
    pub head_width: usize,
    /// Whether each query head is followed by a gate for its output.
    pub gated: bool,
    /// How many of a head's first values RoPE turns.
    pub rotated: usize,
    /// The base of RoPE's frequencies.
    pub rope_base: f32,
    /// Which values RoPE turns together.
    pub rope_pairs: RopePairs,
    /// How M-RoPE deals the pairs out to time, height, width and a spare axis; zeros without it.
    pub rope_sections: [usize; 4],
    /// The factor on a query's dot product with a key.
    pub score_scale: f32,
}

/// Which two values of a head form RoPE's i-th pair.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RopePairs {
    /// Values `2i` and `2i + 1`.
    Adjacent,
    /// Values `i` and `i + rotated / 2`, as in GPT-NeoX.
    Halves,
}

/// The sizes of a Gated DeltaNet layer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DeltaNetSizes {
    /// Query and key heads.
    pub key_heads: usize,
    /// Value heads; head `h` reads key head `h % key_heads`.
    pub value_heads: usize,
    /// The width of every head.
    pub head_width: usize,
    /// The taps of the causal convolution.
    pub taps: usize,
}

/// The sizes of a mixture of experts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ExpertSizes {
    /// Routed experts in a layer.
    pub count: usize,
    /// How many of them a token uses.
    pub used: usize,
    /// A routed expert's hidden width.
    pub width: usize,
    /// The shared expert's hidden width; zero if there is none.
    pub shared_width: usize,
}

/// Factors that some architectures apply between the usual steps.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scales {
    /// On a token's embedding.
    pub embedding: f32,
    /// On whatever is added to the residual stream.
    pub residual: f32,
    /// On the logits.
    pub logits: f32,
}

impl AttentionSizes {
    /// Whether text turns this pair. It has one position on M-RoPE's first three axes, which take
    /// the pairs in turn, and stands at 0 on the fourth, which gets those that are left.
    pub fn turns(&self, pair: usize) -> bool {
        let sector = pair.checked_rem(self.rope_sections.iter().sum());
        sector.is_none_or(|sector| sector / 3 < self.rope_sections[sector % 3])
    }

    /// The width of all query heads, and of the layer's result before its output projection.
    pub const fn output_width(&self) -> usize {
        self.query_heads * self.head_width
    }

    /// The rows of the query projection, gates included.
    pub const fn query_width(&self) -> usize {
        self.output_width() * if self.gated { 2 } else { 1 }
    }

    /// The width of all key heads, and of all value heads.
    pub const fn kv_width(&self) -> usize {
        self.kv_heads * self.head_width
    }

    /// The width of the query, key and value projections side by side.
    pub const fn projected_width(&self) -> usize {
        self.query_width() + 2 * self.kv_width()
    }
}

impl DeltaNetSizes {
    /// The width of all value heads, and of the layer's result before its output projection.
    pub const fn output_width(&self) -> usize {
        self.value_heads * self.head_width
    }

    /// The convolution's channels: queries, keys and values.
    pub const fn channels(&self) -> usize {
        2 * self.key_heads * self.head_width + self.output_width()
    }

    /// The width of the channel, gate, alpha and beta projections side by side.
    pub const fn projected_width(&self) -> usize {
        self.channels() + self.output_width() + 2 * self.value_heads
    }

    /// The floats of each of a layer's [`DIFFUSION_TENSORS`](crate::DIFFUSION_TENSORS).
    pub const fn preview_values(&self) -> [usize; 4] {
        let heads = self.value_heads;
        [self.channels() * self.taps.saturating_sub(1), heads, heads, heads]
    }

    /// The floats of the state matrices, one for each value head.
    pub const fn matrix_values(&self) -> usize {
        self.output_width() * self.head_width
    }
}

impl Geometry {
    pub(super) fn read(keys: &Keys, table: &Table) -> Result<Self, SpecError> {
        let rope_pairs = rope_pairs(keys.architecture)?;
        let width = keys.size("embedding_length")?;
        let geometry = Self {
            width,
            vocabulary: table.rows("token_embd.weight")?,
            epsilon: keys.float("attention.layer_norm_rms_epsilon")?.unwrap_or(1e-6),
            attention: attention(keys, table, width, rope_pairs)?,
            delta_net: delta_net(keys)?,
            experts: experts(keys, table)?,
            scales: Scales {
                embedding: scale(keys, "embedding_scale")?.unwrap_or(1.0),
                residual: scale(keys, "residual_scale")?.unwrap_or(1.0),
                logits: scale(keys, "logit_scale")?.map_or(1.0, f32::recip),
            },
            preview: (keys.architecture == "clover_moe").then(|| preview(keys)).transpose()?,
        };
        let limits = [
            ("values in an attention head", geometry.attention.head_width, WIDEST_ATTENTION_HEAD),
            ("values in a DeltaNet head", geometry.delta_net.head_width, WIDEST_DELTA_HEAD),
            ("experts in a layer", geometry.experts.count, MOST_EXPERTS),
            ("tokens in its vocabulary", geometry.vocabulary, LARGEST_VOCABULARY),
        ];
        match limits.into_iter().find(|(_, size, limit)| size > limit) {
            Some((what, _, limit)) => {
                Err(SpecError::Unsupported(format!("the model has more than {limit} {what}")))
            }
            None => Ok(geometry),
        }
    }
}

/// Mainline files leave these keys out.
fn preview(keys: &Keys) -> Result<PreviewSizes, SpecError> {
    let has_coreset = keys.metadata.bool(&keys.full("moe_block_coreset_enabled"))?.unwrap_or(true);
    let top_p = keys.float("moe_block_coreset_top_p")?.unwrap_or(0.9);
    Ok(PreviewSizes {
        block: keys.optional_size("block_size")?.unwrap_or(32),
        coreset: has_coreset.then_some(top_p),
    })
}

fn attention(
    keys: &Keys,
    table: &Table,
    width: usize,
    rope_pairs: RopePairs,
) -> Result<AttentionSizes, SpecError> {
    let query_heads = keys.required_common_size("attention.head_count")?;
    let kv_heads = keys.common_size("attention.head_count_kv")?.unwrap_or(query_heads);
    let head_width = keys.optional_size("attention.key_length")?.unwrap_or(width / query_heads);
    let rotated = keys.optional_size("rope.dimension_count")?.unwrap_or(head_width);
    if head_width == 0 || query_heads % kv_heads != 0 || rotated > head_width || rotated % 2 != 0 {
        return Err(SpecError::Inconsistent(format!(
            "{query_heads} query heads and {kv_heads} KV heads of width {head_width}, \
             with {rotated} values rotated, do not make an attention layer"
        )));
    }
    if keys.optional_size("attention.value_length")?.is_some_and(|values| values != head_width) {
        return Err(SpecError::Unsupported("keys and values differ in width".into()));
    }
    let query_rows = table.query_rows(kv_heads * head_width);
    Ok(AttentionSizes {
        query_heads,
        kv_heads,
        head_width,
        gated: query_rows == Some(2 * query_heads * head_width),
        rotated,
        rope_base: keys.float("rope.freq_base")?.unwrap_or(10_000.0),
        rope_pairs,
        rope_sections: rope_sections(keys)?,
        score_scale: scale(keys, "attention.scale")?.unwrap_or((head_width as f32).sqrt().recip()),
    })
}

fn delta_net(keys: &Keys) -> Result<DeltaNetSizes, SpecError> {
    let Some(head_width) = keys.optional_size("ssm.state_size")? else {
        return Ok(DeltaNetSizes::default());
    };
    Ok(DeltaNetSizes {
        key_heads: keys.size("ssm.group_count")?,
        value_heads: keys.size("ssm.time_step_rank")?,
        head_width,
        taps: keys.size("ssm.conv_kernel")?,
    })
}

fn experts(keys: &Keys, table: &Table) -> Result<ExpertSizes, SpecError> {
    let (count, used) =
        (keys.size("expert_count")?, keys.required_common_size("expert_used_count")?);
    if used > count {
        return Err(SpecError::Inconsistent(format!("a token uses {used} of {count} experts")));
    }
    let width = match keys.common_size("expert_feed_forward_length")? {
        Some(width) => width,
        None => keys.required_common_size("feed_forward_length")?,
    };
    // Some files lack the keys of a shared expert that they do hold.
    let shared_width = table.rows_in_any_layer("ffn_up_shexp.weight").unwrap_or(0);
    Ok(ExpertSizes { count, used, width, shared_width })
}

fn rope_pairs(architecture: &str) -> Result<RopePairs, SpecError> {
    let known = ARCHITECTURES.iter().find(|(name, _)| *name == architecture);
    known.map(|&(_, pairs)| pairs).ok_or_else(|| SpecError::Architecture {
        found: architecture.to_owned(),
        known: ARCHITECTURES.map(|(name, _)| name).join(", "),
    })
}

/// llama.cpp reads these factors for Granite alone, and other files that have them mean nothing by it.
fn scale(keys: &Keys, key: &str) -> Result<Option<f32>, SpecError> {
    if keys.is_granite() { keys.float(key) } else { Ok(None) }
}

fn rope_sections(keys: &Keys) -> Result<[usize; 4], SpecError> {
    let (key, mut sections) = (keys.full("rope.dimension_sections"), [0; 4]);
    if keys.architecture == "qwen35moe" {
        // Ollama leaves out the fourth.
        for (section, size) in
            sections.iter_mut().zip(keys.metadata.ints(&key)?.unwrap_or_default())
        {
            *section = size.clamp(0, MAX_SIZE as i64) as usize;
        }
    }
    Ok(sections)
}
