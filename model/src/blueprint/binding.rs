//! Finds each part of the network in the tensor table, and checks its shape.

use std::collections::HashMap;

use lodger_gguf::{GgmlType, TensorInfo};

use super::{
    Attention, DeltaNet, Experts, FeedForward, Geometry, HeadNorms, Layer, Mixer, Network, Stack,
    Weight,
};
use crate::SpecError;
use crate::keys::Keys;
use crate::shape::layer_and_part;

/// The tensor table, by name.
pub(super) struct Table<'a> {
    tensors: &'a [TensorInfo],
    places: HashMap<&'a str, usize>,
}

impl<'a> Table<'a> {
    pub fn new(tensors: &'a [TensorInfo]) -> Self {
        let names = tensors.iter().map(|info| info.name.as_str());
        Self { tensors, places: names.zip(0..).collect() }
    }

    pub fn rows(&self, name: &str) -> Result<usize, SpecError> {
        Ok(rows_of(&self.tensors[self.place(name)?]))
    }

    pub fn rows_in_any_layer(&self, part: &str) -> Option<usize> {
        self.in_any_layer(part).map(|(_, info)| rows_of(info))
    }

    /// The rows of the query projection, which may share its tensor with keys and values.
    pub fn query_rows(&self, kv_width: usize) -> Option<usize> {
        let (layer, _) = self.in_any_layer("attn_output.weight")?;
        let rows = |part| self.rows(&format!("blk.{layer}.{part}.weight")).ok();
        rows("attn_q").or_else(|| rows("attn_qkv")?.checked_sub(2 * kv_width))
    }

    fn in_any_layer(&self, part: &str) -> Option<(usize, &TensorInfo)> {
        self.tensors.iter().find_map(|info| {
            layer_and_part(&info.name).filter(|it| it.1 == part).map(|(layer, _)| (layer, info))
        })
    }

    fn place(&self, name: &str) -> Result<usize, SpecError> {
        let missing = || SpecError::Inconsistent(format!("the tensor {name} is missing"));
        self.places.get(name).copied().ok_or_else(missing)
    }
}

fn rows_of(info: &TensorInfo) -> usize {
    info.dims.get(1).map_or(1, |&rows| rows as usize)
}

/// The tensors whose names share a prefix.
struct Scope<'a> {
    table: &'a Table<'a>,
    prefix: String,
}

impl Scope<'_> {
    fn has(&self, part: &str) -> bool {
        self.table.places.contains_key([&self.prefix, part].concat().as_str())
    }

    /// An optional part that one layer has, every layer of its kind must have.
    fn expects(&self, part: &str) -> bool {
        self.table.rows_in_any_layer(part).is_some()
    }

    fn tensor(&self, part: &str, dims: [usize; 3]) -> Result<Weight, SpecError> {
        let tensor = self.table.place(&[&self.prefix, part].concat())?;
        let TensorInfo { name, dims: found, ty, .. } = &self.table.tensors[tensor];
        let expected = dims.map(|size| size as u64);
        if significant(found) != significant(&expected) || dims.contains(&0) {
            return Err(SpecError::Inconsistent(format!(
                "the tensor {name} has the shape {found:?}, where the model's sizes call for {:?}",
                significant(&expected)
            )));
        }
        Ok(Weight { tensor, first_row: 0, ty: *ty, width: dims[0], rows: dims[1] })
    }

    fn matrix(&self, part: &str, width: usize, rows: usize) -> Result<Weight, SpecError> {
        self.tensor(part, [width, rows, 1])
    }

    /// A small tensor that kernels read as plain floats.
    fn floats(&self, part: &str, width: usize, rows: usize) -> Result<Weight, SpecError> {
        match self.matrix(part, width, rows)? {
            weight if weight.ty == GgmlType::F32 => Ok(weight),
            Weight { ty, .. } => Err(SpecError::Unsupported(format!(
                "the tensor {}{part} is {ty} in place of F32",
                self.prefix
            ))),
        }
    }

    fn vector(&self, part: &str, width: usize) -> Result<Weight, SpecError> {
        self.floats(part, width, 1)
    }

    fn stack(&self, part: &str, dims: [usize; 3]) -> Result<Stack, SpecError> {
        Ok(Stack { matrix: self.tensor(part, dims)?, interleaved: 1, place: 0 })
    }
}

/// Writers differ on whether they list trailing axes of length 1.
fn significant(dims: &[u64]) -> &[u64] {
    &dims[..dims.iter().rposition(|&size| size != 1).map_or(0, |last| last + 1)]
}

