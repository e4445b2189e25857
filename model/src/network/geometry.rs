//! The sizes that all of a model's layers share, and the constants that only running needs.

use lodger_constants::{
    MAX_ATTENTION_HEAD, MAX_DELTA_HEAD, MAX_EXPERTS, MAX_INDEX_HEADS, MAX_NGRAM_HEAD, MAX_STREAMS,
};

use super::{Ngrams, Rope};
use crate::keys::{EPSILON, Keys};
use crate::read::Header;
use crate::{Attention, Cache, Experts, Layer, MaskedBlock, Recurrence, Result, SpecError, Unit};

/// Eight times the largest that is in use.
const MAX_VOCABULARY: usize = 1 << 21;
/// For the sizes that are a handful in use: n-grams' lengths, heads and taps, and an indexer's pools.
const MAX_FEW: usize = 128;
const RATIOS: &str = "attention.compress_ratios";

/// A model's sizes and constants.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Geometry {
    /// The width of the residual stream.
    pub width: usize,
    /// The rows of the embedding table.
    pub vocabulary: usize,
    /// The attention layers.
    pub attention: Attention,
    /// The Gated DeltaNet layers; all zero in a model that has none.
    pub delta_net: Recurrence,
    /// The first layer's experts. Those of the others differ only in their types. All zero in a dense model.
    pub experts: Experts,
    /// The hidden width of a dense model's feed-forward networks; zero in any other.
    pub dense_width: usize,
    /// The gated residual streams, if there are several.
    pub streams: Option<Streams>,
    /// The n-gram table, if there is one.
    pub ngrams: Option<Ngrams>,
    /// The epsilon of every RMS norm.
    pub epsilon: f32,
    /// How positions are encoded.
    pub rope: Rope,
    /// Constant factors.
    pub scales: Scales,
    /// Masked-block passes, if the architecture has them. The file may still lack their weights.
    pub masked_block: Option<MaskedBlock>,
}

/// Residual streams that run side by side.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Streams {
    /// How many.
    pub count: usize,
    /// The width that their gates pass through.
    pub rank: usize,
}

/// The factors that some architectures apply between the usual steps.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Scales {
    /// On a token's embedding.
    pub embedding: Option<f32>,
    /// On a query's dot product with a key, in place of the usual one.
    pub score: Option<f32>,
    /// What the logits are divided by.
    pub logit_divisor: Option<f32>,
}

impl Geometry {
    /// How many residual streams there are.
    pub fn stream_count(&self) -> usize {
        self.streams.map_or(1, |streams| streams.count)
    }

    /// How many of those are stored apart from the residual: none, if there is only that.
    pub fn stored_streams(&self) -> usize {
        self.streams.map_or(0, |streams| streams.count)
    }

    /// The width of them all.
    pub fn streams_width(&self) -> usize {
        self.stream_count() * self.width
    }

    pub(super) fn of(header: &Header) -> Result<Self> {
        let Header { keys, architecture, layers, .. } = header;
        // A plan makes do without these.
        keys.required_common_size("attention.head_count")?;
        keys.common_size("attention.head_count_kv")?;
        let attention = layers.iter().find_map(|layer| layer.mixer.attention);
        let attention = attention.or(header.declared_attention).unwrap_or_default();
        let geometry = Self {
            width: header.width,
            vocabulary: header.vocabulary,
            attention,
            delta_net: delta_net(keys, layers)?,
            experts: if architecture.is_dense {
                Experts::default()
            } else {
                experts(keys, layers)?
            },
            dense_width: if architecture.is_dense { dense_width(keys)? } else { 0 },
            streams: architecture.gates_streams.then(|| streams(keys)).transpose()?,
            ngrams: if architecture.gates_streams { Ngrams::read(keys)? } else { None },
            epsilon: keys.float(EPSILON)?.unwrap_or(1e-6),
            rope: Rope::read(keys, architecture, attention.head_width)?,
            scales: Scales {
                embedding: header.scale("embedding_scale")?,
                score: header.scale("attention.scale")?,
                logit_divisor: header.scale("logit_scale")?,
            },
            masked_block: architecture.masked_block.map(|read| read(keys)).transpose()?,
        };
        header.scale("residual_scale")?;
        geometry.check(layers)?;
        geometry.check_indexer(keys, layers).map(|()| geometry)
    }

