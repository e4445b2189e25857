//! A pass, which several sequences may share, and committing its rows afterwards.

use std::ops::Range;

use arrayvec::ArrayVec;
use lodger_buffers::MOST_SEQUENCES;
use lodger_gguf::TokenId;
use lodger_model::Tokens;

use super::last_pass::LastPass;
use super::pool::Want;
use super::{Engine, check_tokens};
use crate::device::{Batch, Input, Pass};
use crate::forward::{self, Scored};
use crate::{Commit, Error, ExpertUse, Result, Sequence, timing};

/// One sequence's part of a pass.
pub struct Part<'a> {
    /// The sequence.
    pub sequence: &'a mut Sequence,
    /// The tokens that follow it.
    pub tokens: &'a [TokenId],
    /// What they are run for.
    pub purpose: Purpose,
}

/// What a [`Part`] is run for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Each row scores the token after it.
    Score(Commit),
    /// The rows commit now, and only the last scores.
    Prefill,
    /// They are a masked block, which has a pass to itself.
    Fill {
        /// Whether the past fades within the block.
        history_decay: bool,
    },
}

impl Purpose {
    fn pass(self) -> Pass {
        match self {
            Self::Score(commit) => Pass::Causal(commit),
            Self::Prefill => Pass::Causal(Commit::Now),
            Self::Fill { history_decay } => Pass::Masked { history_decay },
        }
    }
}

impl Engine {
    /// Runs up to a batch of `tokens`, after those of `sequence`.
    pub fn pass(
        &mut self,
        sequence: &mut Sequence,
        tokens: &[TokenId],
        commit: Commit,
    ) -> Result<ExpertUse> {
        self.shared_pass(&mut [Part { sequence, tokens, purpose: Purpose::Score(commit) }])
    }

    /// A pass that commits now, and has logits for its last row alone. That saves the CPU most of a layer.
    pub fn prefill(&mut self, sequence: &mut Sequence, tokens: &[TokenId]) -> Result<ExpertUse> {
        self.shared_pass(&mut [Part { sequence, tokens, purpose: Purpose::Prefill }])
    }

    /// Scores each row of `block`, given all the others and `sequence`, which it leaves as it is.
    pub fn masked_pass(
        &mut self,
        sequence: &mut Sequence,
        block: &[TokenId],
        history_decay: bool,
    ) -> Result<ExpertUse> {
        self.shared_pass(&mut [Part {
            sequence,
            tokens: block,
            purpose: Purpose::Fill { history_decay },
        }])
    }

    /// Runs the `parts` together, so that weights are read once for all. Each gets the bits that it would
    /// alone. Their rows are numbered in order, and those that commit later must come first.
    pub fn shared_pass(&mut self, parts: &mut [Part]) -> Result<ExpertUse> {
        self.check(parts)?;
        let rows = parts.iter().map(|part| part.tokens.len()).sum();
        let wants = parts.iter_mut().map(|Part { sequence, tokens, purpose }| {
            let (kept, filled) = (sequence.position, sequence.position + tokens.len());
            let pages = self.pages_for(if purpose.pass().commits() { filled } else { kept });
            Ok(Want { claim: self.claim(sequence)?, kept, filled, pages })
        });
        let wants: ArrayVec<_, MOST_SEQUENCES> = wants.collect::<Result<_>>()?;
        self.seat(&wants, rows)?;
        self.changing(|engine| engine.run(parts, rows))
    }

    fn check(&self, parts: &[Part]) -> Result<()> {
        let rows = |parts: &[Part]| parts.iter().map(|part| part.tokens.len()).sum::<usize>();
        let tentative = &parts[..parts.partition_point(|it| !it.purpose.pass().commits())];
        for Part { tokens, .. } in parts.iter().filter(|it| it.purpose.pass().is_masked()) {
            self.mask_token()?;
            if !self.can_mask(tokens.len()) || parts.len() > 1 {
                return Err(Error::Misuse(
                    "a masked block runs alone, and its width divides the model's, and is planned for",
                ));
            }
        }
        let is_planned = (1..=self.workload.parallel).contains(&parts.len())
            && parts.iter().all(|part| !part.tokens.is_empty())
            && parts.is_sorted_by_key(|part| part.purpose.pass().commits())
            && rows(tentative) <= self.workload.tentative.get()
            && rows(parts) <= self.workload.widest_pass().get();
        if !is_planned {
            return Err(Error::Misuse(
                "a pass takes at least one token, and no more than were planned for",
            ));
        }
        parts.iter().try_for_each(|Part { sequence, tokens, .. }| {
            check_tokens(sequence.position, tokens, self.network(), &self.workload)
        })
    }

