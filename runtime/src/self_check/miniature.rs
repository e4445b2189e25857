//! A tiny model that runs on the same kernels as a large one.

use std::collections::{BTreeMap, BTreeSet};

use lodger_gguf::GgmlType;
use lodger_model::{Geometry, Mixer, Network, RUNNABLE_TYPES};
use lodger_planner::KvType;
use lodger_planner::buffers::SHORTLIST_SPAN;

use crate::synthetic::{Design, Synthetic};

/// The longest block of any type, and so the narrowest row that suits them all.
const BLOCK: usize = 256;
/// More than one thread block picks from, and a multiple of nothing.
const VOCABULARY: usize = SHORTLIST_SPAN + 45;
/// Routed experts in a layer, and how many of them a token uses.
const ROUTED: [usize; 2] = [6, 3];
/// Every token uses every expert.
const CROWDED: [usize; 2] = [2, 2];
/// The width of whatever is there only because a model needs it.
const LEAST: usize = 32;
const KV_TYPES: [KvType; 4] = [KvType::F32, KvType::F16, KvType::Bf16, KvType::Q8_0];

/// The type of each tensor of a layer, or of those outside the layers, by a name such as `attn_q`.
type Types = BTreeMap<String, GgmlType>;

/// What decides which kernels run: weight types, KV type, mixers and head widths.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Miniature {
    /// Its counts of experts are left to the models that are built from it.
    design: Design,
    layers: Vec<Types>,
    ends: Types,
    /// The type of every matrix that is not listed.
    otherwise: GgmlType,
    pub(super) kv: KvType,
}

impl Miniature {
    /// That of a model which is to run with this `kv`.
    pub fn of(blueprint: &Network, kv: KvType) -> Self {
        let Geometry { width, vocabulary, attention, delta_net, experts, .. } = blueprint.geometry;
        let network = &blueprint;
        let (recurrent, layers): (Vec<_>, _) = telling_layers(blueprint).into_iter().unzip();
        let [queries, kv_heads] =
            fewer_heads(attention.query_heads, attention.kv_heads, attention.head_width);
        let [values, keys] =
            fewer_heads(delta_net.value_heads, delta_net.key_heads, delta_net.head_width);
        let is_granite = !attention.gated && !recurrent.contains(&true);
        let design = Design {
            architecture: if is_granite { "granitemoe" } else { "clover_moe" },
            width: narrower(width),
            vocabulary: vocabulary.clamp(BLOCK, VOCABULARY),
            recurrent,
            attention: [queries, kv_heads, attention.head_width, attention.rotated],
            delta_net: [keys, values, delta_net.head_width, delta_net.taps],
            experts: [0, 0, narrower(experts.width), narrower(experts.shared_width)],
            fused_gate_up: layers_have(blueprint, "ffn_gate_up_exps.weight"),
            tied_output: true,
        };
        // The embedding table never reaches the card, so it takes the head's type and serves as both.
        let ends = Types::from([("token_embd".into(), network.output.ty)]);
        Self { design, layers, ends, otherwise: GgmlType::F32, kv }
    }

    /// One for each weight type. They take the KV types in turn, and the first with each has
    /// Clover's mixers. The rest are there for their products, and are as small as can be.
    pub fn of_every_type() -> Vec<Self> {
        let design = Design {
            architecture: "clover_moe",
            width: BLOCK,
            vocabulary: VOCABULARY,
            recurrent: vec![false, true],
            attention: [8, 1, 256, 64],
            delta_net: [1, 2, 128, 4],
            experts: [0, 0, BLOCK, BLOCK],
            fused_gate_up: false,
            tied_output: true,
        };
        let least = Design {
            vocabulary: BLOCK / 2 + 45,
            recurrent: vec![false],
            attention: [2, 1, 128, 64],
            experts: [0, 0, BLOCK, 0],
            ..design.clone()
        };
        let routers = ["ffn_gate_inp", "ffn_gate_inp_shexp"];
        let layer = Types::from(routers.map(|name| (name.into(), GgmlType::F32)));
        let of_type = |(turn, otherwise)| {
            let design = if turn < KV_TYPES.len() { design.clone() } else { least.clone() };
            let layers = vec![layer.clone(); design.recurrent.len()];
            let kv = KV_TYPES[turn % KV_TYPES.len()];
            Self { design, layers, ends: Types::new(), otherwise, kv }
        };
        RUNNABLE_TYPES.into_iter().enumerate().map(of_type).collect()
    }

