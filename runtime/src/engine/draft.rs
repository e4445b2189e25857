//! The passes of a draft layer, for multi-token prediction.

use lodger_gguf::TokenId;

use super::last_pass::LastPass;
use super::pool::Want;
use super::{Engine, check_tokens};
use crate::device::{Batch, Input, Pass};
use crate::{Commit, Error, Result, Sequence, forward};

impl Engine {
    /// Whether [`Self::draft_pass`] can be used.
    pub fn has_draft_layer(&self) -> bool {
        self.model.draft().is_some()
    }

    /// Scores the token after `ahead`, which follow `sequence` and do not join it. Only the last of them
    /// is run, so the pass before must have been this one for the others, if there are any.
    pub fn draft_pass(&mut self, sequence: &Sequence, ahead: &[TokenId]) -> Result<()> {
        const MISUSE: Error = Error::Misuse(
            "a draft follows a sequence, and grows by a token a pass as far as planned",
        );
        let model = self.model.clone();
        let draft = model.draft().ok_or(Error::NoDraftLayer)?;
        let is_due = sequence.position > 0 && ahead.len() < self.workload.tentative.get();
        ahead.last().filter(|_| is_due).ok_or(MISUSE)?;
        check_tokens(sequence.position, ahead, &model.network, &self.workload)?;
        let claim = self.seat_of(sequence).and(sequence.claim.ok_or(Error::StateLost))?;
        let position = sequence.position + ahead.len() - 2;
        let follows = |pass: &LastPass| {
            let is_next =
                |&(whose, batch): &(_, Batch)| whose == Some(claim) && batch.end() == position;
            pass.is_draft && pass.open.iter().any(is_next)
        };
        let previous = match ahead {
            [_] => None,
            _ => Some(
                self.last_pass
                    .take_if(|pass| follows(pass))
                    .map(|_| (0..1).into())
                    .ok_or(MISUSE)?,
            ),
        };
        let pages = self.pages_for(sequence.position);
        self.seat(
            &[Want { claim, kept: position.max(sequence.position), filled: position + 1, pages }],
            1,
        )?;
        let batch = Batch::alone(
            Pass::Causal(Commit::Later),
            self.seat_of(sequence)?,
            position..position + 1,
        );
        let (input, demand) = (Input { batch, text: ahead }, self.pool.demand(1));
        self.changing(|it| {
            forward::draft(&model.network, draft, &mut *it.device, previous, input, demand)
        })?;
        let (open, scored) =
            ([(Some(claim), batch)].into_iter().collect(), [batch.rows()].into_iter().collect());
        self.last_pass = Some(LastPass { open, scored, is_draft: true, ..LastPass::default() });
        Ok(())
    }

    /// Must come before whatever reuses the scratch buffers, or reads or moves the state.
    pub(super) fn catch_up_draft_layer(&mut self) -> Result<()> {
        self.changing(|Self { model, device, backlog, last_pass, .. }| {
            let Some(draft) = model.draft() else { return Ok(()) };
            backlog.batches.drain(..).try_for_each(|batch| {
                *last_pass = None;
                let text = &backlog.tokens[..batch.rows().end];
                forward::absorb(&model.network, draft, &mut **device, Input { batch, text })
            })
        })
    }
}
