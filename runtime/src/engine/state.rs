//! Copies of an engine's state, which any engine for the same model and KV type can take back.

use std::ops::Range;

use lodger_gguf::TokenId;
use lodger_model::MixerWeights;

use super::Engine;
use crate::device::StatePart;
use crate::model::MappedModel;
use crate::{Result, Sequence};

impl Engine {
    /// Fills `bytes` with the recurrent state.
    pub(crate) fn save_recurrent(&mut self, bytes: &mut [u8]) -> Result<()> {
        let part = StatePart::Recurrent;
        shares(&self.model, part, bytes.len())
            .try_for_each(|(layer, share)| self.device.save(layer, part, &mut bytes[share]))
    }

    /// Fills `bytes` with the KV of the positions from `first` on.
    pub(crate) fn save_kv(&mut self, first: usize, bytes: &mut [u8]) -> Result<()> {
        let part = StatePart::KvFrom(first);
        shares(&self.model, part, bytes.len())
            .try_for_each(|(layer, share)| self.device.save(layer, part, &mut bytes[share]))
    }

    /// Makes `sequence` these `tokens`, with this `recurrent` state, and with these runs of KV, each
    /// from its first position. The cache must hold the rest already. Runs are cut short at the end.
    pub(crate) fn restore<'a>(
        &mut self,
        sequence: &mut Sequence,
        tokens: &[TokenId],
        recurrent: &[u8],
        kv: impl IntoIterator<Item = (usize, &'a [u8])>,
    ) -> Result<()> {
        self.grant(sequence);
        tokens.clone_into(&mut sequence.tokens);
        sequence.position = tokens.len();
        self.device.reclaim(tokens.len())?;
        for (layer, share) in shares(&self.model, StatePart::Recurrent, recurrent.len()) {
            self.device.restore(layer, StatePart::Recurrent, &recurrent[share])?;
        }
        for (first, bytes) in kv {
            let part = StatePart::KvFrom(first);
            let wanted = (tokens.len() - first) * self.model.attention.entry_bytes();
            for (layer, share) in shares(&self.model, part, bytes.len()) {
                let end = share.end.min(share.start + wanted);
                self.device.restore(layer, part, &bytes[share.start..end])?;
            }
        }
        Ok(())
    }
}

/// The layers that have such a `part`, each with its share of a copy that is `length` bytes long.
fn shares(
    model: &MappedModel,
    part: StatePart,
    length: usize,
) -> impl Iterator<Item = (usize, Range<usize>)> {
    let has_it = move |&layer: &usize| {
        matches!(model.layers()[layer].mixer, MixerWeights::DeltaNet(_))
            == (part == StatePart::Recurrent)
    };
    let layers = (0..model.layers().len()).filter(has_it);
    let share = length / layers.clone().count().max(1);
    layers.enumerate().map(move |(number, layer)| (layer, number * share..(number + 1) * share))
}
