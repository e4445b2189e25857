//! Which tensor plays which part in the forward pass.

use std::ops::Range;

use lodger_gguf::{Bytes, GgmlType, TensorInfo};

use super::Geometry;

/// A matrix of `rows` rows of `width` values. A vector is one row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Weight {
    /// Its place in the tensor table.
    pub tensor: usize,
    /// The rows of that tensor that come before it: a fused tensor holds several matrices.
    pub first_row: usize,
    /// Its block format.
    pub ty: GgmlType,
    /// The values in a row: the width of the input.
    pub width: usize,
    /// The rows: the width of the output.
    pub rows: usize,
}

impl Weight {
    /// Its size in the file.
    pub fn bytes(&self) -> Bytes {
        Bytes(self.ty.row_bytes(self.width) as u64) * self.rows as u64
    }

    /// The bytes of the tensor that hold it.
    pub fn span(&self) -> Range<usize> {
        let row_bytes = self.ty.row_bytes(self.width);
        self.first_row * row_bytes..(self.first_row + self.rows) * row_bytes
    }
}

/// One matrix for each routed expert, all in one tensor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stack {
    /// The sizes of one expert's matrix.
    pub matrix: Weight,
    pub(super) interleaved: usize,
    pub(super) place: usize,
}

impl Stack {
    /// The bytes of the tensor that hold `expert`'s matrix.
    pub fn span(&self, expert: usize) -> Range<usize> {
        let length = self.matrix.bytes().0 as usize;
        let start = (expert * self.interleaved + self.place) * length;
        start..start + length
    }
}

/// The three matrices of `down · (silu(gate · x) ⊙ up · x)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FeedForward<T> {
    /// Passes through SiLU.
    pub gate: T,
    /// Multiplies the gate.
    pub up: T,
    /// Returns to the residual's width.
    pub down: T,
}

impl<T> FeedForward<T> {
    /// Gate, up and down, in that order.
    pub fn parts(self) -> [T; 3] {
        [self.gate, self.up, self.down]
    }
}

/// A model that lodger can run.
#[derive(Clone, Debug)]
pub struct Network {
    /// Its sizes and constants.
    pub geometry: Geometry,
    /// One row for each token. It stays in RAM.
    pub embedding: Weight,
    /// The layers of the causal pass.
    pub layers: Vec<Layer>,
    /// The norm before the output head.
    pub output_norm: Weight,
    /// The output head, which may be the embedding table again.
    pub output: Weight,
    /// The whole tensor table, which [`Weight::tensor`] indexes.
    pub tensors: Vec<TensorInfo>,
    /// The size of the tensors that the causal pass reads.
    pub weight_bytes: Bytes,
}

/// A mixer and a mixture of experts, each behind a norm.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layer {
    /// The norm before the mixer.
    pub mixer_norm: Weight,
    /// What carries information between positions.
    pub mixer: Mixer,
    /// The norm before the experts.
    pub experts_norm: Weight,
    /// The router and its experts.
    pub experts: Experts,
}

/// The two ways in which a layer reads the past.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mixer {
    /// Through a KV cache that grows with the context.
    Attention(Attention),
    /// Through a state of fixed size.
    DeltaNet(DeltaNet),
}

/// The weights of an attention layer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Attention {
    /// Queries, each head followed by its gate if the model has gates.
    pub query: Weight,
    /// Keys.
    pub key: Weight,
    /// Values.
    pub value: Weight,
    /// Norms on each head before RoPE, if the model has them.
    pub head_norms: Option<HeadNorms>,
    /// Back to the residual's width.
    pub output: Weight,
}

/// RMS norms that all heads share.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HeadNorms {
    /// On each query head.
    pub query: Weight,
    /// On each key head.
    pub key: Weight,
}

/// The weights of a Gated DeltaNet layer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DeltaNet {
    /// All queries, then all keys, then all values.
    pub channels: Weight,
    /// The gate on the output.
    pub gate: Weight,
    /// Each head's step size, before its bias and softplus.
    pub alpha: Weight,
    /// Each head's write strength, before the logistic function.
    pub beta: Weight,
    /// A row of taps for each channel; the last tap is the current token.
    pub convolution: Weight,
    /// Each head's decay rate, or its logarithm, by the file's dialect.
    pub rate: Weight,
    /// The bias on `alpha`.
    pub step_bias: Weight,
    /// The norm on each head's output.
    pub norm: Weight,
    /// Back to the residual's width.
    pub output: Weight,
}

/// A mixture of experts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Experts {
    /// One row for each routed expert.
    pub router: Weight,
    /// The routed experts.
    pub routed: FeedForward<Stack>,
    /// The expert that every token uses, if there is one.
    pub shared: Option<FeedForward<Weight>>,
    /// One row that weighs the shared expert; without it the weight is 1.
    pub shared_gate: Option<Weight>,
}

impl Network {
    /// Every weight but the routed experts and the embedding table: what a card always holds.
    pub fn dense(&self) -> Vec<Weight> {
        let mut all = Vec::new();
        for layer in &self.layers {
            all.push(layer.mixer_norm);
            match layer.mixer {
                Mixer::Attention(w) => {
                    all.extend([w.query, w.key, w.value, w.output]);
                    all.extend(w.head_norms.iter().flat_map(|norms| [norms.query, norms.key]));
                }
                Mixer::DeltaNet(w) => {
                    all.extend([w.channels, w.gate, w.alpha, w.beta, w.output]);
                    all.extend([w.convolution, w.rate, w.step_bias, w.norm]);
                }
            }
            all.extend([layer.experts_norm, layer.experts.router]);
            all.extend(layer.experts.shared_gate);
            all.extend(layer.experts.shared.into_iter().flat_map(FeedForward::parts));
        }
        all.extend([self.output_norm, self.output]);
        all
    }
}
