//! What is measured beside the model: how fast the memories are, and how much of the card's it takes.

use lodger::PlannedModel;
use lodger_hardware_db::quiet;
use lodger_planner::{Bandwidth, Bytes};
use lodger_runtime::{CardRates, Error};

use crate::{output, progress};

/// Whatever could not be measured is `None`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Meters {
    /// The most that the threads in use can read from RAM.
    pub ram: Option<Bandwidth>,
    /// The card's memory and link.
    pub card: Option<CardRates>,
    /// How far the card's free memory fell, by the driver's count.
    pub used: Option<Bytes>,
    /// Whether other programs left the tests their cores.
    pub was_quiet: bool,
    free_before: Option<Bytes>,
}

impl Meters {
    /// A card that fails here is left for the loader to deal with.
    pub fn before_loading(planned: &PlannedModel) -> Self {
        let _notice = progress::notice("Measuring the memory");
        let ram = lodger_hardware_db::measure_peak_ram_rate(planned.threads);
        let mut meters = Self { ram, ..Self::default() };
        if let Some((card, ledger)) = planned.card.zip(planned.plan.cards.first()) {
            let warn = |error: &Error| {
                output::warn([format!("the card's rates are unknown: {}", error.cause())]);
            };
            meters.card = CardRates::measure(card, ledger.usable).inspect_err(warn).ok();
            meters.free_before = card.free_memory().ok();
        }
        meters
    }

    /// Runs the `tests`. Beside a card the threads often rest, so their CPU time would say nothing.
    pub fn watch<T>(&mut self, planned: &PlannedModel, tests: impl FnOnce() -> T) -> T {
        let result;
        (result, self.was_quiet) = match planned.card {
            Some(_) => quiet::between_glances(planned.threads, tests),
            None => quiet::throughout(planned.threads, tests),
        };
        result
    }

    /// The engine must still be loaded. By now the driver has made all that it makes on demand.
    pub fn after_running(&mut self, planned: &PlannedModel) {
        let free = planned.card.and_then(|card| card.free_memory().ok());
        self.used = self.free_before.zip(free).map(|(before, now)| before.saturating_sub(now));
        self.card = planned.card.and(self.card);
    }
}
