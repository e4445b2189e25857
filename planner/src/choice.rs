//! Which of a model's files to take.

use std::sync::Arc;

use lodger_model::{Spec, SpecError};

use crate::{Bytes, EngineKind, Machine, Plan, PlanError, PlanRequest, Result, Verdict};

/// Below this many bits a weight, answers get visibly worse.
pub const SOUND_BITS: u8 = 4;
/// The quarters of its file that a model needs on the GPU at least, to be resident.
const LEAST_QUARTERS: u64 = 3;
/// The same for one with an n-gram table, or inputs to each layer.
const LEAST_QUARTERS_WITH_TABLE: u64 = 1;

/// What is known of a file before its header is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Offer {
    /// Its size.
    pub bytes: Bytes,
    /// The bits of most of its weights, as far as they are known.
    pub bits: u8,
    /// Whether it has been downloaded.
    pub is_on_disk: bool,
    /// Whether it is worth more than the smaller files of 4 bits or more.
    pub is_recommended: bool,
}

/// The file to take.
pub struct Chosen {
    /// Its place among the offers.
    pub index: usize,
    /// Why it was taken.
    pub reason: &'static str,
    /// Its plan.
    pub plan: Plan,
}

/// Chooses among `offers`, of which there is at least one. `open` gives the spec of one by its
/// index, and is asked for as few as can be.
pub fn choose<E: From<PlanError>>(
    offers: &[Offer],
    machine: &Machine,
    request: &PlanRequest,
    mut open: impl FnMut(usize) -> Result<Arc<Spec>, E>,
) -> Result<Chosen, E> {
    let mut by_size: Vec<_> = (0..offers.len()).collect();
    by_size.sort_by_key(|&index| offers[index].bytes);
    let those = |keep: &dyn Fn(&Offer) -> bool| -> Vec<usize> {
        by_size.iter().copied().filter(|&index| keep(&offers[index])).collect()
    };
    let largest_first = |indices: Vec<usize>| Vec::from_iter(indices.into_iter().rev());
    let (vram, ram) = (machine.usable_vram(), machine.host.memory.usable());
    let on_disk = those(&|offer| offer.is_on_disk);
    let sound = those(&|offer| offer.bits >= SOUND_BITS);
    let recommended = those(&|offer| offer.is_recommended);
    let first = on_disk.first().or(sound.first()).unwrap_or(&by_size[0]);
    let sample = open(*first)?;
    let quarters = if sample.table_width > 0 { LEAST_QUARTERS_WITH_TABLE } else { LEAST_QUARTERS };
    let may_fit = |offer: &Offer, room: Bytes| offer.bytes.0 / 4 * quarters <= room.0;
    let small_enough = |offer: &Offer| offer.bits >= SOUND_BITS && may_fit(offer, vram);
    let resident = largest_first(those(&small_enough));
    let coarse = largest_first(those(&|o| o.bits < SOUND_BITS && may_fit(o, vram + ram)));

    let best_engine = engine_for_its_kind(&sample, machine, request)?;

    // Files that llama.cpp loads only once they are converted come last of all.
    for may_convert in [false, true] {
        let any = Rule { engine: None, may_convert };
        let best = Rule { engine: Some(best_engine), ..any };
        let is_recommended = "the recommended file, as none fits wholly in VRAM";
        let is_smallest = "the smallest file of 4 bits or more, as none fits wholly in VRAM";
        let steps = [
            (&largest_first(on_disk.clone()), any, Goal::Resident, "it is already on disk"),
            (&on_disk, any, Goal::Smallest, "it is already on disk"),
            (&resident, best, Goal::Resident, "the best file that stays out of RAM"),
            (&recommended, best, Goal::Smallest, is_recommended),
            (&sound, best, Goal::Smallest, is_smallest),
            (&sound, any, Goal::Smallest, "the only file of 4 bits or more that fits"),
            (&coarse, any, Goal::Fitting, "no file of 4 bits or more fits"),
            (&by_size, any, Goal::Any, "the smallest file; none fits"),
        ];
        for (candidates, rule, goal, reason) in steps {
            for &index in candidates {
                let spec = open(index)?;
                if !rule.admits(&spec, machine, request)? {
                    continue;
                }
                match request.plan_if(&spec, machine, goal.least_verdict())? {
                    // A server's context comes before a finer file.
                    Some(plan) if goal == Goal::Resident && request.is_cut_short(&plan, &spec) => {}
                    Some(plan) => return Ok(Chosen { index, reason, plan }),
                    None if goal == Goal::Smallest => break,
                    None => {}
                }
            }
        }
    }
    let plan = request.plan(&sample, machine)?;
    Ok(Chosen { index: *first, reason: "the smallest file of 4 bits or more", plan })
}

/// Which files count.
#[derive(Clone, Copy)]
struct Rule {
    engine: Option<EngineKind>,
    may_convert: bool,
}

/// What is looked for among them.
#[derive(Clone, Copy, PartialEq)]
enum Goal {
    Resident,
    Fitting,
    /// The first, if it fits: the others are larger.
    Smallest,
    Any,
}

impl Rule {
    fn admits(self, spec: &Spec, machine: &Machine, request: &PlanRequest) -> Result<bool> {
        let engine = request.engine(spec, machine)?.0;
        let loads = match engine {
            EngineKind::Lodger => spec.network.is_ok(),
            EngineKind::LlamaCpp => self.may_convert || !spec.needs_conversion,
        };
        Ok(loads && self.engine.is_none_or(|wanted| wanted == engine))
    }
}

impl Goal {
    fn least_verdict(self) -> Verdict {
        match self {
            Self::Resident => Verdict::Resident,
            Self::Fitting | Self::Smallest => Verdict::Cpu,
            Self::Any => Verdict::TooBig,
        }
    }
}

/// The engine that the model would get in a quant that lodger has kernels for.
fn engine_for_its_kind(
    spec: &Spec,
    machine: &Machine,
    request: &PlanRequest,
) -> Result<EngineKind> {
    match spec.network {
        Err(SpecError::NoKernel { .. }) => Ok(request.engine_unless(None, machine)?.0),
        _ => Ok(request.engine(spec, machine)?.0),
    }
}
