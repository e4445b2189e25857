//! Planning again when the GPU turns out to have less room, or not to work.

use lodger_planner::{Budget, Bytes, Plan, Tokens, Workload};

use super::planned::PlannedModel;
use crate::{Error, Result, misfit};

/// Each new plan for the GPU gives up one of this many parts of the last. Then the CPU takes over.
const CUTS: [u64; 3] = [32, 8, 3];

/// What stands between a plan and its GPU.
#[derive(Debug, thiserror::Error)]
pub enum Setback {
    #[error("the GPU has {free} free, where the plan counts on {needed}")]
    LessFree { free: Bytes, needed: Bytes },
    #[error("the GPU ran out of memory while loading")]
    RanOut,
    #[error("{0}")]
    Unusable(String),
    /// No other plan would avoid it.
    #[error(transparent)]
    Fatal(lodger_runtime::Error),
}

impl From<lodger_runtime::Error> for Setback {
    fn from(error: lodger_runtime::Error) -> Self {
        match error {
            lodger_runtime::Error::OutOfVram(_) => Self::RanOut,
            lodger_runtime::Error::Driver { .. } => Self::Unusable(error.cause()),
            _ => Self::Fatal(error),
        }
    }
}

/// Refuses a plan that would leave less than half its headroom. The other half absorbs the error
/// in what the driver was expected to take.
pub fn ensure_room(plan: &Plan, free: Bytes) -> Result<(), Setback> {
    let needed = plan.gpus.iter().map(|gpu| gpu.total + Bytes(gpu.budget.reserve.0 / 2)).sum();
    if free >= needed { Ok(()) } else { Err(Setback::LessFree { free, needed }) }
}

/// Counts the attempts, so that they end.
#[derive(Default)]
pub struct Fallback {
    attempts: usize,
}

impl Fallback {
    /// Gives `planned` a plan that avoids `setback`, and says so.
    pub fn plan_again(&mut self, planned: &mut PlannedModel, setback: Setback) -> Result<()> {
        if let Setback::Fatal(error) = setback {
            return Err(error.into());
        }
        if let Some(path) = &planned.asked.saved_plan {
            let advice = match setback {
                Setback::Unusable(_) => "Leave out --plan to run on the CPU.",
                _ => "Close programs that use the GPU, or leave out --plan to plan again.",
            };
            let path = path.display();
            return Err(Error::DoesNotFit(format!("{path} does not fit: {setback}\n{advice}")));
        }
        let smaller = match self.room(planned, &setback) {
            Some(room) => on_less(planned, room)?,
            None => None,
        };
        let (plan, mut outcome) = match smaller {
            Some(plan) if !planned.spec.has_experts() => (plan, "planned again".to_owned()),
            Some(plan) => {
                let experts = plan.experts_while_decoding(&planned.spec, Tokens(0));
                (plan, format!("planned again, with {experts} experts on the GPU"))
            }
            None if let Some(api) = planned.asked.machine.backend => {
                return Err(Error::Gpu(format!(
                    "{setback}; `lodger doctor --backend {}` checks the GPU, and `--gpu none` runs without it",
                    api.word()
                )));
            }
            None => {
                planned.gpu = None;
                (on_cpu(planned, &setback)?, "running on the CPU".to_owned())
            }
        };
        if plan.workload != planned.plan.workload {
            let Workload { kv, batch, .. } = plan.workload;
            outcome += &format!(" ({kv} KV, a batch of {batch})");
        }
        planned.listener.warn(format!("{setback}; {outcome}"));
        // The self-check was of the other type's kernels.
        planned.trusted.take_if(|_| plan.workload.kv != planned.plan.workload.kv);
        planned.plan = plan;
        Ok(())
    }

    /// What the next plan may fill on the GPU, unless it is time to give the GPU up.
    fn room(&mut self, planned: &PlannedModel, setback: &Setback) -> Option<Bytes> {
        let (gpu, cut) = (planned.plan.gpus.first()?, CUTS.get(self.attempts)?);
        self.attempts += 1;
        let beside_headroom = |free: Bytes| free.saturating_sub(gpu.budget.reserve);
        match setback {
            Setback::LessFree { free, .. } => Some(beside_headroom(*free)),
            Setback::RanOut => {
                let smaller = gpu.total.saturating_sub(Bytes(gpu.total.0 / cut));
                Some(smaller.min(beside_headroom(planned.gpu?.free_memory().ok()?)))
            }
            Setback::Unusable(_) | Setback::Fatal(_) => None,
        }
    }
}

/// The plan for the same GPU with only this much `room`, if there is one that fits.
fn on_less(planned: &mut PlannedModel, room: Bytes) -> Result<Option<Plan>> {
    let PlannedModel { machine, spec, request, .. } = planned;
    let Some(mut gpu) = machine.gpu().cloned() else { return Ok(None) };
    let in_use = gpu.memory.in_use + gpu.memory.usable().saturating_sub(room);
    gpu.memory = Budget { in_use, ..gpu.memory };
    machine.gpus = vec![gpu];
    Ok(Some(request.plan(spec, machine)?).filter(Plan::fits))
}

fn on_cpu(planned: &mut PlannedModel, setback: &Setback) -> Result<Plan> {
    planned.machine.gpus.clear();
    let plan = planned.request.plan(&planned.spec, &planned.machine)?;
    if plan.fits() {
        return Ok(plan);
    }
    let shortage = misfit::shortage(&plan);
    Err(Error::Gpu(format!("{setback}, and without it {shortage}; `lodger doctor` checks the GPU")))
}
