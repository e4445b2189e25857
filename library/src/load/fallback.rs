//! Planning again when the card turns out to have less room, or not to work.

use anyhow::{Result, bail, ensure};
use lodger_planner::{Budget, Bytes, Plan, Tokens, Workload};
use lodger_runtime::Error;

use crate::output;
use crate::report::misfit;
use crate::request::{Basis, Ready};

/// Each new plan for the card gives up one of this many parts of the last. Then the CPU takes over.
const CUTS: [u64; 3] = [32, 8, 3];

/// A saved plan fitted when it was read, and no longer does.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct NoLongerFits(String);

/// What stands between a plan and its card.
#[derive(Debug, thiserror::Error)]
pub enum Setback {
    #[error("the card has {free} free, where the plan counts on {needed}")]
    LessFree { free: Bytes, needed: Bytes },
    #[error("the card ran out of memory while loading")]
    RanOut,
    #[error("{0}")]
    Unusable(String),
}

impl Setback {
    /// The setback that `error` amounts to. One that no other plan would avoid stays an error.
    pub fn behind(error: anyhow::Error) -> Result<Self> {
        match error.downcast_ref() {
            Some(Error::OutOfVram(_)) => Ok(Self::RanOut),
            Some(failure @ Error::Cuda { .. }) => Ok(Self::Unusable(failure.cause())),
            _ => error.downcast(),
        }
    }
}

/// Refuses a plan that would leave less than half its headroom. The other half absorbs the error
/// in what the driver was expected to take.
pub fn ensure_room(plan: &Plan, free: Bytes) -> Result<()> {
    let needed = plan.cards.iter().map(|card| card.total + Bytes(card.budget.reserve.0 / 2)).sum();
    ensure!(free >= needed, Setback::LessFree { free, needed });
    Ok(())
}

/// Counts the attempts, so that they end.
#[derive(Default)]
pub struct Fallback {
    attempts: usize,
}

impl Fallback {
    /// Gives `ready` a plan that avoids `setback`, and says so.
    pub fn plan_again(&mut self, ready: &mut Ready, setback: Setback) -> Result<()> {
        if let Some(path) = &ready.basis.saved {
            let advice = match setback {
                Setback::Unusable(_) => "Leave out --plan to run on the CPU.",
                _ => "Close programs that use the card, or leave out --plan to plan again.",
            };
            bail!(NoLongerFits(format!("{} does not fit: {setback}\n{advice}", path.display())));
        }
        let smaller = match self.room(ready, &setback) {
            Some(room) => on_less(&mut ready.basis, room)?,
            None => None,
        };
        let (plan, mut outcome) = match smaller {
            Some(plan) => {
                let experts = plan.experts_while_answering(&ready.basis.shape, Tokens(0));
                (plan, format!("planned again, with {experts} experts on the card"))
            }
            None => {
                ready.card = None;
                (on_cpu(&mut ready.basis, &setback)?, "running on the CPU".to_owned())
            }
        };
        if plan.workload != ready.plan.workload {
            let Workload { kv, batch, .. } = plan.workload;
            outcome += &format!(" ({kv} KV, a batch of {batch})");
        }
        output::warn(&[format!("{setback}; {outcome}")]);
        ready.plan = plan;
        Ok(())
    }

    /// What the next plan may fill on the card, unless it is time to give the card up.
    fn room(&mut self, ready: &Ready, setback: &Setback) -> Option<Bytes> {
        let (card, cut) = (ready.plan.cards.first()?, CUTS.get(self.attempts)?);
        self.attempts += 1;
        let beside_headroom = |free: Bytes| free.saturating_sub(card.budget.reserve);
        match setback {
            Setback::LessFree { free, .. } => Some(beside_headroom(*free)),
            Setback::RanOut => {
                let smaller = card.total.saturating_sub(Bytes(card.total.0 / cut));
                Some(smaller.min(beside_headroom(ready.card?.free_memory().ok()?)))
            }
            Setback::Unusable(_) => None,
        }
    }
}

/// The plan for the same card with only this much `room`, if there is one that fits.
fn on_less(Basis { machine, shape, request, .. }: &mut Basis, room: Bytes) -> Result<Option<Plan>> {
    let Some(mut card) = machine.card().cloned() else { return Ok(None) };
    let in_use = card.memory.in_use + card.memory.usable().saturating_sub(room);
    card.memory = Budget { in_use, ..card.memory };
    machine.cards = vec![card];
    Ok(Some(request.plan(shape, machine)?).filter(Plan::fits))
}

fn on_cpu(Basis { machine, shape, request, .. }: &mut Basis, setback: &Setback) -> Result<Plan> {
    machine.cards.clear();
    let plan = request.plan(shape, machine)?;
    ensure!(
        plan.fits(),
        "{setback}, and without it {}; `lodger doctor` checks the card",
        misfit::shortage(&plan)
    );
    Ok(plan)
}