    /// The type that its weights have unless a model gave them another, and its KV type.
    pub fn kinds(&self) -> (GgmlType, KvType) {
        (self.otherwise, self.kv)
    }

    /// A name that two miniatures share only if they are equal.
    pub fn fingerprint(&self) -> String {
        lodger_files::sha256::short([format!("{self:?}")])
    }

    /// The model, with a choice of experts.
    pub(super) fn routed(&self) -> Synthetic {
        self.with_experts(ROUTED)
    }

    /// The model, with busy experts.
    pub(super) fn crowded(&self) -> Synthetic {
        self.with_experts(CROWDED)
    }

    /// One layer of attention, with nothing after it that would magnify a small difference: its
    /// weights are floats, so no activation is rounded, and its router has no choice.
    pub(super) fn attention_alone(&self) -> Synthetic {
        let [count, used] = CROWDED;
        let design = Design {
            width: LEAST,
            vocabulary: LEAST,
            recurrent: vec![false],
            experts: [count, used, LEAST, 0],
            ..self.design.clone()
        };
        design.build(|_, _| GgmlType::F32)
    }

    fn with_experts(&self, [count, used]: [usize; 2]) -> Synthetic {
        let [.., width, shared_width] = self.design.experts;
        let design = Design { experts: [count, used, width, shared_width], ..self.design.clone() };
        design.build(|layer, name| {
            let types = layer.map_or(&self.ends, |layer| &self.layers[layer]);
            types.get(name).copied().unwrap_or(self.otherwise)
        })
    }
}

/// The layers that first have some tensor in some type, and whether each is recurrent.
fn telling_layers(blueprint: &Network) -> Vec<(bool, Types)> {
    let (mut seen, mut chosen) = (BTreeSet::new(), Vec::new());
    for (index, layer) in blueprint.layers.iter().enumerate() {
        let prefix = format!("blk.{index}.");
        let parts = blueprint.tensors.iter().filter_map(|tensor| {
            let part = tensor.name.strip_prefix(&prefix)?.strip_suffix(".weight")?;
            Some((part.to_owned(), tensor.ty))
        });
        let (mut types, known): (Types, _) = (parts.collect(), seen.len());
        if let (Mixer::Attention(_), Some(&fused)) = (layer.mixer, types.get("attn_qkv")) {
            types.extend(["attn_q", "attn_k", "attn_v"].map(|part| (part.to_owned(), fused)));
        }
        seen.extend(types.iter().map(|(part, ty)| (part.clone(), ty.id())));
        if seen.len() > known {
            chosen.push((matches!(layer.mixer, Mixer::DeltaNet(_)), types));
        }
    }
    chosen
}

fn layers_have(blueprint: &Network, part: &str) -> bool {
    blueprint.tensors.iter().any(|tensor| tensor.name.ends_with(part))
}

/// One block and the same ragged end, so that any type that suits `width` suits the result.
fn narrower(width: usize) -> usize {
    width.min(BLOCK + width % BLOCK)
}

/// The fewest `heads` and `groups`, in the same ratio, whose output is a whole number of blocks.
fn fewer_heads(heads: usize, groups: usize, width: usize) -> [usize; 2] {
    let suits = |&kept: &usize| {
        (kept * heads).is_multiple_of(groups)
            && (kept * heads / groups * width).is_multiple_of(BLOCK)
    };
    (1..groups).find(suits).map_or([heads, groups], |kept| [kept * heads / groups, kept])
}
