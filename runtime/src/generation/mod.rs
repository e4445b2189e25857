//! A reply in progress: prefill, and then decode, a step at a time.

mod diffusion;
mod prefill;
mod reply;
mod speculative;
mod step;
mod together;
mod turn;

use std::ops::Range;
use std::time::Instant;

use lodger_gguf::TokenId;
use lodger_model::Tokens;
use lodger_planner::Decode;

use crate::prompt_cache::shared_length;
use crate::sequence::Claim;
use crate::session::Tenant;
use crate::{Error, ExpertUse, Purpose, Result, Session, check_prompt};
use prefill::Prefill;
use speculative::Rounds;
use step::{Partial, Step};
use turn::Standing;

pub use reply::{Event, Filled, Finish, Listener, Reply, Request, Speculation};
pub use together::InProgress;

/// A reply in progress, which [`Session::step`] advances.
pub struct Generation {
    claim: Claim,
    partial: Partial,
    prefill: Prefill,
    phase: Phase,
    /// The positions that it has in the next pass, unless that is a round.
    piece: Option<Range<usize>>,
    /// While it has no sequence, how far into its text the prompt cache is likely to bring one.
    reach: Option<usize>,
    overtaken: usize,
    is_crowded_out: bool,
    reply: Option<Reply>,
}

enum Phase {
    Prompt,
    Rounds(Rounds),
    Diffusion,
}

impl Generation {
    /// One for any session with this one's model and plan. Nothing is run yet.
    pub fn new(Session { engine, .. }: &Session, request: Request) -> Result<Self> {
        check_prompt(request.prompt, engine.network(), engine.workload())?;
        if request.decoding.method.needs_masked_passes() {
            engine.mask_token()?;
        }
        if request.decoding.method == Decode::Mtp && !engine.has_draft_layer() {
            return Err(Error::NoDraftLayer);
        }
        let (partial, prefill) = (Partial::new(engine, request), Prefill::new(request.turns));
        let (claim, phase) = (Claim::fresh(), Phase::Prompt);
        let (piece, reach, overtaken, is_crowded_out, reply) = Default::default();
        Ok(Self { claim, partial, prefill, phase, piece, reach, overtaken, is_crowded_out, reply })
    }

    /// The reply, once it has ended.
    pub fn reply(&self) -> Option<&Reply> {
        self.reply.as_ref()
    }

    /// Whether the last step had no room for it.
    pub fn is_crowded_out(&self) -> bool {
        self.is_crowded_out
    }

    /// The last token is always run, since its logits are needed.
    fn earlier(&self) -> &[TokenId] {
        &self.partial.text[..self.partial.text.len() - 1]
    }

    /// Where prefill takes a sequence that stands at `position`, if it has anything to do. One that was
    /// parked may have lost some of the reply too.
    fn goal(&self, session: &Session, position: usize) -> Option<usize> {
        let (length, block) = (self.partial.text.len(), session.engine.workload().tentative.get());
        match self.phase {
            Phase::Prompt => Some(length),
            Phase::Rounds(_) => (position + 1 < length).then_some(length - 1),
            Phase::Diffusion => (position + block < length).then_some(length - 1),
        }
    }

    fn standing(&mut self, session: &mut Session) -> Standing {
        let (length, batch) = (self.partial.text.len(), session.engine.workload().batch.get());
        let (to_prefill, soon) = match session.live_of(self.claim) {
            Some(live) => {
                let position = session.lives[live].tokens().len();
                let to_prefill = self.goal(session, position).map_or(0, |goal| goal - position);
                (to_prefill, if to_prefill > 0 { length.min(position + batch) } else { length })
            }
            None => {
                let Session { engine, cache, lives, .. } = session;
                let look = || cache.longest_reach(engine.state_size(), lives, self.earlier());
                (length - *self.reach.insert(self.reach.unwrap_or_else(look)), length)
            }
        };
        let is_plain =
            matches!(self.phase, Phase::Rounds(_)) && self.partial.decoding.leniency.is_none();
        let [pages, whole] = [soon, length].map(|tokens| session.engine.pages_for(tokens));
        Standing {
            to_prefill,
            pages,
            whole,
            can_ride: to_prefill == 0 && is_plain,
            overtaken: self.overtaken,
        }
    }

    /// Whether it has no sequence yet, and `leader` is about to prefill a part that it can take over.
    fn trails(&self, leader: &Self, session: &Session) -> bool {
        let (Some(reach), Some(live)) = (self.reach, session.live_of(leader.claim)) else {
            return false;
        };
        let (size, position) = (session.engine.state_size(), session.lives[live].tokens().len());
        let shared = shared_length(self.earlier(), leader.earlier());
        let kept =
            if size.is_recurrent() { leader.prefill.last_checkpoint(shared) } else { shared };
        (reach..kept).contains(&position) && session.cache.could_carry(size, kept)
    }

