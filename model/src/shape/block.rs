//! One layer of any architecture: what it weighs, and what it remembers.

use lodger_gguf::Bytes;

use super::{Mass, Parts};
use crate::{KvType, Tokens};

/// One layer. It may have attention, a recurrence, both or neither.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Block {
    /// Its attention.
    pub attention: Option<Attention>,
    /// Its state of fixed size.
    pub recurrence: Option<Recurrence>,
    /// The hidden width of its feed-forward network or shared expert; zero if it has none.
    pub dense_width: usize,
    /// Its routed experts.
    pub experts: Option<Experts>,
    /// Its weights, but for the routed experts.
    pub dense: Mass,
    /// Its tensors.
    pub parts: Parts,
}

/// The sizes of an attention layer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Attention {
    /// Query heads.
    pub query_heads: usize,
    /// Key and value heads.
    pub kv_heads: usize,
    /// The width of a key head.
    pub key_width: usize,
    /// The width of a value head.
    pub value_width: usize,
    /// How far back it looks, if not to the start.
    pub window: Option<Tokens>,
    /// What it keeps for each position.
    pub cache: Cache,
}

/// What an attention layer keeps for each position.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cache {
    /// A key and a value for each KV head.
    KeysAndValues,
    /// One latent that serves as both, as in MLA.
    Latent {
        /// The width of a query head before it is mapped to the latent's.
        query_width: usize,
        /// The width of a head's result once it is mapped back.
        output_width: usize,
    },
    /// Nothing: it reads an earlier layer's cache.
    Borrowed,
}

/// The sizes of a recurrent layer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Recurrence {
    /// The channels of its convolution.
    pub channels: usize,
    /// The positions that the convolution looks back.
    pub history: usize,
    /// The width of its result.
    pub inner_width: usize,
    /// The state's values for each of the result's; zero in a layer that only convolves.
    pub state_width: usize,
}

/// The routed experts of a layer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Experts {
    /// How many there are.
    pub count: usize,
    /// How many a token uses.
    pub used: usize,
    /// The hidden width of one.
    pub width: usize,
    /// Their weights.
    pub weights: Mass,
}

impl Block {
    /// The size of its routed experts.
    pub fn expert_bytes(&self) -> Bytes {
        self.experts.map_or(Bytes::ZERO, |experts| experts.weights.bytes)
    }
}

impl Experts {
    /// The share of them that one token uses.
    pub fn chosen_share(&self) -> f64 {
        self.used as f64 / self.count as f64
    }
}

impl Attention {
    /// The size of one position's keys, and of its values.
    pub fn entry_parts(&self, kv: KvType) -> [Bytes; 2] {
        [self.key_width, self.value_width]
            .map(|width| Bytes(kv.format().row_bytes(self.kv_heads * width) as u64))
    }

    /// What it reads for one position, wherever that is kept.
    pub fn read_bytes(&self, kv: KvType) -> Bytes {
        let [keys, values] = self.entry_parts(kv);
        if matches!(self.cache, Cache::Latent { .. }) { keys } else { keys + values }
    }

    /// What it keeps for one position.
    pub fn entry_bytes(&self, kv: KvType) -> Bytes {
        if self.cache == Cache::Borrowed { Bytes::ZERO } else { self.read_bytes(kv) }
    }
}

impl Recurrence {
    /// The values of the convolution's history.
    pub const fn history_values(&self) -> usize {
        self.channels.saturating_mul(self.history)
    }

    /// The values of the state proper.
    pub const fn state_values(&self) -> usize {
        self.inner_width * self.state_width
    }

    /// What it keeps for one conversation, in 32-bit floats.
    pub fn bytes(&self) -> Bytes {
        Bytes(self.history_values().saturating_add(self.state_values()) as u64) * 4
    }
}