    fn run(&mut self, parts: &mut [Part], rows: usize) -> Result<ExpertUse> {
        let (mut batches, mut last) =
            (ArrayVec::<Batch, MOST_SEQUENCES>::new(), LastPass::default());
        for (number, Part { sequence, tokens, purpose }) in parts.iter_mut().enumerate() {
            let (seat, position) = (self.seat_of(sequence)?, sequence.position);
            let first = batches.last().map_or(0, |batch| batch.rows().end);
            let batch =
                Batch { pass: purpose.pass(), seat, position, count: tokens.len(), number, first };
            if position == 0 {
                self.device.reset(seat.state)?;
            }
            sequence.tokens.truncate(position);
            sequence.tokens.extend_from_slice(tokens);
            self.model.request_ngrams(&sequence.tokens, position);
            let Range { start, end } = batch.rows();
            let start = if *purpose == Purpose::Prefill { end - 1 } else { start };
            match last.scored.last_mut() {
                Some(run) if run.end == start => run.end = end,
                _ => last.scored.push(start..end),
            }
            last.open.extend(
                (batch.pass == Pass::Causal(Commit::Later)).then_some((sequence.claim, batch)),
            );
            batches.push(batch);
        }
        let inputs = parts
            .iter()
            .zip(&batches)
            .map(|(part, &batch)| Input { batch, text: &part.sequence.tokens });
        let scored = if parts[0].purpose == Purpose::Prefill { Scored::Last } else { Scored::All };
        let (residual, used) = forward::layers(
            &self.model.network,
            &mut *self.device,
            &ArrayVec::<_, MOST_SEQUENCES>::from_iter(inputs),
            self.pool.demand(rows),
            scored,
        )?;
        for (part, &batch) in parts.iter_mut().zip(&batches).filter(|(_, it)| it.pass.commits()) {
            self.advance(part.sequence, batch);
        }
        self.last_pass = Some(LastPass { retired: rows - residual.rows, ..last });
        if let Some(traffic) = &mut self.traffic {
            let own = if self.on_gpu { used.hits } else { used.total };
            let ends = batches.iter().map(|batch| batch.end());
            traffic.extend(timing::read_by_pass(&self.model, ends.sum(), own, used.total - own));
        }
        Ok(used)
    }

    /// Adds the first tokens that the last pass ran for `sequence`, with [`Commit::Later`], to it.
    pub fn commit(&mut self, sequence: &mut Sequence, kept: Tokens) -> Result<()> {
        let is_due =
            |&(claim, batch): &(_, Batch)| claim == sequence.claim && kept.get() <= batch.count;
        let open = self.last_pass.as_mut().filter(|pass| !pass.is_draft).map(|pass| &mut pass.open);
        let Some((_, batch)) = open.and_then(|open| open.pop_at(open.iter().position(is_due)?))
        else {
            return Err(Error::Misuse(
                "only tokens of the last pass can be committed, and only once",
            ));
        };
        if kept.get() > 0 {
            let kept = Batch { pass: Pass::Causal(Commit::Now), count: kept.get(), ..batch };
            self.changing(|it| forward::commit(&it.model.network, &mut *it.device, kept))?;
            self.advance(sequence, kept);
        }
        Ok(())
    }

    /// Notes that `batch`, of the last pass, has joined `sequence`.
    fn advance(&mut self, sequence: &mut Sequence, batch: Batch) {
        sequence.position += batch.count;
        if self.has_draft_layer() {
            self.backlog.note(batch, &sequence.tokens[batch.position..batch.end()]);
        }
    }
}
