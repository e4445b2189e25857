//! Speculative decoding, in rounds: the last token and a draft of the next go through one pass.
//! Plain decoding is the case of no draft.
//!
//! Each row's token is sampled just as it would be without a draft, and the round ends at the first
//! that is not the draft's. So drafts change neither the tokens nor the draws that a seed gives.

use std::time::{Duration, Instant};

use lodger_constants::EXACT_ROWS;
use lodger_gguf::TokenId;
use lodger_model::Tokens;
use lodger_planner::{Decode, Workload};

use super::step::Step;
use crate::decode::{Draft, Match};
use crate::{BlockRow, Commit, ExpertUse, Purpose, Result, Session, TokenMask};

/// Below this, a match is most likely chance.
const SHORTEST_LOOKUP: usize = 2;

pub(super) struct Rounds {
    method: Decode,
    /// The best match for the text so far.
    found: Option<Match>,
    /// Where the last match that held would go on.
    copying: Option<usize>,
    /// The last token, and then the draft.
    rows: Vec<TokenId>,
    /// Where that draft is from, when the round began, and how long its drafting took.
    round: (Draft, Instant, Duration),
}

impl Rounds {
    /// Samples the first token, from the prompt's last `row`.
    pub fn begin(step: &mut Step, method: Decode, row: usize) -> Result<Self> {
        let rows = Vec::with_capacity(EXACT_ROWS);
        let round = (Draft::None, Instant::now(), Duration::ZERO);
        let mut rounds = Self { method, found: None, copying: None, rows, round };
        step.session.scheduler.begin_reply();
        let first = judge(step, row, None)?;
        rounds.emit(step, first).map(|()| rounds)
    }

    /// Begins a round, with a draft if it `may_draft`.
    pub fn propose(&mut self, step: &mut Step, may_draft: bool) -> Result<()> {
        let (kind, started) =
            (if may_draft { self.schedule(step) } else { Draft::None }, Instant::now());
        self.draft(step, kind)?;
        let drafting =
            if matches!(kind, Draft::Own(_)) { started.elapsed() } else { Duration::ZERO };
        self.round = (kind, started, drafting);
        Ok(())
    }

    /// Its part of the next pass.
    pub fn rows(&self) -> (&[TokenId], Purpose) {
        (
            &self.rows,
            if self.rows.len() > 1 { Purpose::Score(Commit::Later) } else { Purpose::Prefill },
        )
    }

    /// Ends the round, whose rows were those from the `first` on.
    pub fn conclude(&mut self, step: &mut Step, first: usize, used: ExpertUse) -> Result<()> {
        let ((kind, started, drafting), before) = (self.round, step.partial.text.len());
        step.partial.note_pass(used);
        self.verify(step, first)?;

        let Step { session: Session { scheduler, .. }, listener, partial, .. } = step;
        let (time, made) = (started.elapsed(), &partial.text[before..]);
        scheduler.note_round(kind, made.len(), drafting, time - drafting);
        if let draft @ [_, ..] = &self.rows[1..] {
            let accepted = draft.iter().zip(made).take_while(|(a, b)| a == b).count();
            listener.verified(draft, Tokens(accepted as u32));
            partial.speculation.drafted.0 += draft.len() as u32;
            partial.speculation.accepted.0 += accepted as u32;
            if let Some(each) = scheduler.plain_seconds().filter(|_| self.method == Decode::Auto) {
                let plainly = Duration::from_secs_f64(each * made.len() as f64);
                partial.speculation.lost += time.saturating_sub(plainly);
            }
        }
        Ok(())
    }

    fn schedule(&self, step: &Step) -> Draft {
        let Session { engine, scheduler, .. } = &*step.session;
        let Workload { context, tentative, .. } = *engine.workload();
        let most = tentative.get().min(context.get() - step.position()).min(EXACT_ROWS);
        // A lossy draft's width changes the tokens, so it goes neither by the company nor by the clock.
        let is_lossy = step.partial.decoding.leniency.is_some();
        let share = (tentative.get() / scheduler.company).max(2);
        let most = if is_lossy { most } else { most.min(share) };
        let wanted = most.min(step.partial.wanted());
        let matched = self.found.map_or(0, |found| found.length);
        match self.method {
            Decode::Auto => scheduler
                .choose(wanted, matched, |rows| engine.has_draft_layer() || engine.can_mask(rows)),
            Decode::Mtp if is_lossy && wanted > 1 => Draft::Own(wanted),
            Decode::Mtp => scheduler.choose_own(wanted),
            Decode::Lookup if matched >= SHORTEST_LOOKUP => {
                Draft::lookup_within(wanted.min(matched + 1))
            }
            Decode::Draft => {
                (2..=most).rfind(|&rows| engine.can_mask(rows)).map_or(Draft::None, Draft::Own)
            }
            _ => Draft::None,
        }
    }

