//! The weights that only Clover's masked-block passes read: from its file, or from the two side files.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use lodger_gguf::{GgmlType, Gguf, blocks};
use lodger_model::{DIFFUSION_TENSORS, MixerWeights, Network, Recurrence, SpecError};
use safetensors::{Dtype, SafeTensors};

use crate::{Error, Result};

/// The files of the model's repository that hold what mainline GGUFs lack.
pub const SIDE_FILES: [&str; 2] =
    ["bd_gdn_conv_right_weight.safetensors", "bd_gdn_softmax_scalars.safetensors"];
/// What they call the [`DIFFUSION_TENSORS`]. The first file has the first, and the second the rest.
const SIDE_TENSORS: [&str; 4] = [
    "conv_right_weight",
    "bd_softmax_logit_scale",
    "bd_softmax_history_bias",
    "bd_softmax_history_c",
];
/// The real ones have 1.5 MB, and a model given by mistake must not be read whole.
const LONGEST_SIDE_FILE: u64 = 64 << 20;

/// For each DeltaNet layer: each channel's taps on later rows, and then each head's scale, bias
/// and slope.
#[derive(Clone, Debug, PartialEq)]
pub struct DiffusionWeights(pub(crate) Vec<(usize, Vec<f32>)>);

impl DiffusionWeights {
    /// Those in `file`, or else in the side files that `locate` finds by name.
    pub fn find(
        file: &Gguf,
        network: &Network,
        locate: impl Fn(&str) -> Option<PathBuf>,
    ) -> Result<Self> {
        if let Some(own) = Self::in_file(file, network)? {
            return Ok(own);
        }
        match SIDE_FILES.map(locate) {
            [Some(taps), Some(scalars)] => Self::in_side_files(network, [&taps, &scalars]),
            _ => Err(Error::NoDiffusionWeights(SIDE_FILES)),
        }
    }

    /// Weights of the right sizes that mean nothing, for checking and timing kernels.
    pub fn placeholder(network: &Network) -> Self {
        let count: usize = network.geometry.delta_net.diffusion_values().into_iter().sum();
        let values = |layer| {
            (layer..layer + count).map(|index| (index * 7 % 13) as f32 / 8.0 - 0.7).collect()
        };
        Self(recurrent_layers(network).map(|layer| (layer, values(layer))).collect())
    }

    fn in_file(file: &Gguf, network: &Network) -> Result<Option<Self>> {
        let name = |layer, part: usize| format!("blk.{layer}.{}", DIFFUSION_TENSORS[part]);
        if recurrent_layers(network).all(|layer| file.tensor(&name(layer, 0)).is_none()) {
            return Ok(None);
        }
        let read = |layer, part, values: &mut [f32]| {
            let name = name(layer, part);
            match file.tensor(&name).filter(|tensor| tensor.values() == values.len() as u64) {
                Some(tensor) if decodes(tensor.ty, file.data(tensor), values) => Ok(()),
                _ => Err(SpecError::PartialDiffusionTensors(name).into()),
            }
        };
        Self::gather(network, read).map(Some)
    }

    fn in_side_files(network: &Network, paths: [&Path; 2]) -> Result<Self> {
        let unusable = |which: usize, reason| Error::SideFile { path: paths[which].into(), reason };
        let load = |which: usize| {
            let mut bytes = Vec::new();
            let read = File::open(paths[which])
                .and_then(|file| file.take(LONGEST_SIDE_FILE).read_to_end(&mut bytes));
            read.map(|_| bytes).map_err(|error| unusable(which, error.to_string()))
        };
        let contents = [load(0)?, load(1)?];
        let parse = |which: usize| {
            SafeTensors::deserialize(&contents[which])
                .map_err(|error| unusable(which, error.to_string()))
        };
        let files = [parse(0)?, parse(1)?];

        Self::gather(network, |layer, part, values| {
            let (which, name) =
                (part.min(1), format!("model.layers.{layer}.linear_attn.{}", SIDE_TENSORS[part]));
            let tensor = files[which]
                .tensor(&name)
                .map_err(|_| unusable(which, format!("it lacks {name}")))?;
            let ty = match tensor.dtype() {
                Dtype::BF16 => Some(GgmlType::BF16),
                Dtype::F16 => Some(GgmlType::F16),
                Dtype::F32 => Some(GgmlType::F32),
                _ => None,
            };
            let ty = ty.filter(|ty| ty.row_bytes(values.len()) == tensor.data().len());
            let ty =
                ty.ok_or_else(|| unusable(which, format!("its {name} is for another model")))?;
            if !decodes(ty, tensor.data(), values) {
                return Err(unusable(which, format!("its {name} is damaged")));
            }
            let heads = network.geometry.delta_net;
            let per_head = if part == 0 { heads.head_width * (heads.taps - 1) } else { 1 };
            tile_value_heads(heads, per_head, values);
            Ok(())
        })
    }

    /// `read` fills one part of one layer.
    fn gather(
        network: &Network,
        read: impl Fn(usize, usize, &mut [f32]) -> Result<()>,
    ) -> Result<Self> {
        let counts = network.geometry.delta_net.diffusion_values();
        let of_layer = |layer| {
            let mut parts = counts.map(|count| vec![0.0; count]);
            (0..).zip(&mut parts).try_for_each(|(part, values)| read(layer, part, values))?;
            Ok((layer, parts.concat()))
        };
        recurrent_layers(network).map(of_layer).collect::<Result<_>>().map(Self)
    }
}

/// Fills `values` from `bytes`, and says whether all are numbers.
fn decodes(ty: GgmlType, bytes: &[u8], values: &mut [f32]) -> bool {
    blocks::dequantize(ty, bytes, values).is_ok() && values.iter().all(|value| value.is_finite())
}

/// Where each of the four parts starts in a layer's weights.
pub(crate) fn part_starts(heads: Recurrence) -> [usize; 4] {
    let mut end = 0;
    heads.diffusion_values().map(|count| {
        end += count;
        end - count
    })
}

fn recurrent_layers(network: &Network) -> impl Iterator<Item = usize> {
    let layers = &network.layers;
    (0..layers.len()).filter(|&index| matches!(layers[index].mixer, MixerWeights::DeltaNet(_)))
}

/// The checkpoint groups value heads by their key head, where a GGUF takes the key heads in turn.
/// The value heads come last in `values`.
fn tile_value_heads(heads: Recurrence, per_head: usize, values: &mut [f32]) {
    let (start, served) =
        (values.len() - heads.value_heads * per_head, heads.value_heads / heads.key_heads);
    let grouped = values[start..].to_vec();
    for head in 0..heads.value_heads {
        let source = head % heads.key_heads * served + head / heads.key_heads;
        values[start + head * per_head..][..per_head]
            .copy_from_slice(&grouped[source * per_head..][..per_head]);
    }
}
