//! Corrections to the forecast, from what lodger's engine was measured to do on a machine.

use std::num::NonZeroUsize;

use serde::Serialize;

use super::Forecast;
use crate::{EngineKind, Machine, Plan, Verdict};

/// How a measurement compared with its forecast, and what it was taken on.
#[derive(Clone, Debug, PartialEq)]
pub struct Calibration {
    /// The card's UUID, or `None` for the CPU alone.
    pub card: Option<String>,
    /// The threads that computed.
    pub threads: NonZeroUsize,
    /// Whether some experts were left in RAM. Their misses and copies take time of their own.
    pub offloads: bool,
    /// What to multiply forecasts by.
    pub factors: Factors,
}

/// Measured speeds over forecast ones, for the phases that were measured.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Factors {
    /// For answering.
    pub decode: Option<f64>,
    /// For reading a prompt.
    pub prefill: Option<f64>,
}

impl Forecast {
    /// Applies what was measured with the same engine, card, threads and verdict as `plan`, if anything.
    pub(super) fn calibrated(self, plan: &Plan, machine: &Machine) -> Self {
        let Some(factors) = factors(plan, machine) else { return self };
        let [decode, prefill] = [factors.decode, factors.prefill].map(|it| it.unwrap_or(1.0));
        Self {
            decode_tps: self.decode_tps * decode,
            prefill_tps: self.prefill_tps * prefill,
            decode_range: self.decode_range.map(|rate| rate * decode),
            prefill_range: self.prefill_range.map(|rate| rate * prefill),
            prompt_seconds: self.prompt_seconds / prefill,
            calibration: Some(factors),
            ..self
        }
    }
}

fn factors(plan: &Plan, machine: &Machine) -> Option<Factors> {
    let card = if plan.cards.is_empty() { None } else { Some(machine.card()?.uuid.as_ref()?) };
    let applies = |it: &&Calibration| {
        plan.engine() == EngineKind::Lodger
            && it.card.as_ref() == card
            && it.offloads == (plan.verdict == Verdict::Offload)
            && it.threads == machine.host.threads
    };
    machine.calibrations.iter().find(applies).map(|calibration| calibration.factors)
}