    fn draft(&mut self, step: &mut Step, kind: Draft) -> Result<()> {
        self.rows.clear();
        self.rows.extend(step.partial.text.last());
        match (kind, self.found) {
            (Draft::Lookup(rows), Some(found)) => {
                self.rows.extend(found.continuation(&step.partial.text).take(rows - 1))
            }
            (Draft::Own(rows), _) if step.session.engine.has_draft_layer() => {
                for row in 1..rows {
                    let (engine, sequence) = step.engine_and_sequence();
                    engine.draft_pass(sequence, &self.rows)?;
                    self.rows.push(guess(step, 0, row == 1, None)?);
                }
            }
            (Draft::Own(rows), _) => {
                let mask = step.session.engine.mask_token()?;
                self.rows.resize(rows, mask);
                step.masked_pass(&self.rows)?;
                let unmasked = TokenMask::barring([mask]);
                for row in 1..rows {
                    self.rows[row] = guess(step, row, row == 1, Some(&unmasked))?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Emits tokens for as long as they are the draft's, and one more. That one is not yet run.
    fn verify(&mut self, step: &mut Step, first: usize) -> Result<()> {
        let mut kept = 0;
        while kept < self.rows.len() {
            let drafted = self.rows.get(kept + 1).copied();
            let token = judge(step, first + kept, drafted)?;
            self.emit(step, token)?;
            kept += 1;
            if Some(token) != drafted || step.finish().is_some() {
                break;
            }
        }
        let (engine, sequence) = step.engine_and_sequence();
        if self.rows.len() > 1 { engine.commit(sequence, Tokens(kept as u32)) } else { Ok(()) }
    }

    fn emit(&mut self, step: &mut Step, token: TokenId) -> Result<()> {
        let is_exact = step.emit(token);
        step.partial.sampler.note(token, is_exact)?;
        if !matches!(self.method, Decode::Auto | Decode::Lookup) {
            return Ok(());
        }
        if let Some(Match { next, length }) = self.found {
            let has_held = step.partial.text[next] == token;
            step.session.scheduler.note_match(length, has_held);
            if has_held && length >= SHORTEST_LOOKUP {
                self.copying = Some(next + 1);
            }
        }
        self.found = Match::find(&step.partial.text, self.copying);
        Ok(())
    }
}

/// The best token by a `row` of the last pass. Only the constraint on the one that `is_next` is known yet.
fn guess(
    step: &mut Step,
    row: usize,
    is_next: bool,
    otherwise: Option<&TokenMask>,
) -> Result<TokenId> {
    let (engine, sampler) = (&mut step.session.engine, &mut step.partial.sampler);
    let allowed = step.listener.allowed().filter(|_| is_next).or(otherwise);
    sampler.greedily(|sampler| engine.sample_row(row, sampler, allowed))
}

/// The token to follow `row`. Only the lossy rule lets the `drafted` one have a say.
fn judge(step: &mut Step, row: usize, drafted: Option<TokenId>) -> Result<TokenId> {
    let (engine, sampler) = (&mut step.session.engine, &mut step.partial.sampler);
    let (lossy, scorer) = (step.partial.decoding.leniency.zip(drafted), &mut step.partial.scorer);
    if lossy.is_none() && scorer.is_none() {
        return engine.sample_row(row, sampler, step.listener.allowed());
    }
    // These need every logit, and not just a GPU's shortlist.
    let logits = engine.row_logits(row)?;
    scorer.iter_mut().for_each(|scorer| scorer.keep(logits));
    sampler.adjust(logits, step.listener.allowed(), BlockRow::default());
    match lossy {
        Some((leniency, drafted)) if leniency.passes(logits, drafted) => Ok(drafted),
        _ => sampler.draw(logits),
    }
}
