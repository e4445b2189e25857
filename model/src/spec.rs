//! Any model, as its header describes it.

use lodger_gguf::{Bytes, Gguf, Metadata, TensorInfo};

use crate::keys::MAX_SIZE;
use crate::read::{self, Header};
use crate::{
    Architecture, Checked, KvType, Layer, Mass, Network, Result, Scores, SpecError, Tokens,
};

/// llama.cpp reads a table that is larger than this from disk, row by row.
const LARGEST_LOADED_TABLE: Bytes = Bytes::gib(4);

/// Everything about a model that a plan depends on. A file and a preset both yield one.
#[derive(Clone, Debug)]
pub struct Spec {
    /// The model's name, for people.
    pub name: String,
    /// The value of `general.architecture`.
    pub architecture: String,
    /// What is known of that architecture.
    pub quirks: &'static Architecture,
    /// The width of the residual stream.
    pub width: usize,
    /// The rows of the embedding table.
    pub vocabulary: usize,
    /// The longest context that the model was trained for.
    pub context_limit: Tokens,
    /// The layers of the causal pass, as llama.cpp numbers them. One that runs twice is there twice.
    pub layers: Vec<Layer>,
    /// Their indices, in the order of a pass.
    pub order: Vec<usize>,
    /// The multi-token-prediction layers that follow them. Only lodger's engine loads one.
    pub draft_layers: usize,
    /// The tables that tokens are looked up in.
    pub input: Mass,
    /// The part of `input` that stays on disk.
    pub on_disk: Bytes,
    /// The width of a row of `per_layer_token_embd`; zero if there is none.
    pub table_width: usize,
    /// The width of an embedding that comes from a projector.
    pub input_width: usize,
    /// The output head, and whatever else belongs to no layer.
    pub output: Mass,
    /// What `input` and `output` share, if the embedding table is the head too.
    pub tied: Bytes,
    /// Whether mainline llama.cpp refuses the file as it is.
    pub needs_conversion: bool,
    /// Why llama.cpp refuses the file, if it does and no conversion of ours mends that.
    pub llama_cpp_refusal: Option<String>,
    /// What had to be assumed about the model.
    pub guesses: Vec<String>,
    /// The keys and tensors that could take memory in llama.cpp, and are not understood.
    pub strangers: Vec<String>,
    /// What lodger's engine runs, or why it cannot.
    pub network: Result<Network>,
}

impl Spec {
    /// Describes the model behind a header, whatever its architecture.
    pub fn read(metadata: &Metadata, tensors: &[TensorInfo]) -> Result<Self> {
        check_that_it_is_a_model(metadata)?;
        let header = Header::read(metadata, tensors)?;
        let network = Network::bind(&header, tensors);
        let Header { keys, architecture: quirks, layers, order, outside, mut guesses, .. } = header;
        let table = outside.extra_table.as_ref();
        let is_lazy = |&bytes: &Bytes| quirks.reads_tables_lazily && bytes > LARGEST_LOADED_TABLE;
        let mapping = metadata.ints(&keys.full("deepstack_mapping"))?.unwrap_or_default();
        let mapped = mapping.into_iter().max().unwrap_or(0).clamp(0, layers.len() as i64) as usize;
        let stacked = keys.optional_size("n_deepstack_layers")?.unwrap_or(mapped);
        if quirks.checked == Checked::Nothing {
            guesses.insert(0, describe_unchecked(keys.architecture, &layers));
        }
        if let Err(fault) = &network
            && fault.misleads_llama_cpp()
        {
            guesses.push(fault.to_string());
        }
        let bare = layers.iter().filter(|layer| layer.parts.is_empty()).count();
        if bare > 0 {
            guesses.push(format!(
                "{bare} of the model's {} layers have no tensors in the file, \
                 so their weights are not counted; the file may be only a part",
                layers.len()
            ));
        }
        Ok(Self {
            name: metadata.string("general.name")?.unwrap_or(keys.architecture).to_owned(),
            architecture: keys.architecture.to_owned(),
            quirks,
            width: header.width,
            vocabulary: header.vocabulary,
            context_limit: Tokens(keys.optional_size("context_length")?.unwrap_or(MAX_SIZE) as u32),
            layers,
            order,
            draft_layers: header.draft_layers,
            input: outside.input,
            on_disk: table.map(|it| it.mass.bytes).filter(is_lazy).unwrap_or_default(),
            table_width: table.map_or(0, |it| it.columns),
            input_width: header.width * (1 + stacked),
            output: outside.output,
            tied: outside.tied,
            needs_conversion: outside.has_diffusion_tensors
                || quirks.converted_key.is_some_and(|key| !keys.has(key)),
            llama_cpp_refusal: read::by_llama_cpp(&keys, quirks, tensors),
            guesses,
            strangers: read::strangers::find(&keys, tensors),
            network,
        })
    }

    /// The same for a file.
    pub fn of(file: &Gguf) -> Result<Self> {
        Self::read(file.metadata(), file.tensors())
    }

    /// The routed experts of all layers.
    pub fn total_experts(&self) -> usize {
        let own = self.layers.iter().filter(|layer| layer.repeats.is_none());
        own.filter_map(Layer::experts).map(|experts| experts.count).sum()
    }

    /// Whether any layer has routed experts.
    pub fn has_experts(&self) -> bool {
        self.total_experts() > 0
    }

    /// Whether llama.cpp holds a number for each head, row of a batch and position at once.
    pub fn holds_all_scores(&self) -> bool {
        self.layers.iter().filter_map(|it| it.mixer.attention).any(|it| it.scores != Scores::Flash)
    }

    /// Whether llama.cpp takes the file as it is, as far as is known.
    pub fn loads_in_llama_cpp(&self) -> bool {
        !self.needs_conversion && self.llama_cpp_refusal.is_none()
    }

    /// Whether llama-server aborts on this model with `kv`.
    pub fn aborts_llama_cpp_with(&self, kv: KvType) -> bool {
        kv.is_quantised() && !self.quirks.llama_cpp_quantises_kv
    }

    /// The width of a head that is not a whole number of `kv`'s blocks, if there is one.
    pub fn head_unfit_for(&self, kv: KvType) -> Option<usize> {
        let layers = self.layers.iter().filter_map(|layer| layer.mixer.attention);
        let mut widths = layers.flat_map(|layer| [layer.head_width, layer.value_width]);
        widths.find(|width| !width.is_multiple_of(kv.format().block_values()))
    }
}

fn check_that_it_is_a_model(metadata: &Metadata) -> Result<()> {
    match (metadata.string("general.architecture")?, metadata.string("general.type")?) {
        (Some("clip"), _) | (_, Some("mmproj")) => Err(SpecError::Projector),
        (_, Some(kind @ ("adapter" | "imatrix"))) => Err(SpecError::Accessory(kind.to_owned())),
        _ => Ok(()),
    }
}

fn describe_unchecked(architecture: &str, layers: &[Layer]) -> String {
    let attending = layers.iter().filter_map(|layer| layer.mixer.attention);
    let caching = attending.filter(|attention| attention.keeps_kv());
    format!(
        "the architecture {architecture:?} is planned from its common keys, and has not been \
         checked against llama.cpp; assumed: {} of {} layers keep KV ({} of them for a window), \
         {} keep a recurrent state, and scratch is that of a usual transformer, with a wide margin",
        caching.clone().count(),
        layers.len(),
        caching.filter(|attention| attention.window.is_some()).count(),
        layers.iter().filter(|layer| layer.mixer.recurrence.is_some()).count(),
    )
}
