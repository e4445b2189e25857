//! A model whose every tensor has been given a part.

use std::collections::HashMap;

use lodger_gguf::{Bytes, GgmlType, TensorInfo};

use super::binding::{Binder, Ends, Tensors};
use super::{
    DraftWeights, ExpertWeights, Geometry, Head, LayerWeights, NgramHash, NgramTable, Weight,
    unsupported,
};
use crate::parts::is_bundled;
use crate::read::Header;
use crate::{Architecture, DIFFUSION_TENSORS, Result, SpecError, architectures, layer_and_part};

/// The weight formats that lodger has kernels for.
pub const RUNNABLE_TYPES: [GgmlType; 21] = {
    use GgmlType::*;
    [
        F32, F16, BF16, Q8_0, Q4_0, Q4_1, Q5_0, Q5_1, Q2_K, Q3_K, Q4_K, Q5_K, Q6_K, MXFP4, IQ4_NL,
        IQ4_XS, IQ3_XXS, IQ3_S, IQ2_XXS, IQ2_XS, IQ2_S,
    ]
};

/// A model that lodger can run.
#[derive(Clone, Debug)]
pub struct Network {
    /// Its quirks.
    pub architecture: &'static Architecture,
    /// Its sizes and constants.
    pub geometry: Geometry,
    /// One row for each token. It stays in RAM.
    pub embedding: Weight,
    /// The layers of the causal pass.
    pub layers: Vec<LayerWeights>,
    /// What scores the next token.
    pub head: Head,
    /// The first draft layer, or why there is none to use.
    pub draft: Result<DraftWeights>,
    /// What each RoPE frequency is divided by, as in Llama 3.
    pub rope_divisors: Option<Weight>,
    /// It stays on disk.
    pub ngram_table: Option<NgramTable>,
    /// The whole tensor table, which [`Weight::tensor`] indexes.
    pub tensors: Vec<TensorInfo>,
    /// The size of the tensors that the causal pass reads, but for the n-gram table.
    pub weight_bytes: Bytes,
    /// The room that its [dense](Self::dense) weights take in VRAM.
    pub dense_vram_bytes: Bytes,
    /// For each layer that has any, what one routed expert takes in the file.
    pub expert_bytes: Vec<Bytes>,
    /// And in a slot: its gate, up and down matrices, one after another.
    pub slot_bytes: Vec<Bytes>,
}

impl Network {
    /// Checks every tensor against the sizes of the layers.
    pub(crate) fn bind(header: &Header, tensors: &[TensorInfo]) -> Result<Self> {
        let Header { keys, architecture, .. } = header;
        if !architecture.runs {
            let known = Vec::from_iter(architectures::runnable()).join(", ");
            return Err(SpecError::Architecture { found: keys.architecture.to_owned(), known });
        }
        let geometry = Geometry::of(header)?;
        unsupported::check(keys).and_then(|()| (architecture.check_keys)(keys))?;

        let mut table = Table::new(tensors);
        let mut binder = Binder::new(&mut table, geometry);
        let ends = binder.ends()?;
        let ngram_table = (geometry.ngrams)
            .map(|sizes| binder.ngram_table(sizes, NgramHash::read(keys, sizes)?))
            .transpose()?;
        let layers = header.layers.iter().enumerate().map(|(index, layer)| {
            binder.layer(index, layer.mixer.recurrence.is_some(), layer.residual)
        });
        let layers: Vec<LayerWeights> = layers.collect::<Result<_, _>>()?;

        let drafting = layers.len()..layers.len() + header.draft_layers;
        let is_read = |part: &str| !DIFFUSION_TENSORS.contains(&part);
        let weight_bytes =
            table.weigh(ngram_table.as_ref(), |name| match layer_and_part(name) {
                Some((layer, part)) => !drafting.contains(&layer) && is_read(part),
                None => !is_bundled(name),
            })?;
        let draft = (|| {
            let index = drafting.clone().next().ok_or(SpecError::NoDraftLayer)?;
            let draft =
                Binder::new(&mut table, geometry).draft(index, layers[0].residual, &ends)?;
            table.weigh(None, |name| {
                layer_and_part(name).is_some_and(|(it, part)| it == index && is_read(part))
            })?;
            Ok(draft)
        })();
        // A search adds these up hundreds of times.
        let experts = || layers.iter().filter_map(LayerWeights::experts);
        let Ends { embedding, head, rope_divisors } = ends;
        let mut network = Self {
            architecture,
            geometry,
            embedding,
            expert_bytes: experts().map(ExpertWeights::expert_bytes).collect(),
            slot_bytes: experts().map(ExpertWeights::slot_bytes).collect(),
            layers,
            head,
            draft,
            rope_divisors,
            ngram_table,
            tensors: tensors.to_vec(),
            weight_bytes,
            dense_vram_bytes: Bytes::ZERO,
        };
        network.dense_vram_bytes = network.dense().iter().map(Weight::vram_bytes).sum();
        Ok(network)
    }

