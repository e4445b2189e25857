//! Speculative decoding, in rounds: the last token and a draft of the next go through one pass.
//! Plain decoding is the case of no draft.
//!
//! Each row's token is sampled just as it would be without a draft, and the round ends at the first
//! that is not the draft's. So drafts change neither the tokens nor the draws that a seed gives.

use std::time::{Duration, Instant};

use lodger_constants::EXACT_ROWS;
use lodger_gguf::TokenId;
use lodger_model::Tokens;
use lodger_planner::Decode;

use super::reply::Finish;
use super::step::Step;
use crate::decode::{Draft, Match};
use crate::{BlockRow, Commit, Result, Session, TokenMask};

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
}

impl Rounds {
    /// Samples the first token, from the prompt's last pass.
    pub fn begin(step: &mut Step, method: Decode) -> Result<Self> {
        let rows = Vec::with_capacity(EXACT_ROWS);
        let mut rounds = Self { method, found: None, copying: None, rows };
        step.session.scheduler.begin_reply();
        let first = judge(step, step.session.engine.last_row(), None)?;
        rounds.emit(step, first).map(|()| rounds)
    }

    /// Drafts and verifies, unless the context is full.
    pub fn round(&mut self, step: &mut Step) -> Result<Option<Finish>> {
        let room = step.session.engine.workload().context.get() - step.session.sequence.position;
        if room == 0 {
            return Ok(Some(Finish::ContextFull));
        }
        let (kind, before) = (self.schedule(step, room), step.partial.text.len());
        let started = Instant::now();
        self.draft(step, kind)?;
        let drafting =
            if matches!(kind, Draft::Own(_)) { started.elapsed() } else { Duration::ZERO };
        self.verify(step)?;

        let Step { session: Session { scheduler, .. }, listener, partial } = step;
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
        Ok(step.finish())
    }

    fn schedule(&self, step: &Step, room: usize) -> Draft {
        let Session { engine, scheduler, .. } = &*step.session;
        let most = engine.workload().tentative.get().min(room).min(EXACT_ROWS);
        let wanted = most.min(step.partial.wanted());
        let matched = self.found.map_or(0, |found| found.length);
        match self.method {
            Decode::Auto => scheduler
                .choose(wanted, matched, |rows| engine.has_draft_layer() || engine.can_mask(rows)),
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
                    let Session { engine, sequence, .. } = step.session;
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
    fn verify(&mut self, step: &mut Step) -> Result<()> {
        let has_draft = self.rows.len() > 1;
        let Session { engine, sequence, .. } = step.session;
        match has_draft {
            true => step.partial.note_pass(engine.pass(sequence, &self.rows, Commit::Later)?),
            false => step.catch_up()?,
        }
        let mut kept = 0;
        while kept < self.rows.len() {
            let drafted = self.rows.get(kept + 1).copied();
            let token = judge(step, kept, drafted)?;
            self.emit(step, token)?;
            kept += 1;
            if Some(token) != drafted || step.finish().is_some() {
                break;
            }
        }
        let Session { engine, sequence, .. } = step.session;
        if has_draft { engine.commit(sequence, Tokens(kept as u32)) } else { Ok(()) }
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
