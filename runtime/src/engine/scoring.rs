//! Logits and picks, from the rows of the last pass.

use std::ops::Range;

use lodger_gguf::TokenId;

use super::Engine;
use crate::{Error, Sampler, Stage, Timing, TokenMask, model};

impl Engine {
    /// The logits of up to [`Self::LOGIT_ROWS`] rows of the last pass. Each scores the token after its
    /// own, or in a preview its own.
    pub fn logits(&mut self, rows: Range<usize>) -> Result<&mut [f32], Error> {
        self.score(rows.clone(), Self::LOGIT_ROWS)?;
        self.unused = 0..0;
        model::finite(self.device.logits(0..rows.len())?)
    }

    /// The logits of the last row of the last pass.
    pub fn last_logits(&mut self) -> Result<&mut [f32], Error> {
        self.row_logits(self.last_row())
    }

    /// The token that `sampler` picks from the `allowed` ones, to follow the last pass.
    pub fn pick(
        &mut self,
        sampler: &mut Sampler,
        allowed: Option<&TokenMask>,
    ) -> Result<TokenId, Error> {
        self.choose(self.last_row(), sampler, allowed).and_then(|token| sampler.count(token))
    }

    /// The logits of one `row`. Rows that are asked for in order share their reading of the head.
    pub(crate) fn row_logits(&mut self, row: usize) -> Result<&mut [f32], Error> {
        let place = self.take_row(row)?;
        model::finite(self.device.logits(place..place + 1)?)
    }

    /// The token that `sampler` would pick from one `row`, which it does not yet count.
    pub(crate) fn choose(
        &mut self,
        row: usize,
        sampler: &mut Sampler,
        allowed: Option<&TokenMask>,
    ) -> Result<TokenId, Error> {
        let place = self.take_row(row)?;
        match self.device.shortlist(place, sampler, allowed)? {
            Some(shortlist) => sampler.choose_from(shortlist),
            None => sampler.choose(model::finite(self.device.logits(place..place + 1)?)?, allowed),
        }
    }

    pub(crate) fn last_row(&self) -> usize {
        self.last_pass.map_or(0, |pass| pass.rows - 1)
    }

    /// Where the device has `row`'s logits. Whoever takes them may change them.
    fn take_row(&mut self, row: usize) -> Result<usize, Error> {
        if !self.unused.contains(&row) || self.last_pass.is_none() {
            // A card reads the head in the same time for all rows. A CPU may be spared the later ones.
            let most = if self.on_card { self.workload.logit_rows() } else { Self::LOGIT_ROWS };
            let end = (row + most).min(self.last_row() + 1);
            self.score(row..end, most)?;
            (self.unused, self.first_logit_row) = (row..end, row);
        }
        self.unused.start = row + 1;
        Ok(row - self.first_logit_row)
    }

    fn score(&mut self, rows: Range<usize>, most: usize) -> Result<(), Error> {
        let few = (1..=most).contains(&rows.len());
        let pass = self
            .last_pass
            .filter(|pass| few && pass.first_scored <= rows.start && rows.end <= pass.rows);
        let pass =
            pass.ok_or(Error::Misuse("logits come a few rows at a time, from the last pass"))?;
        if let Some(read) = &mut self.read {
            read.push(Timing::reading(Stage::Head, self.model.blueprint.output.bytes()));
        }
        model::score(
            &self.model,
            &mut *self.device,
            rows.start - pass.retired..rows.end - pass.retired,
        )
    }
}
