//! A measurement, for scripts. Sizes are bytes, and what was not measured is null.

use lodger_planner::Bandwidth;
use serde_json::{Value, json};

use super::findings::Findings;
use super::keep::Kept;
use super::stages;

impl Findings<'_> {
    /// The whole report.
    pub fn json(&self, kept: &Kept) -> Value {
        let Self { planned, trial, traffic, meters, .. } = self;
        let (prefill, decode, plan) = (self.prefill(), self.decode(), &planned.plan);
        let gbs = |rate: Option<Bandwidth>| rate.map(|rate| rate.0);
        let (in_ram, [kernels, prefill_kernels]) = (self.bytes_from_ram(), self.kernels());
        let gpu = plan.gpus.first().map(|gpu| {
            json!({
                "name": gpu.name,
                "backend": plan.api,
                "decode_gbs": gbs(self.reading(traffic.total().saturating_sub(in_ram))),
                "memory_gbs": gbs(self.memory()),
                "link_gbs": gbs(meters.gpu.and_then(|gpu| gpu.link)),
                "planned_bytes": gpu.total,
                "used_bytes": meters.used,
                "cached_experts": plan.experts_while_decoding(&planned.spec, trial.depth),
            })
        });
        json!({
            "prefill_tps": prefill.map(|test| test.measured.median()),
            "decode_tps": decode.map(|test| test.measured.median()),
            "decode_gbs": gbs(self.reading(traffic.total())),
            "memory_gbs": gbs(self.memory()),
            "prefill_range": prefill.map(|test| test.measured.range()),
            "decode_range": decode.map(|test| test.measured.range()),
            "prefill_samples": prefill.map(|test| test.measured.all()),
            "decode_samples": decode.map(|test| test.measured.all()),
            "forecast": {
                "prefill_tps": prefill.map(|test| test.forecast),
                "decode_tps": decode.map(|test| test.forecast),
            },
            "cache_hit_rate": self.hit_rate(),
            "token_bytes": traffic.total(),
            "stages": stages::json(&self.measurement.stages),
            "kernels": kernels,
            "prefill_kernels": prefill_kernels,
            "prefill_stages": stages::json(&self.measurement.prefill_stages),
            "card": gpu,
            "ram": { "decode_gbs": gbs(self.reading(in_ram)), "memory_gbs": gbs(meters.ram) },
            "model": {
                "name": planned.spec.name,
                "path": planned.file.path().to_string_lossy(),
                "bytes": planned.file.file_bytes(),
                "layers": planned.network.layers.len(),
                "total_experts": planned.network.total_experts(),
            },
            "twin": self.twin,
            "verdict": plan.verdict,
            "threads": planned.threads,
            "workload": {
                "context": plan.workload.context,
                "kv": plan.workload.kv,
                "batch": plan.workload.batch,
            },
            "prompt_tokens": trial.prompt,
            "answer_tokens": trial.reply,
            "depth": trial.depth,
            "repetitions": trial.repetitions,
            "saved": { "prefill": kept.prefill, "decode": kept.decode },
        })
    }
}