    /// The routed experts of all layers of the causal pass.
    pub fn total_experts(&self) -> usize {
        self.layers.len() * self.geometry.experts.count
    }

    /// The room that a lent slot takes: enough for an expert of any layer.
    pub fn lent_slot_bytes(&self) -> Bytes {
        self.slot_bytes.iter().copied().max().unwrap_or(Bytes(Weight::VRAM_ALIGNMENT))
    }

    /// Every weight of the causal pass but the routed experts and the tables: what is always in VRAM.
    pub fn dense(&self) -> Vec<Weight> {
        let layers = self.layers.iter().flat_map(LayerWeights::dense);
        layers.chain(self.head.norm.all()).chain([self.head.output]).collect()
    }

    /// What the `draft` layer adds to those.
    pub fn dense_of_draft(&self, draft: &DraftWeights) -> Vec<Weight> {
        let mut all = vec![draft.embedding_norm, draft.state_norm, draft.join];
        all.extend(draft.layer.dense());
        all.extend(draft.head.norm.all().filter(|_| draft.head.norm != self.head.norm));
        all.extend(Some(draft.head.output).filter(|&output| output != self.head.output));
        all
    }
}

/// A file's tensor table, by name.
struct Table<'a> {
    tensors: &'a [TensorInfo],
    places: HashMap<&'a str, usize>,
    in_use: Vec<bool>,
}

impl<'a> Table<'a> {
    fn new(tensors: &'a [TensorInfo]) -> Self {
        let places = tensors.iter().map(|info| info.name.as_str()).zip(0..).collect();
        Self { tensors, places, in_use: vec![false; tensors.len()] }
    }

    /// The size of the tensors that `belong` to a pass, which must read them all. The `table` is left out.
    fn weigh(&self, table: Option<&NgramTable>, belong: impl Fn(&str) -> bool) -> Result<Bytes> {
        let mut bytes = Bytes::ZERO;
        for (place, tensor) in self.tensors.iter().enumerate().filter(|(_, it)| belong(&it.name)) {
            let TensorInfo { name, ty, .. } = tensor;
            let is_table = table.is_some_and(|table| table.weight.tensor == place);
            // A bias or a scale that went unread would give fluent, wrong text.
            if !self.in_use[place] {
                return Err(SpecError::Unsupported(format!("the model has a tensor {name}")));
            } else if !(RUNNABLE_TYPES.contains(ty) || is_table && *ty == GgmlType::F8_E4M3) {
                return Err(SpecError::NoKernel { name: name.clone(), ty: *ty });
            } else if !is_table {
                bytes += tensor.bytes();
            }
        }
        Ok(bytes)
    }
}

impl Tensors for Table<'_> {
    fn dims(&self, name: &str) -> Option<&[u64]> {
        self.places.get(name).map(|&place| &*self.tensors[place].dims)
    }

    fn take(&mut self, name: &str, _: &[u64], _: bool) -> Option<(usize, &TensorInfo)> {
        let place = *self.places.get(name)?;
        self.in_use[place] = true;
        Some((place, &self.tensors[place]))
    }
}
