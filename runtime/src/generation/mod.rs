//! A reply in progress: prefill, and then decode, a step at a time.

mod diffusion;
mod prefill;
mod reply;
mod speculative;
mod step;

use lodger_planner::Decode;

use crate::sequence::Claim;
use crate::{Error, Result, Session, check_prompt};
use prefill::Prefill;
use speculative::Rounds;
use step::{Partial, Step};

pub use reply::{Event, Filled, Finish, Listener, Reply, Request, Speculation};

/// A reply in progress, which its caller advances with [`Self::step`].
pub struct Generation {
    claim: Claim,
    partial: Partial,
    phase: Phase,
}

enum Phase {
    Prefill(Prefill),
    Rounds(Rounds),
    Diffusion,
}

impl Generation {
    /// Brings `session` as far into the prompt as its cache can. A session has room for one reply in
    /// progress, so any earlier one can go no further.
    pub fn begin(session: &mut Session, request: Request) -> Result<Self> {
        check_prompt(request.prompt, session.engine.network(), session.engine.workload())?;
        if request.decoding.method.needs_masked_passes() {
            session.engine.mask_token()?;
        }
        if request.decoding.method == Decode::Mtp && !session.engine.has_draft_layer() {
            return Err(Error::NoDraftLayer);
        }
        let mut partial = Partial::new(&session.engine, request);
        let prefill = Prefill::resume(session, request).inspect_err(|_| session.reset())?;
        partial.cached = session.sequence.position();
        let claim = *session.claim.insert(Claim::fresh());
        Ok(Self { claim, partial, phase: Phase::Prefill(prefill) })
    }

    /// Runs one batch of the prompt, one round of decoding, or one block of diffusion, and tells
    /// `listener` what happens. Gives the reply once it has ended.
    pub fn step(
        &mut self,
        session: &mut Session,
        listener: &mut impl Listener,
    ) -> Result<Option<Reply>> {
        if session.claim != Some(self.claim) {
            return Err(Error::Misuse("this reply has ended, or its session has begun another"));
        }
        let outcome = self.phase.step(&mut Step { session, listener, partial: &mut self.partial });
        let Some(finish) = outcome.inspect_err(|_| session.reset())? else { return Ok(None) };
        session.claim = None;
        Ok(Some(self.partial.end(finish)))
    }
}

impl Phase {
    fn step(&mut self, step: &mut Step) -> Result<Option<Finish>> {
        if let Self::Prefill(prefill) = self {
            if step.listener.has_left() {
                return Ok(Some(Finish::Interrupted));
            }
            if !prefill.batch(step)? {
                return Ok(None);
            }
        }
        if let Some(finish) = step.finish() {
            return Ok(Some(finish));
        }
        match self {
            Self::Prefill(_) => *self = Self::after_prefill(step)?,
            Self::Rounds(rounds) => return rounds.round(step),
            Self::Diffusion => return diffusion::block(step),
        }
        Ok(None)
    }

    fn after_prefill(step: &mut Step) -> Result<Self> {
        step.partial.sampler.set_exact(step.listener.is_exact());
        match step.partial.decoding.method {
            Decode::Diffusion
                if !step.listener.is_constrained() && step.partial.scorer.is_none() =>
            {
                diffusion::begin(step).map(|()| Self::Diffusion)
            }
            Decode::Diffusion => Rounds::begin(step, Decode::Draft).map(Self::Rounds),
            method => Rounds::begin(step, method).map(Self::Rounds),
        }
    }
}

impl Session {
    /// Runs a [`Generation`] to its end.
    pub fn reply(&mut self, request: Request, listener: &mut impl Listener) -> Result<Reply> {
        let mut generation = Generation::begin(self, request)?;
        loop {
            if let Some(reply) = generation.step(self, listener)? {
                return Ok(reply);
            }
        }
    }
}
