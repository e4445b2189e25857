//! A report for scripts. Sizes are bytes.

use lodger::Choice;
use lodger_planner::Role::{DiffusionWeights, Kv, Record, Slots};
use lodger_planner::{Buffer, Layout};
use serde_json::{Value, json};

use super::needs;
use super::plan::Report;

impl Report<'_> {
    /// The whole report.
    pub fn json(&self) -> Value {
        let estimate = self.estimate;
        let (model, plan) = (estimate.model, &estimate.plan);
        let forecast = estimate.forecast.map(|forecast| {
            let mut fields = json!(forecast);
            fields["measured"] = json!(forecast.calibration.is_some());
            fields["by_depth"] = json!(estimate.speeds());
            fields["llama_cpp"] = json!(estimate.llama_cpp_forecast());
            fields["speculation"] = json!(estimate.speculation());
            fields
        });
        let others: Value =
            self.alternatives.iter().map(|choice| self.alternative(choice)).collect();
        let (remedies, alternatives) =
            if plan.fits() { (json!([]), others) } else { (others, json!([])) };
        let slower = self.slower.as_ref().map(|(choice, why)| {
            let mut entry = self.alternative(choice);
            entry["slowdown"] = json!(why);
            entry
        });
        let mut report = json!({
            "verdict": plan.verdict,
            "engine": plan.engine().to_string(),
            "backend": plan.api,
            "model": {
                "name": model.spec.name,
                "architecture": model.spec.architecture,
                "source": model.label,
                "bytes": model.bytes,
                "estimated": model.is_estimated,
                "quality": model.quality,
                "path": model.file.as_ref().map(|file| file.path().to_string_lossy()),
                "url": model.download.as_ref().map(|download| &download.url),
            },
            "workload": {
                "context": plan.workload.context,
                "kv": plan.workload.kv,
                "batch": plan.workload.batch,
                "draft_layer": plan.workload.draft_layer,
            },
            "gpus": plan.gpus,
            "host": plan.host,
            "total_experts": model.spec.total_experts(),
            "threads": estimate.resolved.machine.host.threads_for(plan.engine()),
            "forecast": forecast,
            "remedies": remedies,
            "alternatives": alternatives,
            "slower": slower,
            "needs": needs::json(&self.needs),
            "assumptions": estimate.assumptions(),
            "warnings": self.warnings,
        });
        match &plan.layout {
            Layout::Lodger { buffers, .. } => {
                let (depth, context) = (estimate.query.depth, plan.workload.context);
                report["cached_experts"] = json!(estimate.experts_at(depth));
                report["cached_experts_at_full_context"] = json!(estimate.experts_at(context));
                report["cached_experts_while_reading"] =
                    json!(plan.experts_during_prefill(&model.spec, depth));
                report["workload"]["decode"] =
                    json!(estimate.query.request.decode.unwrap_or_default());
                report["workload"]["block"] = json!(plan.workload.tentative);
                report["workload"]["parallel"] = json!(plan.workload.parallel);
                report["own_slots"] = json!(plan.cached_experts());
                report["buffers"] = buffers.iter().map(buffer).collect();
            }
            Layout::LlamaCpp(setup) => {
                report["workload"]["slots"] = json!(setup.slots);
                report["n_cpu_moe"] = json!(setup.split.n_cpu_moe);
                report["gpu_layers"] = json!(setup.split.shares);
                report["flags"] = json!(estimate.flags());
            }
        }
        report
    }

    fn alternative(&self, choice @ (other, _): &Choice) -> Value {
        json!({
            "change": other.change.to_string(),
            "verdict": other.verdict,
            "engine": other.engine.to_string(),
            "decode_tps": other.forecast.decode_tps,
            "prefill_tps": other.forecast.prefill_tps,
            "price": self.price(choice),
        })
    }
}

fn buffer(&Buffer { role, memory, bytes }: &Buffer) -> Value {
    let (role_name, memory): (&str, &str) = (role.into(), memory.into());
    let mut entry = json!({ "role": role_name, "memory": memory, "bytes": bytes });
    match role {
        Kv(layer) | Record(layer) | DiffusionWeights(layer) => entry["layer"] = json!(layer),
        Slots(slot) => entry["slot_bytes"] = json!(slot),
        _ => {}
    }
    entry
}
