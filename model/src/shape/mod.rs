//! Any model, as its header describes it: sizes from the keys, and weights from the tensor table.

mod attention;
pub mod block;
mod error;
mod family;
mod parts;
mod recurrence;
mod refusal;

use lodger_gguf::{Bytes, Metadata, TensorInfo};

pub use block::{Attention, Block, Cache, Experts, Recurrence};
pub use error::SpecError;
pub use family::DIFFUSION_TENSORS;
pub use parts::Parts;
pub(crate) use parts::is_bundled;
pub use parts::{Mass, layer_and_part};

use crate::keys::{Keys, MAX_SIZE};
use crate::{KvType, Network, Tokens};

/// Everything about a model that a plan depends on. A file and a preset both yield one.
#[derive(Clone, Debug)]
pub struct Spec {
    /// The model's name, for people.
    pub name: String,
    /// The value of `general.architecture`.
    pub architecture: String,
    /// The width of the residual stream.
    pub width: usize,
    /// The rows of the embedding table.
    pub vocabulary: usize,
    /// The longest context that the model was trained for.
    pub context_limit: Tokens,
    /// The layers of the causal pass.
    pub blocks: Vec<Block>,
    /// The multi-token-prediction layers that follow them. They are not loaded.
    pub draft_layers: usize,
    /// The tables that tokens are looked up in.
    pub input: Mass,
    /// The output head, and whatever else belongs to no layer.
    pub output: Mass,
    /// What `input` and `output` share, if the embedding table is the head too.
    pub tied: Bytes,
    /// Whether plans for this architecture have been compared with llama.cpp's own figures.
    pub is_checked: bool,
    /// Whether mainline llama.cpp refuses the file as it is.
    pub needs_conversion: bool,
    /// Why llama.cpp refuses the file, if it does and no conversion of ours mends that.
    pub llama_cpp_refusal: Option<String>,
    /// What had to be assumed about the model.
    pub guesses: Vec<String>,
    /// What lodger's engine runs, or why it cannot.
    pub network: Result<Network, SpecError>,
}

impl Spec {
    /// Describes the model behind a header, whatever its architecture.
    pub fn read(metadata: &Metadata, tensors: &[TensorInfo]) -> Result<Self, SpecError> {
        check_that_it_is_a_model(metadata)?;
        let keys = Keys::new(metadata)?;
        let (architecture, width) = (keys.architecture, keys.size("embedding_length")?);
        let table = parts::Sorted::new(tensors, keys.layer_count()?);
        let is_checked = family::is_checked(architecture);

        let mut guesses = Vec::new();
        let blocks = blocks(&keys, width, table.layers, &mut guesses)?;
        if !is_checked {
            guesses.insert(0, describe_unchecked(architecture, &blocks));
        }
        let bare = blocks.iter().filter(|block| block.parts.is_empty()).count();
        if bare > 0 {
            guesses.push(format!(
                "{bare} of the model's {} layers have no tensors in the file, \
                 so their weights are not counted; the file may be only a part",
                blocks.len()
            ));
        }
        let vocabulary = match (table.vocabulary, metadata.strings("tokenizer.ggml.tokens")?) {
            (Some(rows), _) => rows,
            (None, Some(tokens)) => tokens.len(),
            (None, None) => keys.optional_size("vocab_size")?.unwrap_or(0),
        };
        Ok(Self {
            name: metadata.string("general.name")?.unwrap_or(architecture).to_owned(),
            architecture: architecture.to_owned(),
            width,
            vocabulary,
            context_limit: Tokens(keys.optional_size("context_length")?.unwrap_or(MAX_SIZE) as u32),
            blocks,
            draft_layers: keys.draft_layers()?,
            input: table.input,
            output: table.output,
            tied: table.tied,
            is_checked,
            needs_conversion: table.has_diffusion_tensors || family::lacks_required_key(&keys),
            llama_cpp_refusal: refusal::by_llama_cpp(&keys, tensors),
            guesses,
            network: Network::read(metadata, tensors),
        })
    }

