//! One layer of any architecture: what it weighs, and what it remembers.

use lodger_gguf::Bytes;

use crate::{KvType, Mass, Parts, Tokens};

/// One layer.
#[derive(Clone, Debug, PartialEq)]
pub struct Layer {
    /// What carries information between positions, and so what the layer remembers.
    pub mixer: Mixer,
    /// What works on each position alone.
    pub feed_forward: FeedForward,
    /// How their results join the residual stream.
    pub residual: Residual,
    /// Its weights, but for the routed experts.
    pub dense: Mass,
    /// Its tensors.
    pub parts: Parts,
}

/// A layer may have attention, a recurrence, both or neither.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mixer {
    /// It remembers each position.
    pub attention: Option<Attention>,
    /// It remembers a state of fixed size.
    pub recurrence: Option<Recurrence>,
}

/// A layer's feed-forward network.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FeedForward {
    /// One for all tokens.
    Dense {
        /// Its hidden width; zero if the layer has none.
        width: usize,
    },
    /// A mixture of experts.
    Routed(Experts),
}

/// How a result is added to the residual stream.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Residual {
    /// Its factor.
    pub scale: f32,
}

/// The sizes of an attention layer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Attention {
    /// Query heads.
    pub query_heads: usize,
    /// Key and value heads, each serving a run of query heads.
    pub kv_heads: usize,
    /// The width of a query or key head.
    pub head_width: usize,
    /// The width of a value head.
    pub value_width: usize,
    /// Whether each query head is followed by a gate for its output.
    pub is_gated: bool,
    /// Whether each query and key head is normed before RoPE.
    pub has_head_norms: bool,
    /// How far back it looks, if not to the start.
    pub window: Option<Tokens>,
    /// What it keeps for each position.
    pub cache: Cache,
}

/// What an attention layer keeps for each position.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Cache {
    /// A key and a value for each KV head.
    #[default]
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

/// The sizes of a recurrent layer: Gated DeltaNet, Mamba, RWKV or a plain convolution.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Recurrence {
    /// Query and key heads.
    pub key_heads: usize,
    /// DeltaNet's value heads; head `h` reads key head `h % key_heads`.
    pub value_heads: usize,
    /// The width of a key head: the state's values for each of the result's. Zero if it only convolves.
    pub head_width: usize,
    /// The width of its result.
    pub inner_width: usize,
    /// The taps of its causal convolution.
    pub taps: usize,
}

/// The experts of a layer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Experts {
    /// How many are routed.
    pub count: usize,
    /// How many a token uses.
    pub used: usize,
    /// The hidden width of one.
    pub width: usize,
    /// That of the expert that every token uses; zero if there is none.
    pub shared_width: usize,
    /// Whether that one's result is weighed by a gate.
    pub has_shared_gate: bool,
    /// The routed ones' weights.
    pub weights: Mass,
}

impl Layer {
    /// Its experts, if it has any.
    pub fn experts(&self) -> Option<Experts> {
        match self.feed_forward {
            FeedForward::Routed(experts) => Some(experts),
            FeedForward::Dense { .. } => None,
        }
    }

    /// The hidden width that every token passes through.
    pub fn dense_width(&self) -> usize {
        match self.feed_forward {
            FeedForward::Routed(Experts { shared_width: width, .. })
            | FeedForward::Dense { width } => width,
        }
    }

    /// The size of its routed experts.
    pub fn expert_bytes(&self) -> Bytes {
        self.experts().map_or(Bytes::ZERO, |experts| experts.weights.bytes)
    }

    /// The size of the state that it remembers whatever the context.
    pub fn recurrent_bytes(&self) -> Bytes {
        self.mixer.recurrence.map_or(Bytes::ZERO, |recurrence| recurrence.bytes())
    }
}

impl Experts {
    /// The share of them that one token uses.
    pub fn chosen_share(&self) -> f64 {
        self.used as f64 / self.count as f64
    }
}

impl Attention {
    /// Plain attention over the whole context.
    pub fn of_heads(query_heads: usize, kv_heads: usize, head_width: usize) -> Self {
        Self { query_heads, kv_heads, head_width, value_width: head_width, ..Self::default() }
    }

    /// The width of its result, before the output projection.
    pub const fn output_width(&self) -> usize {
        self.query_heads * self.value_width
    }

    /// The rows of the query projection, gates included.
    pub const fn query_width(&self) -> usize {
        self.query_heads * self.head_width * if self.is_gated { 2 } else { 1 }
    }

    /// The width of all key heads.
    pub const fn kv_width(&self) -> usize {
        self.kv_heads * self.head_width
    }

    /// The width of the query, key and value projections side by side.
    pub const fn projected_width(&self) -> usize {
        self.query_width() + self.kv_heads * (self.head_width + self.value_width)
    }

    /// The size of one position's keys, and of its values.
    pub fn entry_parts(&self, kv: KvType) -> [Bytes; 2] {
        [self.head_width, self.value_width]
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
    /// Gated DeltaNet, whose heads all have one width.
    pub const fn delta_net(
        key_heads: usize,
        value_heads: usize,
        head_width: usize,
        taps: usize,
    ) -> Self {
        Self { key_heads, value_heads, head_width, inner_width: value_heads * head_width, taps }
    }

    /// The width of its result, before the output projection.
    pub const fn output_width(&self) -> usize {
        self.inner_width
    }

    /// The convolution's channels: queries, keys and values.
    pub const fn channels(&self) -> usize {
        2 * self.key_heads * self.head_width + self.inner_width
    }

    /// The width of DeltaNet's channel, gate, alpha and beta projections side by side.
    pub const fn projected_width(&self) -> usize {
        self.channels() + self.inner_width + 2 * self.value_heads
    }

    /// The floats of each of a layer's [`DIFFUSION_TENSORS`](crate::DIFFUSION_TENSORS).
    pub const fn diffusion_values(&self) -> [usize; 4] {
        [self.history_values(), self.value_heads, self.value_heads, self.value_heads]
    }

    /// The values of the convolution's history.
    pub const fn history_values(&self) -> usize {
        self.channels().saturating_mul(self.taps.saturating_sub(1))
    }

    /// The values of the state proper.
    pub const fn state_values(&self) -> usize {
        self.inner_width * self.head_width
    }

    /// What it keeps for one sequence, in 32-bit floats.
    pub fn bytes(&self) -> Bytes {
        Bytes(self.history_values().saturating_add(self.state_values()) as u64) * 4
    }
}
