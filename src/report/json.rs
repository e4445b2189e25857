//! A report for scripts. Sizes are bytes.

use lodger_planner::{Buffer, Layout, Role};
use serde_json::{Value, json};

use super::Report;
use crate::answer::Choice;

impl Report<'_> {
    /// The whole report.
    pub fn json(&self) -> Value {
        let answer = self.answer;
        let (model, plan) = (answer.model, &answer.plan);
        let forecast = answer.forecast.map(|forecast| {
            let mut fields = json!(forecast);
            fields["measured"] = json!(forecast.calibration.is_some());
            fields["by_depth"] = json!(answer.speeds());
            fields["llama_cpp"] = json!(answer.llama_cpp_forecast());
            fields
        });
        let others: Value =
            self.alternatives.iter().map(|choice| self.alternative(choice)).collect();
        let (remedies, alternatives) =
            if plan.fits() { (json!([]), others) } else { (others, json!([])) };
        let mut report = json!({
            "verdict": plan.verdict,
            "engine": plan.engine().to_string(),
            "model": {
                "name": model.shape.name,
                "architecture": model.shape.architecture,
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
            },
            "gpus": plan.cards,
            "host": plan.host,
            "total_experts": model.shape.total_experts(),
            "threads": answer.resolved.machine.host.threads,
            "forecast": forecast,
            "remedies": remedies,
            "alternatives": alternatives,
            "assumptions": answer.assumptions(),
            "warnings": self.warnings,
        });
        match &plan.layout {
            Layout::Lodger { buffers, .. } => {
                let (depth, context) = (answer.question.depth, plan.workload.context);
                report["cached_experts"] = json!(answer.experts_at(depth));
                report["cached_experts_at_full_context"] = json!(answer.experts_at(context));
                report["cached_experts_while_reading"] =
                    json!(plan.experts_while_reading(&model.shape, depth));
                report["workload"]["decode"] = json!(answer.request.decode.unwrap_or_default());
                report["workload"]["block"] = json!(plan.workload.tentative);
                report["own_slots"] = json!(plan.cached_experts());
                report["buffers"] = buffers.iter().map(buffer).collect();
            }
            Layout::LlamaCpp(setup) => {
                report["workload"]["slots"] = json!(setup.slots);
                report["n_cpu_moe"] = json!(setup.split.n_cpu_moe);
                report["gpu_layers"] = json!(setup.split.shares);
                report["flags"] = json!(answer.flags());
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
    let mut entry =
        json!({ "role": variant_name(role), "memory": variant_name(memory), "bytes": bytes });
    match role {
        Role::Kv(layer)
        | Role::Recurrent(layer)
        | Role::Record(layer)
        | Role::PreviewWeights(layer) => {
            entry["layer"] = json!(layer);
        }
        Role::Slots(slot) => entry["slot_bytes"] = json!(slot),
        _ => {}
    }
    entry
}

/// `SlotTable` as `slot_table`, and `Kv(3)` as `kv`.
fn variant_name(variant: impl std::fmt::Debug) -> String {
    let mut name = String::new();
    for letter in format!("{variant:?}").chars().take_while(char::is_ascii_alphabetic) {
        if letter.is_ascii_uppercase() && !name.is_empty() {
            name.push('_');
        }
        name.push(letter.to_ascii_lowercase());
    }
    name
}