pub(super) fn bind(keys: &Keys, table: &Table, sizes: &Geometry) -> Result<Network, SpecError> {
    let top = Scope { table, prefix: String::new() };
    let head = |part| top.matrix(part, sizes.width, sizes.vocabulary);
    let embedding = head("token_embd.weight")?;
    let is_hybrid = sizes.delta_net.head_width > 0;
    let layers = keys.recurrent_layers()?.into_iter().enumerate().map(|(index, recurrent)| {
        layer(&Scope { table, prefix: format!("blk.{index}.") }, sizes, is_hybrid && recurrent)
    });
    Ok(Network {
        geometry: *sizes,
        tensors: table.tensors.to_vec(),
        weight_bytes: lodger_gguf::Bytes::ZERO,
        embedding,
        layers: layers.collect::<Result<_, _>>()?,
        output_norm: top.vector("output_norm.weight", sizes.width)?,
        output: if top.has("output.weight") { head("output.weight")? } else { embedding },
    })
}

fn layer(scope: &Scope, sizes: &Geometry, recurrent: bool) -> Result<Layer, SpecError> {
    let experts_norm =
        if scope.has("ffn_norm.weight") { "ffn_norm.weight" } else { "post_attention_norm.weight" };
    Ok(Layer {
        mixer_norm: scope.vector("attn_norm.weight", sizes.width)?,
        mixer: if recurrent {
            Mixer::DeltaNet(delta_net(scope, sizes)?)
        } else {
            Mixer::Attention(attention(scope, sizes)?)
        },
        experts_norm: scope.vector(experts_norm, sizes.width)?,
        experts: experts(scope, sizes)?,
    })
}

fn attention(scope: &Scope, sizes: &Geometry) -> Result<Attention, SpecError> {
    let Geometry { width, attention: heads, .. } = *sizes;
    let head_norms = || -> Result<_, SpecError> {
        Ok(HeadNorms {
            query: scope.vector("attn_q_norm.weight", heads.head_width)?,
            key: scope.vector("attn_k_norm.weight", heads.head_width)?,
        })
    };
    let (queries, keys) = (heads.query_width(), heads.kv_width());
    let part = |name, first_row, rows| match scope.has("attn_qkv.weight") {
        true => (scope.matrix("attn_qkv.weight", width, heads.projected_width()))
            .map(|fused| Weight { first_row, rows, ..fused }),
        false => scope.matrix(name, width, rows),
    };
    Ok(Attention {
        query: part("attn_q.weight", 0, queries)?,
        key: part("attn_k.weight", queries, keys)?,
        value: part("attn_v.weight", queries + keys, keys)?,
        head_norms: scope.expects("attn_q_norm.weight").then(head_norms).transpose()?,
        output: scope.matrix("attn_output.weight", heads.output_width(), width)?,
    })
}

fn delta_net(scope: &Scope, sizes: &Geometry) -> Result<DeltaNet, SpecError> {
    let Geometry { width, delta_net: heads, .. } = *sizes;
    // Ollama's files leave off the suffix.
    let step_bias = if scope.has("ssm_dt") { "ssm_dt" } else { "ssm_dt.bias" };
    Ok(DeltaNet {
        channels: scope.matrix("attn_qkv.weight", width, heads.channels())?,
        gate: scope.matrix("attn_gate.weight", width, heads.output_width())?,
        alpha: scope.matrix("ssm_alpha.weight", width, heads.value_heads)?,
        beta: scope.matrix("ssm_beta.weight", width, heads.value_heads)?,
        convolution: scope.floats("ssm_conv1d.weight", heads.taps, heads.channels())?,
        rate: scope.vector("ssm_a", heads.value_heads)?,
        step_bias: scope.vector(step_bias, heads.value_heads)?,
        norm: scope.vector("ssm_norm.weight", heads.head_width)?,
        output: scope.matrix("ssm_out.weight", heads.output_width(), width)?,
    })
}

fn experts(scope: &Scope, sizes: &Geometry) -> Result<Experts, SpecError> {
    let Geometry { width, experts, .. } = *sizes;
    let [gate, up] = if scope.has("ffn_gate_up_exps.weight") {
        let both =
            scope.tensor("ffn_gate_up_exps.weight", [width, 2 * experts.width, experts.count])?;
        let matrix = Weight { rows: experts.width, ..both };
        [0, 1].map(|place| Stack { matrix, interleaved: 2, place })
    } else {
        let dims = [width, experts.width, experts.count];
        [scope.stack("ffn_gate_exps.weight", dims)?, scope.stack("ffn_up_exps.weight", dims)?]
    };
    let down = scope.stack("ffn_down_exps.weight", [experts.width, width, experts.count])?;
    let shared = || -> Result<_, SpecError> {
        Ok(FeedForward {
            gate: scope.matrix("ffn_gate_shexp.weight", width, experts.shared_width)?,
            up: scope.matrix("ffn_up_shexp.weight", width, experts.shared_width)?,
            down: scope.matrix("ffn_down_shexp.weight", experts.shared_width, width)?,
        })
    };
    let shared_gate = || scope.matrix("ffn_gate_inp_shexp.weight", width, 1);
    Ok(Experts {
        router: scope.matrix("ffn_gate_inp.weight", width, experts.count)?,
        routed: FeedForward { gate, up, down },
        shared: (experts.shared_width > 0).then(shared).transpose()?,
        shared_gate: scope.expects("ffn_gate_inp_shexp.weight").then(shared_gate).transpose()?,
    })
}
