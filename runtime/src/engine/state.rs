//! The sequences' state: giving each its place, and copies that any engine for the same model and KV type
//! can take back.

use std::ops::Range;

use lodger_buffers::{Demand, index_keys};
use lodger_gguf::TokenId;

use super::Engine;
use super::pool::{Move, Want};
use crate::device::{Seat, StatePart};
use crate::model::MappedModel;
use crate::sequence::Claim;
use crate::{Error, Result, Sequence};

impl Engine {
    pub(super) fn seat_of(&self, sequence: &Sequence) -> Result<Seat> {
        self.pool.seat(sequence.claim).ok_or(Error::StateLost)
    }

    /// That of a `sequence` which is about to be seated.
    pub(super) fn claim(&self, sequence: &mut Sequence) -> Result<Claim> {
        if sequence.position > 0 {
            self.seat_of(sequence)?;
        }
        sequence.tokens.reserve(self.workload.context.get().saturating_sub(sequence.tokens.len()));
        Ok(*sequence.claim.get_or_insert_with(Claim::fresh))
    }

    /// Gives each sequence the room that it `wants` for a pass of these `rows`, which ends the last pass.
    pub(super) fn seat(&mut self, wants: &[Want], rows: usize) -> Result<()> {
        self.catch_up_draft_layer()?;
        self.last_pass = None;
        let before = self.pool.demand(rows);
        let moves = (self.pool.arrange(wants))
            .ok_or(Error::Misuse("the sequences of a pass must fit the context together"))?;
        if moves.is_empty() && wants.iter().all(|want| want.kept > 0) {
            return Ok(());
        }
        let Demand { rows, end, states } = self.pool.demand(rows);
        self.changing(|engine| {
            engine.device.reclaim(Demand {
                rows,
                end: end.max(before.end),
                states: states.max(before.states),
            })?;
            moves.into_iter().try_for_each(|step| engine.shift(step))
        })
    }

    fn shift(&mut self, step: Move) -> Result<()> {
        let (model, device) = (&self.model, &mut self.device);
        let mut shift =
            |from, to, bytes| if bytes > 0 { device.shift(from, to, bytes) } else { Ok(()) };
        match step {
            Move::Recurrent { from, to } => {
                let bytes = model.recurrent_floats() * size_of::<f32>();
                shift(StatePart::Recurrent(from), StatePart::Recurrent(to), bytes)
            }
            Move::Kv { from, to, positions } => attending(model).try_for_each(|layer| {
                let [[kv, index], [new_kv, new_index]] =
                    [from, to].map(|it| model.caches(it, layer));
                shift(kv, new_kv, positions * model.attention.entry_bytes())?;
                shift(
                    index,
                    new_index,
                    index_keys(model.sizes(), positions) * model.index_key_bytes(),
                )
            }),
        }
    }

    /// Fills `bytes` with the recurrent state of `sequence`.
    pub(crate) fn save_recurrent(&mut self, sequence: &Sequence, bytes: &mut [u8]) -> Result<()> {
        self.catch_up_draft_layer()?;
        let part = StatePart::Recurrent(self.seat_of(sequence)?.state);
        if bytes.is_empty() { Ok(()) } else { self.device.save(part, bytes) }
    }

    /// Fills `bytes` with the KV of these `positions` of it.
    pub(crate) fn save_kv(
        &mut self,
        sequence: &Sequence,
        positions: Range<usize>,
        bytes: &mut [u8],
    ) -> Result<()> {
        self.catch_up_draft_layer()?;
        let shares = kv_shares(&self.model, self.seat_of(sequence)?, positions, usize::MAX);
        shares.into_iter().try_for_each(|(part, share)| self.device.save(part, &mut bytes[share]))
    }

    /// Makes `sequence` these `tokens`, with this `recurrent` state. It keeps the KV of its first
    /// positions, and [`Self::restore_kv`] must supply the rest.
    pub(crate) fn restore(
        &mut self,
        sequence: &mut Sequence,
        tokens: &[TokenId],
        recurrent: &[u8],
    ) -> Result<()> {
        let (claim, filled) = (self.claim(sequence)?, tokens.len());
        let (kept, pages) = (sequence.position.min(filled), self.pages_for(filled));
        self.seat(&[Want { claim, kept, filled, pages }], 1)?;
        tokens.clone_into(&mut sequence.tokens);
        sequence.position = filled;
        self.device.reclaim(self.pool.demand(1))?;
        let part = StatePart::Recurrent(self.seat_of(sequence)?.state);
        if recurrent.is_empty() { Ok(()) } else { self.device.restore(part, recurrent) }
    }

    /// Puts a copy of these `positions` back, as far as `sequence` goes.
    pub(crate) fn restore_kv(
        &mut self,
        sequence: &Sequence,
        positions: Range<usize>,
        bytes: &[u8],
    ) -> Result<()> {
        let shares = kv_shares(&self.model, self.seat_of(sequence)?, positions, sequence.position);
        shares.into_iter().try_for_each(|(part, share)| self.device.restore(part, &bytes[share]))
    }
}

fn attending(model: &MappedModel) -> impl Iterator<Item = usize> {
    model
        .loaded_layers()
        .enumerate()
        .filter_map(|(index, layer)| layer.attention().and(Some(index)))
}

/// What a copy of `positions` has of those before `end`, and which of its bytes hold each part. It holds
/// what they complete, and so depends on no later token: a pool goes with its last position, and the
/// draft layer is one behind.
fn kv_shares(
    model: &MappedModel,
    seat: Seat,
    positions: Range<usize>,
    end: usize,
) -> Vec<(StatePart, Range<usize>)> {
    let (entry, key) = (model.attention.entry_bytes(), model.index_key_bytes());
    let (pool, mut start) = (model.sparsity.map_or(1, |sizes| sizes.pool), 0);
    let (first_key, mut shares) = (index_keys(model.sizes(), seat.start), Vec::new());
    for layer in attending(model) {
        let lag = usize::from(layer == model.layers().len());
        let [first, end] =
            [positions.start, positions.end.min(end)].map(|it| it.saturating_sub(lag));
        shares.push((
            StatePart::Kv { layer, from: seat.start + first },
            start..start + (end - first) * entry,
        ));
        start += positions.len() * entry;
        let keys = (end / pool - first / pool) * key;
        shares.push((
            StatePart::Index { layer, from: first_key + first / pool },
            start..start + keys,
        ));
        start += positions.len().div_ceil(pool) * key;
    }
    shares.retain(|(_, share)| !share.is_empty());
    shares
}
