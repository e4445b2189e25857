//! A forecast of speed, from the bytes that a pass reads and the products that it computes.

mod calibration;
mod fitted;
mod kernel;
mod launches;
mod llama_cpp;
mod loss;
mod own_engine;
mod pass;
mod rates;
mod speculation;
mod traffic;

use lodger_model::Spec;
use serde::Serialize;

use self::pass::Pass;
use crate::own_engine::{MODEST_BATCH, usual_batch};
use crate::{EngineKind, Machine, Plan, PlanError, Result, Tokens, Verdict};

pub use calibration::{Calibration, Factors};
pub use kernel::{Kernel, Trip};
pub use own_engine::GpuPass;
pub use rates::{BackendRates, CpuRates, DesignRates, Rates};
pub use speculation::Speculation;
pub use traffic::Traffic;

/// Expected speeds, for one conversation at a time.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Forecast {
    /// Tokens a second while decoding.
    pub decode_tps: f64,
    /// Tokens a second during prefill.
    pub prefill_tps: f64,
    /// How much of the context is taken to be filled already.
    pub depth: Tokens,
    /// The least and the most that decoding is likely to reach.
    pub decode_range: [f64; 2],
    /// The same for prefill.
    pub prefill_range: [f64; 2],
    /// The seconds that a prompt of `depth` tokens takes to prefill.
    pub prompt_seconds: f64,
    /// What all of these were scaled by, if the machine has been measured.
    pub calibration: Option<Factors>,
}

impl Forecast {
    /// The speeds of `plan` on the machine that it was made for; none if it does not fit.
    pub fn of(plan: &Plan, spec: &Spec, machine: &Machine, depth: Tokens) -> Result<Option<Self>> {
        let context = plan.workload.context;
        if depth > context {
            return Err(PlanError::DepthTooGreat { depth, context });
        }
        let batch = plan.workload.batch;
        // lodger's plans all prefill the same prompt, or a smaller batch would gain by attending less far.
        let prompt = match plan.engine() {
            EngineKind::Lodger if plan.gpus.is_empty() => MODEST_BATCH.min(context),
            EngineKind::Lodger => usual_batch(spec, machine).min(context),
            EngineKind::LlamaCpp => batch,
        };
        let rates = Rates::of_engine(plan);
        let speed = |rows, depth| rates.tokens_per_second(plan, spec, machine, rows, depth);
        // A pass's time grows evenly with its depth, so the middle of a prompt stands for all of it.
        let middle = Tokens(depth.0.saturating_add(prompt.0.saturating_sub(batch.0) / 2));
        let (decode_tps, prefill_tps) = (speed(Tokens(1), depth), speed(batch, middle));
        let prompt_seconds = match batch.min(depth) {
            Tokens(0) => 0.0,
            rows => f64::from(depth.0) / speed(rows, Tokens((depth.0 - rows.0) / 2)),
        };
        let calibration = factors(plan, machine);
        let [decode, prefill] =
            calibration.map_or([None; 2], |it| [it.decode, it.prefill]).map(|it| it.unwrap_or(1.0));
        let range = |tps: f64, spread, factor| [tps / spread * factor, tps * spread * factor];
        Ok(plan.fits().then(|| Self {
            decode_tps: decode_tps * decode,
            prefill_tps: prefill_tps * prefill,
            depth,
            decode_range: range(decode_tps, rates.decode_spread, decode),
            prefill_range: range(prefill_tps, rates.prefill_spread, prefill),
            prompt_seconds: prompt_seconds / prefill,
            calibration,
        }))
    }
}

impl Rates {
    /// The speed of a pass of `rows` tokens that follow `depth` others, whether `plan` fits or not.
    pub fn tokens_per_second(
        &self,
        plan: &Plan,
        spec: &Spec,
        machine: &Machine,
        rows: Tokens,
        depth: Tokens,
    ) -> f64 {
        f64::from(rows.0) / seconds(&Pass::new(plan, spec, machine, self, rows.0, depth))
    }

    fn of_engine(plan: &Plan) -> &'static Self {
        match plan.engine() {
            EngineKind::Lodger => &Self::LODGER,
            EngineKind::LlamaCpp => &Self::LLAMA_CPP,
        }
    }
}

fn seconds(pass: &Pass) -> f64 {
    match pass.plan.setup() {
        Some(setup) => llama_cpp::seconds(pass, setup),
        None => GpuPass::of(*pass).map_or_else(|| own_engine::on_cpu(pass), |it| it.seconds()),
    }
}

/// What was measured with the same engine, GPU, back end, threads and verdict as `plan`, if anything.
fn factors(plan: &Plan, machine: &Machine) -> Option<Factors> {
    let gpu = match plan.api {
        Some(api) => Some((api, plan.gpu(machine)?.uuid.clone()?)),
        None => None,
    };
    let applies = |it: &&Calibration| {
        plan.engine() == EngineKind::Lodger
            && it.gpu == gpu
            && it.offloads == (plan.verdict == Verdict::Offload)
            && it.threads == machine.host.threads
    };
    machine.calibrations.iter().find(applies).map(|calibration| calibration.factors)
}