    /// Takes a sequence, as [`Session::seat`] does.
    fn take_seat(
        &mut self,
        session: &mut Session,
        listener: &mut dyn Listener,
        (tenants, busy): (&[Tenant], &[Claim]),
        hurries: bool,
    ) -> Result<()> {
        let (began, fork) =
            (Instant::now(), session.cache.longest_shared(&session.lives, self.earlier()));
        let live =
            session.seat(self.claim, self.earlier(), tenants, |owner| busy.contains(&owner))?;
        self.reach = None;
        if self.partial.prefill_began.is_some() {
            // It keeps its pauses, and so its pieces.
            self.partial.parked += 1;
            return Ok(());
        }
        self.partial.prefill_began = Some(began);
        self.partial.cached = session.lives[live].sequence.position();
        self.with_step(session, listener, |step, _, prefill| prefill.plan(step, fork, hurries));
        Ok(())
    }

    /// Has `work` done on it. It must have a sequence.
    fn with_step<T>(
        &mut self,
        session: &mut Session,
        listener: &mut dyn Listener,
        work: impl FnOnce(&mut Step, &mut Phase, &mut Prefill) -> T,
    ) -> T {
        let live = session.live_of(self.claim).expect("it has taken a seat");
        let mut step = Step { session, live, listener, partial: &mut self.partial };
        work(&mut step, &mut self.phase, &mut self.prefill)
    }

    /// Readies its next piece of prefill, if it has one of at most `room` rows, and says how many it has.
    fn propose_piece(
        &mut self,
        session: &mut Session,
        listener: &mut dyn Listener,
        room: usize,
    ) -> Result<usize> {
        let position = self.with_step(session, listener, |step, _, _| step.position());
        let Some(goal) = self.goal(session, position) else { return Ok(0) };
        self.piece = self.with_step(session, listener, |step, phase, prefill| {
            let piece = prefill.piece(step, goal);
            if piece.len() > room {
                return Ok(None);
            }
            prefill.pause(step)?;
            if let Phase::Prompt = phase {
                let (cached, length) = (step.partial.cached.get(), step.partial.prompt_length);
                let [done, total] =
                    [position, length].map(|end| Tokens(end.saturating_sub(cached) as u32));
                step.listener.hear(Event::Prefill { done, total }, step.session);
            }
            Ok::<_, Error>(Some(piece))
        })?;
        Ok(self.piece.as_ref().map_or(0, Range::len))
    }

    /// Readies a round, and says so. A block of diffusion shares no pass, and is done here and now.
    fn propose_round(
        &mut self,
        session: &mut Session,
        listener: &mut dyn Listener,
        may_draft: bool,
    ) -> Result<bool> {
        let finish = self.with_step(session, listener, |step, phase, _| match phase {
            Phase::Rounds(rounds) => rounds.propose(step, may_draft).map(|()| None),
            _ => diffusion::block(step),
        })?;
        self.reply = finish.map(|finish| self.partial.end(finish));
        Ok(matches!(self.phase, Phase::Rounds(_)))
    }

    /// What it has readied for the next pass.
    fn rows(&self) -> (&[TokenId], Purpose) {
        match (self.piece.clone(), &self.phase) {
            (None, Phase::Rounds(rounds)) => rounds.rows(),
            (piece, _) => (&self.partial.text[piece.unwrap_or_default()], Purpose::Prefill),
        }
    }

    /// Goes on from that pass, in which it had these `rows`.
    fn conclude(
        &mut self,
        session: &mut Session,
        listener: &mut dyn Listener,
        rows: Range<usize>,
        used: ExpertUse,
    ) -> Result<()> {
        let piece = self.piece.take();
        let finish = self.with_step(session, listener, |step, phase, prefill| {
            match (piece, &mut *phase) {
                (None, Phase::Rounds(rounds)) => rounds.conclude(step, rows.start, used)?,
                (Some(piece), Phase::Prompt) => {
                    step.partial.prefill_experts += used;
                    step.partial.prefilled.0 += piece.len() as u32;
                    if piece.end < step.partial.prompt_length {
                        return Ok(None);
                    }
                    prefill.store(step);
                    if step.finish().is_none() {
                        *phase = Phase::after_prompt(step, rows.end - 1)?;
                    }
                }
                _ => {}
            }
            let is_full = step.partial.text.len() > step.session.engine.workload().context.get();
            Ok::<_, Error>(step.finish().or(is_full.then_some(Finish::ContextFull)))
        })?;
        self.reply = finish.map(|finish| self.partial.end(finish));
        Ok(())
    }

    /// Ends it between passes. What it has run stays usable.
    fn interrupt(&mut self, session: &mut Session, listener: &mut dyn Listener) {
        if matches!(self.phase, Phase::Prompt) && session.live_of(self.claim).is_some() {
            self.with_step(session, listener, |step, _, prefill| prefill.store(step));
        }
        self.reply = Some(self.partial.end(Finish::Interrupted));
    }
}

impl Phase {
    /// The prompt's last token was this `row` of the last pass.
    fn after_prompt(step: &mut Step, row: usize) -> Result<Self> {
        step.partial.sampler.set_exact(step.listener.is_exact());
        match step.partial.decoding.method {
            Decode::Diffusion
                if !step.listener.is_constrained() && step.partial.scorer.is_none() =>
            {
                diffusion::begin(step).map(|()| Self::Diffusion)
            }
            Decode::Diffusion => Rounds::begin(step, Decode::Draft, row).map(Self::Rounds),
            method => Rounds::begin(step, method, row).map(Self::Rounds),
        }
    }
}
