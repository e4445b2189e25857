//! Logits and samples, from the rows of the last pass.

use std::ops::Range;

use lodger_gguf::TokenId;
use lodger_planner::buffers;

use super::Engine;
use crate::{Error, Result, Sampler, Stage, Timing, TokenMask, forward};

const NO_SUCH_ROWS: Error = Error::Misuse("logits come a few rows at a time, from the last pass");

impl Engine {
    /// The most rows that [`Self::logits`] gives at once.
    pub const LOGIT_ROWS: usize = buffers::LOGIT_ROWS;

    /// The logits of up to [`Self::LOGIT_ROWS`] rows of the last pass. Each scores the token after its
    /// own, or in a masked block its own.
    pub fn logits(&mut self, rows: Range<usize>) -> Result<&mut [f32]> {
        self.lm_head(rows.clone(), Self::LOGIT_ROWS)?;
        finite(self.device.logits(0..rows.len())?)
    }

    /// The logits of the last row of the last pass.
    pub fn last_logits(&mut self) -> Result<&mut [f32]> {
        self.row_logits(self.last_row())
    }

    /// The token that `sampler` draws from the `allowed` ones, to follow the last pass.
    pub fn sample(
        &mut self,
        sampler: &mut Sampler,
        allowed: Option<&TokenMask>,
    ) -> Result<TokenId> {
        self.sample_row(self.last_row(), sampler, allowed).and_then(|token| sampler.count(token))
    }

    /// The same from any `row`, but `sampler` does not yet count it.
    pub fn sample_row(
        &mut self,
        row: usize,
        sampler: &mut Sampler,
        allowed: Option<&TokenMask>,
    ) -> Result<TokenId> {
        let place = self.take_row(row)?;
        match self.device.shortlist(place, sampler, allowed)? {
            Some(shortlist) => sampler.choose_from(shortlist),
            None => sampler.choose(finite(self.device.logits(place..place + 1)?)?, allowed),
        }
    }

    /// The logits of one `row`. Rows that are asked for in order share their reading of the head.
    pub(crate) fn row_logits(&mut self, row: usize) -> Result<&mut [f32]> {
        let place = self.take_row(row)?;
        finite(self.device.logits(place..place + 1)?)
    }

    pub(crate) fn last_row(&self) -> usize {
        self.last_pass.as_ref().and_then(|pass| pass.scored.last()).map_or(0, |run| run.end - 1)
    }

    /// Where the device has `row`'s logits. Whoever takes them may change them.
    fn take_row(&mut self, row: usize) -> Result<usize> {
        let pass = self.last_pass.as_mut().ok_or(NO_SUCH_ROWS)?;
        if pass.unused.contains(&row) {
            pass.unused.start = row + 1;
            return Ok(row - pass.first_logit_row);
        }
        // A GPU reads the head in the same time for all rows. A CPU may be spared the later ones.
        let most = if self.on_gpu { self.workload.logit_rows() } else { Self::LOGIT_ROWS };
        let run = pass.scored.iter().find(|run| run.contains(&row)).ok_or(NO_SUCH_ROWS)?;
        let end = row.saturating_add(most).min(run.end);
        *self.lm_head(row..end, most)? = row + 1..end;
        Ok(0)
    }

    /// Has the device compute the logits of up to `most` rows, and lends out the note of those unused.
    fn lm_head(&mut self, rows: Range<usize>, most: usize) -> Result<&mut Range<usize>> {
        let is_few = (1..=most).contains(&rows.len());
        let has_them = |run: &Range<usize>| run.start <= rows.start && rows.end <= run.end;
        let pass = (self.last_pass.as_mut())
            .filter(|pass| is_few && pass.scored.iter().any(has_them))
            .ok_or(NO_SUCH_ROWS)?;
        let draft = self.model.draft().filter(|_| pass.is_draft);
        let head = draft.map_or(self.model.network.head, |draft| draft.head);
        if let Some(traffic) = &mut self.traffic {
            traffic.push(Timing::reading(Stage::Head, head.output.bytes()));
        }
        (pass.unused, pass.first_logit_row) = (0..0, rows.start);
        let residual = (rows.start - pass.retired..rows.end - pass.retired).into();
        forward::lm_head(head, &mut *self.device, residual)?;
        Ok(&mut pass.unused)
    }
}

fn finite(logits: &mut [f32]) -> Result<&mut [f32]> {
    let finite = logits.iter().fold(true, |finite, logit| finite & logit.is_finite());
    if finite { Ok(logits) } else { Err(Error::NotANumber) }
}
