//! The machine that a model is about to be loaded on.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use lodger_gguf::Gguf;
use lodger_hardware_db::{Description, GpuChoice, Probe, SeenCard};
use lodger_model::{Network, Spec};
use lodger_planner::{Machine, Plan, PlanRequest, Situation, Tokens};
use lodger_runtime::CardInfo;

use super::{Basis, Prepared, Ready};
use crate::home;
use crate::machine::mark_usable;
use crate::report::misfit;

/// This machine, with the cards that the CUDA driver offers.
pub(super) struct Here {
    pub machine: Machine,
    offered: Vec<CardInfo>,
    /// Why the machine has no card, if it has none.
    pub no_card: Option<String>,
}

impl Here {
    pub fn probe(description: &Description) -> Result<Self> {
        let offered = match description.gpu {
            GpuChoice::None => Err("--gpu none was given".to_owned()),
            _ => lodger_runtime::cards().map_err(|reason| reason.to_string()),
        };
        let probe = Probe::with_cards(offered.as_deref().map_err(String::clone).and_then(measure));
        let machine = description.resolve_here(&probe, &home::catalog()?)?.machine;
        Ok(Self { machine, offered: offered.unwrap_or_default(), no_card: probe.cards.err() })
    }

    pub fn advice(&self, shape: &Spec, request: PlanRequest, plan: &Plan) -> String {
        let situation =
            Situation { spec: shape, machine: &self.machine, request, plan, depth: Tokens(0) };
        misfit::advice(&situation.remedies())
    }

    pub fn basis(&self, shape: &Arc<Spec>, request: PlanRequest, saved: Option<&Path>) -> Basis {
        let saved = saved.map(Path::to_owned);
        Basis { machine: self.machine.clone(), shape: shape.clone(), request, saved }
    }

    pub fn ready(&self, file: Arc<Gguf>, blueprint: Network, plan: Plan, basis: Basis) -> Prepared {
        let uuid = self.machine.card().and_then(|card| card.uuid.as_ref());
        let card = self.offered.iter().find(|card| Some(&card.uuid) == uuid).map(|card| card.id);
        let threads = self.machine.host.threads;
        Prepared::Ready(Ready { file, blueprint, plan, card, threads, basis })
    }
}

/// Takes NVML's figures, as `lodger plan` does. Without them, the driver has to make a context
/// before it tells, so only its first card is asked.
fn measure(offered: &[CardInfo]) -> Result<Vec<SeenCard>, String> {
    let mut seen = lodger_hardware_db::installed_cards().unwrap_or_default();
    mark_usable(&mut seen, offered);
    seen.retain(|card| card.has_kernels && card.memory.is_some());
    if let (Some(CardInfo { id, name, uuid, total }), true) = (offered.first(), seen.is_empty()) {
        let free = id.free_memory().map_err(|error| format!("{name} cannot be used ({error})"))?;
        seen.push(SeenCard::with_context(name.clone(), uuid.clone(), *total, free));
    }
    Ok(seen)
}