    /// Every attention layer must have the same indexer, or none.
    fn check_indexer(&self, keys: &Keys, layers: &[Layer]) -> Result<()> {
        let Some(indexer) = self.attention.indexer else { return Ok(()) };
        let ratios = keys.per_layer(RATIOS)?.unwrap_or_default();
        if ratios.iter().all(|&ratio| ratio == 0) {
            return Err(SpecError::NoPools(keys.full(RATIOS)));
        }
        let mut attending =
            layers.iter().zip(ratios).filter_map(|(it, ratio)| Some((it.mixer.attention?, ratio)));
        let is_uniform = attending
            .all(|(it, ratio)| it.indexer == Some(indexer) && indexer.unit == Unit::Pool(ratio));
        keys.refuse_if(!is_uniform, RATIOS, "does not make every attention layer equally sparse")?;
        keys.size("attention.indexer.top_k")?;
        if indexer.picks() == 0 || self.rope.rotated > indexer.head_width {
            return Err(SpecError::Inconsistent(format!(
                "an indexer cannot pick {} positions in pools of {}, with heads of {} values",
                indexer.top_k,
                indexer.pool(),
                indexer.head_width
            )));
        }
        Ok(())
    }

    fn check(&self, layers: &[Layer]) -> Result<()> {
        let Attention { query_heads, kv_heads, head_width, value_width, .. } = self.attention;
        let rotated = self.rope.rotated;
        let can_rotate = rotated <= head_width && rotated.is_multiple_of(2);
        if head_width == 0 || query_heads % kv_heads != 0 || !can_rotate {
            return Err(SpecError::Inconsistent(format!(
                "{query_heads} query heads and {kv_heads} KV heads of width {head_width}, \
                 with {rotated} values rotated, do not make an attention layer"
            )));
        }
        let unsupported = |what: &str| Err(SpecError::Unsupported(what.into()));
        if value_width != head_width {
            return unsupported("keys and values differ in width");
        }
        let mut attending = layers.iter().filter_map(|layer| layer.mixer.attention);
        if attending.any(|it| {
            it.window.is_some() || it.cache != Cache::KeysAndValues || it.lender.is_some()
        }) {
            return unsupported("a layer has a windowed, latent or shared KV cache");
        }
        if layers.iter().any(|it| it.repeats.is_some() || it.residual.streams > self.stream_count())
        {
            return unsupported("its layers loop, or have several residual streams");
        }
        let (indexer, ngrams) = (self.attention.indexer, self.ngrams);
        let of_ngrams = ngrams.map_or(0, |it| it.longest.max(it.heads_per_length).max(it.taps));
        let limits = [
            ("residual streams", self.stream_count(), MAX_STREAMS),
            ("heads in an indexer", indexer.map_or(0, |it| it.heads), MAX_INDEX_HEADS),
            (
                "values in an indexer's head",
                indexer.map_or(0, |it| it.head_width),
                MAX_ATTENTION_HEAD,
            ),
            ("positions in a pool", indexer.map_or(0, |it| it.pool()), MAX_FEW),
            ("tokens, heads or taps for an n-gram", of_ngrams, MAX_FEW),
            ("values in an n-gram's row", ngrams.map_or(0, |it| it.head_width), MAX_NGRAM_HEAD),
            ("values in an attention head", head_width, MAX_ATTENTION_HEAD),
            ("values in a DeltaNet head", self.delta_net.head_width, MAX_DELTA_HEAD),
            ("experts in a layer", self.experts.count, MAX_EXPERTS),
            ("tokens in its vocabulary", self.vocabulary, MAX_VOCABULARY),
        ];
        let exceeded = limits.into_iter().find(|(_, size, limit)| size > limit);
        exceeded.map_or(Ok(()), |(what, _, limit)| {
            unsupported(&format!("the model has more than {limit} {what}"))
        })
    }
}

fn delta_net(keys: &Keys, layers: &[Layer]) -> Result<Recurrence> {
    let Some(sizes) = layers.iter().find_map(|layer| layer.mixer.recurrence) else {
        return Ok(Recurrence::default());
    };
    keys.size("ssm.group_count")?;
    Ok(Recurrence { inner_width: keys.size("ssm.time_step_rank")? * sizes.head_width, ..sizes })
}

fn streams(keys: &Keys) -> Result<Streams> {
    let [count, rank] =
        ["count", "low_rank"].map(|it| keys.size(&format!("hyper_connection.{it}")));
    Ok(Streams { count: count?, rank: rank? })
}

fn dense_width(keys: &Keys) -> Result<usize> {
    let has_experts = keys.optional_size("expert_count")?.is_some();
    keys.refuse_if(has_experts, "expert_count", "makes it a mixture of experts")?;
    keys.required_common_size("feed_forward_length")
}

fn experts(keys: &Keys, layers: &[Layer]) -> Result<Experts> {
    let (count, used) =
        (keys.size("expert_count")?, keys.required_common_size("expert_used_count")?);
    if used > count {
        return Err(SpecError::Inconsistent(format!("a token uses {used} of {count} experts")));
    }
    keys.common_size("expert_feed_forward_length")?;
    Ok(Experts { count, used, ..layers.iter().find_map(Layer::experts).unwrap_or_default() })
}
