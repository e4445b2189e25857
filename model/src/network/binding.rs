//! The name and the shape of each part of a network. Files are checked against them, and dummy
//! models are made from them.

use lodger_gguf::{GgmlType, TensorInfo};

use super::{
    AttentionWeights, DeltaNetWeights, ExpertWeights, Geometry, HeadNorms, LayerWeights,
    MixerWeights, Stack, SwiGlu, Weight,
};
use crate::{Residual, Result, SpecError};

pub(crate) const FUSED_EXPERTS: &str = "ffn_gate_up_exps.weight";
pub(crate) const OUTPUT: &str = "output.weight";

/// Where a network's tensors come from.
pub(crate) trait Tensors {
    /// Whether there is one of this name, which not all files have.
    fn has(&self, name: &str) -> bool;

    /// The one that should have these `dims`, with its place in the table. A matrix may be quantised.
    fn take(&mut self, name: &str, dims: &[u64], is_matrix: bool) -> Option<(usize, &TensorInfo)>;
}

/// The weights that belong to no layer.
pub(crate) struct Ends {
    pub embedding: Weight,
    pub output_norm: Weight,
    pub output: Weight,
}

pub(crate) struct Binder<'a> {
    tensors: &'a mut dyn Tensors,
    sizes: Geometry,
    /// That of the current layer's names.
    prefix: String,
}

impl<'a> Binder<'a> {
    pub fn new(tensors: &'a mut dyn Tensors, sizes: Geometry) -> Self {
        Self { tensors, sizes, prefix: String::new() }
    }

    pub fn ends(&mut self) -> Result<Ends> {
        let Geometry { width, vocabulary, .. } = self.sizes;
        self.prefix.clear();
        let embedding = self.matrix("token_embd.weight", width, vocabulary)?;
        let output_norm = self.floats("output_norm.weight", width, 1)?;
        let output = self.has(OUTPUT).then(|| self.matrix(OUTPUT, width, vocabulary));
        Ok(Ends { embedding, output_norm, output: output.transpose()?.unwrap_or(embedding) })
    }

    pub fn layer(
        &mut self,
        index: usize,
        is_recurrent: bool,
        residual: Residual,
    ) -> Result<LayerWeights> {
        self.prefix = format!("blk.{index}.");
        let experts_norm = self.either("ffn_norm.weight", "post_attention_norm.weight");
        Ok(LayerWeights {
            mixer_norm: self.floats("attn_norm.weight", self.sizes.width, 1)?,
            mixer: match is_recurrent {
                true => MixerWeights::DeltaNet(self.delta_net()?),
                false => MixerWeights::Attention(self.attention()?),
            },
            experts_norm: self.floats(experts_norm, self.sizes.width, 1)?,
            experts: self.experts()?,
            residual,
        })
    }

    fn attention(&mut self) -> Result<AttentionWeights> {
        let Geometry { width, attention: heads, .. } = self.sizes;
        let (queries, keys) = (heads.query_width(), heads.kv_width());
        let mut part = |name, first_row, rows| match self.has("attn_qkv.weight") {
            true => (self.matrix("attn_qkv.weight", width, heads.projected_width()))
                .map(|fused| Weight { first_row, rows, ..fused }),
            false => self.matrix(name, width, rows),
        };
        Ok(AttentionWeights {
            query: part("attn_q.weight", 0, queries)?,
            key: part("attn_k.weight", queries, keys)?,
            value: part("attn_v.weight", queries + keys, keys)?,
            head_norms: match heads.has_head_norms {
                true => Some(HeadNorms {
                    query: self.floats("attn_q_norm.weight", heads.head_width, 1)?,
                    key: self.floats("attn_k_norm.weight", heads.head_width, 1)?,
                }),
                false => None,
            },
            output: self.matrix("attn_output.weight", heads.output_width(), width)?,
        })
    }

