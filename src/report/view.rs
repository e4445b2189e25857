//! A plan, for the server's page.

use lodger::parts::{PLANNED, SPARE, WITHHELD};
use lodger_planner::{Bytes, Ledger, Plan, Workload};
use lodger_server::{DeviceView, MemoryPart, PlanView};

/// The same parts that the terminal's bar has.
pub fn of(plan: &Plan) -> PlanView {
    let device = |ledger: &Ledger| {
        let parts = PLANNED.iter().chain([&SPARE]).chain(&WITHHELD);
        let parts = parts.map(|part| MemoryPart { label: part.label, bytes: (part.size)(ledger) });
        DeviceView {
            name: ledger.name.clone(),
            capacity: ledger.budget.capacity,
            parts: parts.filter(|part| part.bytes > Bytes::ZERO).collect(),
        }
    };
    let Workload { context, kv, .. } = plan.workload;
    PlanView { verdict: plan.verdict, context, kv, devices: plan.ledgers().map(device).collect() }
}
