//! Rewrites a Clover file in the dialect that mainline llama.cpp loads.

use std::io::Write;

use lodger_gguf::{Bytes, Error, GgmlType, Gguf, Metadata, TensorInfo, Writer};

use crate::architectures::clover_moe::{DIFFUSION_KEYS, Dialect, SHARED_COUNT};
use crate::keys::Keys;
use crate::{DIFFUSION_TENSORS, Result, SpecError, layer_and_part};

/// How much of the original is in memory at once.
const PIECE_BYTES: usize = 8 << 20;

/// The mainline copy of a file, not yet written.
pub struct MainlineCopy<'a> {
    original: &'a Gguf,
    /// The copy's keys, which may be changed.
    pub metadata: Metadata,
    /// The tensors that it keeps.
    pub tensors: Vec<TensorInfo>,
    /// Whether the original holds the logarithms of its decay rates.
    pub rewrites_rates: bool,
}

impl<'a> MainlineCopy<'a> {
    /// What `original` becomes, or `None` if it is not a Clover.
    pub fn of(original: &'a Gguf) -> Result<Option<Self>> {
        let Some(dialect) = Dialect::of(original)? else { return Ok(None) };
        let (keys, mut metadata) = (Keys::new(original.metadata())?, original.metadata().clone());
        for key in DIFFUSION_KEYS {
            metadata.remove(&keys.full(key));
        }
        if !keys.has(SHARED_COUNT) {
            let has_shared = original.tensors().iter().any(|it| it.name.contains("ffn_up_shexp"));
            metadata.insert(keys.full(SHARED_COUNT), u32::from(has_shared));
        }
        let is_kept = |tensor: &&TensorInfo| {
            !layer_and_part(&tensor.name).is_some_and(|(_, part)| DIFFUSION_TENSORS.contains(&part))
        };
        let tensors: Vec<_> = original.tensors().iter().filter(is_kept).cloned().collect();
        if let Some(odd) = tensors.iter().find(|it| is_rate(it) && it.ty != GgmlType::F32) {
            return Err(SpecError::Inconsistent(format!("the tensor {} is {}", odd.name, odd.ty)));
        }
        Ok(Some(Self { original, metadata, tensors, rewrites_rates: dialect == Dialect::Preview }))
    }

    /// Writes it piece by piece, and tells `watcher` the size of each.
    pub fn write(&self, out: impl Write, mut watcher: impl FnMut(Bytes)) -> Result<(), Error> {
        let mut writer = Writer::new(out, &self.metadata, &self.tensors)?;
        for tensor in &self.tensors {
            for piece in self.original.data(tensor).chunks(PIECE_BYTES) {
                if self.rewrites_rates && is_rate(tensor) {
                    let logarithms = piece.as_chunks().0.iter().map(|&it| f32::from_le_bytes(it));
                    let rates = logarithms.flat_map(|logarithm| (-logarithm.exp()).to_le_bytes());
                    writer.write(&Vec::from_iter(rates))?;
                } else {
                    writer.write(piece)?;
                }
                self.original.release(piece);
                watcher(Bytes(piece.len() as u64));
            }
        }
        writer.finish().map(drop)
    }
}

fn is_rate(tensor: &TensorInfo) -> bool {
    tensor.name.ends_with(".ssm_a")
}