    fn delta_net(&mut self) -> Result<DeltaNetWeights> {
        let Geometry { width, delta_net: heads, .. } = self.sizes;
        // Ollama's files leave off the suffix.
        let step_bias = self.either("ssm_dt", "ssm_dt.bias");
        Ok(DeltaNetWeights {
            channels: self.matrix("attn_qkv.weight", width, heads.channels())?,
            gate: self.matrix("attn_gate.weight", width, heads.output_width())?,
            alpha: self.matrix("ssm_alpha.weight", width, heads.value_heads)?,
            beta: self.matrix("ssm_beta.weight", width, heads.value_heads)?,
            convolution: self.floats("ssm_conv1d.weight", heads.taps, heads.channels())?,
            rate: self.floats("ssm_a", heads.value_heads, 1)?,
            step_bias: self.floats(step_bias, heads.value_heads, 1)?,
            norm: self.floats("ssm_norm.weight", heads.head_width, 1)?,
            output: self.matrix("ssm_out.weight", heads.output_width(), width)?,
        })
    }

    fn experts(&mut self) -> Result<ExpertWeights> {
        let Geometry { width, experts, .. } = self.sizes;
        let (count, hidden, shared) = (experts.count, experts.width, experts.shared_width);
        let router = self.matrix("ffn_gate_inp.weight", width, count)?;
        let [gate, up] = if self.has(FUSED_EXPERTS) {
            let both = self.tensor(FUSED_EXPERTS, [width, 2 * hidden, count], true)?;
            let matrix = Weight { rows: hidden, ..both };
            [0, 1].map(|place| Stack { matrix, interleaved: 2, place })
        } else {
            let dims = [width, hidden, count];
            [self.stack("ffn_gate_exps.weight", dims)?, self.stack("ffn_up_exps.weight", dims)?]
        };
        let down = self.stack("ffn_down_exps.weight", [hidden, width, count])?;
        let shared_gate = || self.matrix("ffn_gate_inp_shexp.weight", width, 1);
        Ok(ExpertWeights {
            router,
            routed: SwiGlu { gate, up, down },
            shared_gate: experts.has_shared_gate.then(shared_gate).transpose()?,
            shared: match shared {
                0 => None,
                _ => Some(SwiGlu {
                    gate: self.matrix("ffn_gate_shexp.weight", width, shared)?,
                    up: self.matrix("ffn_up_shexp.weight", width, shared)?,
                    down: self.matrix("ffn_down_shexp.weight", shared, width)?,
                }),
            },
        })
    }

    fn has(&self, part: &str) -> bool {
        self.tensors.has(&[&self.prefix, part].concat())
    }

    fn either(&self, part: &'static str, otherwise: &'static str) -> &'static str {
        if self.has(part) { part } else { otherwise }
    }

    fn tensor(&mut self, part: &str, dims: [usize; 3], is_matrix: bool) -> Result<Weight> {
        let (name, expected) = ([&self.prefix, part].concat(), dims.map(|size| size as u64));
        let expected = significant(&expected);
        let missing = || SpecError::Inconsistent(format!("the tensor {name} is missing"));
        let (tensor, TensorInfo { dims: found, ty, .. }) =
            self.tensors.take(&name, expected, is_matrix).ok_or_else(missing)?;
        if significant(found) != expected || dims.contains(&0) {
            return Err(SpecError::Inconsistent(format!(
                "the tensor {name} has the shape {found:?}, where the model's sizes call for {expected:?}"
            )));
        }
        if !is_matrix && *ty != GgmlType::F32 {
            return Err(SpecError::Unsupported(format!(
                "the tensor {name} is {ty} in place of F32"
            )));
        }
        Ok(Weight { tensor, first_row: 0, ty: *ty, width: dims[0], rows: dims[1] })
    }

    fn matrix(&mut self, part: &str, width: usize, rows: usize) -> Result<Weight> {
        self.tensor(part, [width, rows, 1], true)
    }

    /// A small tensor that kernels read as plain floats.
    fn floats(&mut self, part: &str, width: usize, rows: usize) -> Result<Weight> {
        self.tensor(part, [width, rows, 1], false)
    }

    fn stack(&mut self, part: &str, dims: [usize; 3]) -> Result<Stack> {
        Ok(Stack { matrix: self.tensor(part, dims, true)?, interleaved: 1, place: 0 })
    }
}

/// Writers differ on whether they list trailing axes of length 1.
fn significant(dims: &[u64]) -> &[u64] {
    &dims[..dims.iter().rposition(|&size| size != 1).map_or(dims.len().min(1), |last| last + 1)]
}