    /// The routed experts of all layers.
    pub fn total_experts(&self) -> usize {
        self.blocks.iter().filter_map(|block| block.experts).map(|experts| experts.count).sum()
    }

    /// Whether any layer has routed experts.
    pub fn has_experts(&self) -> bool {
        self.blocks.iter().any(|block| block.experts.is_some())
    }

    /// Whether llama.cpp takes the file as it is, as far as is known.
    pub fn loads_in_llama_cpp(&self) -> bool {
        !self.needs_conversion && self.llama_cpp_refusal.is_none()
    }

    /// Whether llama-server aborts on this model with `kv`: the graph gets too many nodes.
    pub fn aborts_llama_cpp_with(&self, kv: KvType) -> bool {
        kv.is_quantised() && self.architecture == "granitemoe"
    }

    /// The width of a head that is not a whole number of `kv`'s blocks, if there is one.
    pub fn head_unfit_for(&self, kv: KvType) -> Option<usize> {
        let layers = self.blocks.iter().filter_map(|block| block.attention);
        let mut widths = layers.flat_map(|layer| [layer.key_width, layer.value_width]);
        widths.find(|width| !width.is_multiple_of(kv.format().block_values()))
    }
}

fn check_that_it_is_a_model(metadata: &Metadata) -> Result<(), SpecError> {
    match (metadata.string("general.architecture")?, metadata.string("general.type")?) {
        (Some("clip"), _) | (_, Some("mmproj")) => Err(SpecError::Projector),
        (_, Some(kind @ ("adapter" | "imatrix"))) => Err(SpecError::Accessory(kind.to_owned())),
        _ => Ok(()),
    }
}

fn blocks(
    keys: &Keys,
    width: usize,
    parts: Vec<Parts>,
    guesses: &mut Vec<String>,
) -> Result<Vec<Block>, SpecError> {
    let mut attention = attention::read(keys, width, guesses)?;
    let recurrence = recurrence::read(keys, width, &parts, &mut attention)?;
    let per_layer = |key| keys.per_layer(key).map(|sizes| sizes.unwrap_or(vec![0; parts.len()]));
    let (hidden, used) = (per_layer("feed_forward_length")?, per_layer("expert_used_count")?);
    let expert_hidden = per_layer("expert_feed_forward_length")?;
    let count = keys.optional_size("expert_count")?.unwrap_or(0);
    let leading_dense = keys.optional_size("leading_dense_block_count")?.unwrap_or(0);

    let block = |(index, parts): (usize, Parts)| {
        let weights = parts.mass(true);
        let is_sparse =
            weights.values > 0 || (parts.is_empty() && count > 0 && index >= leading_dense);
        let declared_dense = if parts.is_empty() && !is_sparse { hidden[index] } else { 0 };
        Block {
            attention: attention[index],
            recurrence: recurrence[index],
            dense_width: (parts.rows("ffn_up").or(parts.rows("ffn_up_shexp")))
                .unwrap_or(declared_dense),
            experts: is_sparse.then(|| Experts {
                count: count.max(1),
                used: used[index].clamp(1, count.max(1)),
                width: (parts.rows("ffn_up_exps"))
                    .or(parts.rows("ffn_gate_up_exps").map(|both| both / 2))
                    .unwrap_or(expert_hidden[index]),
                weights,
            }),
            dense: parts.mass(false),
            parts,
        }
    };
    Ok(parts.into_iter().enumerate().map(block).collect())
}

fn describe_unchecked(architecture: &str, blocks: &[Block]) -> String {
    let count = |has: fn(&Block) -> bool| blocks.iter().filter(|block| has(block)).count();
    format!(
        "the architecture {architecture:?} is planned from its common keys, and has not been \
         checked against llama.cpp; assumed: {} of {} layers keep KV ({} of them for a window), \
         {} keep a recurrent state, and scratch is that of a usual transformer, plus a quarter",
        count(|block| block.attention.is_some_and(|layer| layer.cache != Cache::Borrowed)),
        blocks.len(),
        count(|block| {
            block.attention.is_some_and(|a| a.cache != Cache::Borrowed && a.window.is_some())
        }),
        count(|block| block.recurrence.is_some()),
    )
}
