//! A projector, which turns images or sound into embeddings.

use lodger_gguf::{Metadata, TensorInfo};
use lodger_model::SpecError;
use lodger_model::keys::Keys;

use crate::Bytes;

/// Projectors that take images of any size prepare for this many patches: 46 by 46 tokens of four.
const PATCHES_AT_ANY_SIZE: usize = 8464;
/// These scale every image to `image_size`, and so prepare for just that.
const FIXED_SIZE: [&str; 8] =
    ["gemma3", "idefics3", "internvl", "llama4", "mlp", "ldp", "ldpv2", "resampler"];
/// Sound is read in pieces of this many positions.
const SOUND_POSITIONS: usize = 1500;
/// The vectors of the encoder's width that are alive for each position, beside its hidden layer.
const LIVE_VECTORS: usize = 4;
/// The bytes for each pair of patches in an encoder that masks windows: a float and a half float.
const MASK_BYTES: u64 = 6;
/// Sizes for a file that states none: those of Qwen's vision encoders.
const USUAL_WIDTHS: (usize, usize) = (1280, 5120);

/// What a projector takes of its device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Projector {
    /// Its tensors.
    pub weights: Bytes,
    /// Its compute buffers, estimated.
    pub scratch: Bytes,
}

impl Projector {
    /// Sizes the projector behind a header.
    pub fn read(metadata: &Metadata, tensors: &[TensorInfo]) -> Result<Self, SpecError> {
        let keys = Keys::new(metadata)?;
        if keys.architecture != "clip" {
            return Err(SpecError::NoProjector);
        }
        let hears = keys.has("audio.embedding_length");
        let sees = keys.has("vision.embedding_length") || !hears;
        let mut scratch = Bytes::ZERO;
        if sees {
            let patches = patches(&keys)?;
            scratch += encoder_bytes(&keys, "vision", patches)?;
            if keys.has("vision.n_wa_pattern") {
                scratch += Bytes(MASK_BYTES) * patches as u64 * patches as u64;
            }
        }
        if hears {
            scratch += encoder_bytes(&keys, "audio", SOUND_POSITIONS)?;
        }
        Ok(Self { weights: tensors.iter().map(TensorInfo::bytes).sum(), scratch })
    }

    /// Both together.
    pub fn bytes(&self) -> Bytes {
        self.weights + self.scratch
    }
}

fn patches(keys: &Keys) -> Result<usize, SpecError> {
    let kind = |key| keys.metadata.string(&keys.full(key));
    let kind = kind("vision.projector_type")?.or(kind("projector_type")?);
    let sizes =
        keys.optional_size("vision.image_size")?.zip(keys.optional_size("vision.patch_size")?);
    let fixed = sizes.filter(|_| kind.is_some_and(|kind| FIXED_SIZE.contains(&kind)));
    Ok(fixed.map_or(PATCHES_AT_ANY_SIZE, |(image, patch)| image.div_ceil(patch).pow(2)))
}

fn encoder_bytes(keys: &Keys, sense: &str, positions: usize) -> Result<Bytes, SpecError> {
    let size = |key| keys.optional_size(&format!("{sense}.{key}"));
    let width = size("embedding_length")?.unwrap_or(USUAL_WIDTHS.0);
    let hidden = size("feed_forward_length")?.unwrap_or(USUAL_WIDTHS.1).max(4 * width);
    Ok(Bytes(4) * (LIVE_VECTORS * width + hidden) as u64 * positions as u64)
}
