//! The shaders' SPIR-V, which `cargo xtask spirv` generates from `shaders/`, and what a model needs of it.

use lodger_constants::WHOLE_HEAD;
use lodger_gguf::GgmlType;
use lodger_kernels::AttentionHeads;

use super::cooperative::{Shape, Shapes};
use crate::model::MappedModel;

/// Who needs a shader. The others are spared the wait for the driver to compile it.
#[derive(Clone, Copy)]
enum Need {
    Always,
    DotProducts,
    IntegerMatrices,
    HalfMatrices,
    Experts,
    DeltaNet,
    WholeHeads,
    MaskedBlocks,
    FurtherParts,
}

pub struct Shader {
    pub name: &'static str,
    pub spirv: &'static [u8],
    need: Need,
}

macro_rules! shaders {
    ($($need:ident: $($name:ident)+;)+) => {
        pub static SHADERS: &[Shader] = &[$($(Shader {
            name: stringify!($name),
            spirv: include_bytes!(concat!("spirv/", stringify!($name), ".spv")),
            need: Need::$need,
        },)+)+];
    };
}

shaders! {
    Always: rms_norm activate project_vector project_batch_dot tiles_float rotate_and_cache
        attend_over_all merge_splits penalize shortlist_spans shortlist;
    DotProducts: tiles_dot;
    IntegerMatrices: tiles_cooperative;
    HalfMatrices: attend_mma_cooperative;
    Experts: choose route norm_and_route open_experts close_experts experts_batch_dot combine;
    DeltaNet: convolve remember scan gated_norm;
    WholeHeads: delta_net;
    MaskedBlocks: blend coreset;
    FurtherParts: pool_keys score_pools pick_pools attend_over_picks advance_ring norm_streams
        mix_streams pair gate_ngrams convolve_ngrams;
}

/// A shader, with the value of each specialisation constant by its number. It may not have them all.
pub struct Specialised {
    pub shader: &'static Shader,
    pub constants: Vec<u32>,
    /// The width of subgroup that it has to be given, if it minds.
    pub subgroup: Option<u32>,
}

pub fn has_prompt_attention(heads: AttentionHeads) -> bool {
    matches!((heads.cache, heads.width), (GgmlType::F16 | GgmlType::Q8_0, 64 | 128 | 256))
}

/// Those that `model` needs, on a GPU with tensor cores of these `shapes`.
pub fn for_model(model: &MappedModel, shapes: Shapes) -> Vec<Specialised> {
    let (sizes, layers) = (model.sizes(), model.loaded_layers());
    let routed = layers.filter_map(|layer| layer.experts()).flat_map(|it| it.routed.parts());
    let weights = model.dense().chain(routed.map(|stack| stack.matrix));
    let formats = weights.fold(0, |bits, weight| bits | 1 << (weight.ty.id() % 32));
    let (heads, delta_width) = (model.attention, sizes.delta_net.head_width);
    let of_model = [formats, heads.cache.id(), heads.width as u32, delta_width as u32];
    let specialise = |shader: &'static Shader| {
        let plain = |is_needed: bool| is_needed.then_some(None);
        let shape: Option<Shape> = match shader.need {
            Need::Always => None,
            Need::DotProducts => plain(shapes.integers.is_none())?,
            Need::IntegerMatrices => Some(shapes.integers?),
            Need::HalfMatrices => Some(shapes.halves.filter(|_| has_prompt_attention(heads))?),
            Need::Experts => plain(sizes.experts.count > 0)?,
            Need::DeltaNet => plain(delta_width > 0)?,
            Need::WholeHeads => plain((1..=WHOLE_HEAD).contains(&delta_width))?,
            Need::MaskedBlocks => plain(sizes.masked_block.is_some())?,
            Need::FurtherParts => plain(model.has_further_parts())?,
        };
        let constants = of_model.into_iter().chain(shape.into_iter().flatten()).collect();
        Some(Specialised { shader, constants, subgroup: shape.map(|[.., width]| width) })
    };
    SHADERS.iter().filter_map(specialise).collect()
}
