//! The published speeds, each with the plan that it was measured under.

use std::fs;
use std::num::NonZeroUsize;

use anyhow::{Context, Result};
use lodger_hardware_db::{Catalog, Description, GpuChoice, Os, Probe};
use lodger_model::Spec;
use lodger_planner::{
    Backend, Bytes, EngineKind, KvType, Machine, Plan, PlanRequest, Rates, Tokens,
};
use serde::Deserialize;

use crate::{presets, workspace};

const TABLE: &str = "xtask/data/measured-speeds.yaml";
const DEFAULT_BATCH: Tokens = Tokens(512);
/// llama-bench decodes this many tokens.
const DECODED: u32 = 128;

/// Decode, or prefill.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    Decode,
    Prefill,
}

/// One published figure.
pub struct Measurement {
    /// Whose it is.
    pub machine_name: String,
    /// The file and the settings, for people.
    pub setting: String,
    pub phase: Phase,
    pub tokens_per_second: f64,
    spec: Spec,
    machine: Machine,
    plan: Plan,
    rows: Tokens,
    depth: Tokens,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Published {
    name: String,
    gpu: String,
    teraflops: Option<f64>,
    ram_speed: Option<String>,
    threads: Option<NonZeroUsize>,
    #[expect(dead_code, reason = "every machine must have its sources")]
    sources: Vec<String>,
    runs: Vec<Run>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Run {
    model: String,
    gpu: Option<String>,
    /// Given only if it is not the catalog's.
    backend: Option<Backend>,
    threads: Option<NonZeroUsize>,
    /// Given only if the experts were placed to fit it.
    context: Option<Tokens>,
    #[serde(default)]
    n_cpu_moe: usize,
    kv: Option<KvType>,
    batch: Option<Tokens>,
    #[serde(default)]
    depth: Tokens,
    prompt: Option<Tokens>,
    prefill: Option<f64>,
    decode: Option<f64>,
}

impl Measurement {
    /// The back end of its GPU, if it has one.
    pub fn backend(&self) -> Option<Backend> {
        self.machine.gpus.first().map(|gpu| gpu.backend)
    }

    /// Whether it is a Mac's, on the GPU or the CPU.
    pub fn is_apple(&self) -> bool {
        self.machine.host.is_apple
    }

    /// Whether some experts were in RAM, beside a GPU.
    pub fn offloads(&self) -> bool {
        self.backend().is_some() && self.plan.setup().is_some_and(|it| it.split.n_cpu_moe > 0)
    }

    /// Whether its model has experts.
    pub fn has_experts(&self) -> bool {
        self.spec.has_experts()
    }

    /// The forecast over the measurement.
    pub fn ratio(&self, rates: &Rates) -> f64 {
        let Self { plan, spec, machine, rows, depth, .. } = self;
        rates.tokens_per_second(plan, spec, machine, *rows, *depth) / self.tokens_per_second
    }
}

pub fn read() -> Result<Vec<Measurement>> {
    let table: Vec<Published> =
        lodger_files::yaml::parse(&fs::read_to_string(workspace::root().join(TABLE))?)?;
    let (library, catalog) = (presets::library("measured-files")?, Catalog::default());
    let mut all = Vec::new();
    for published in &table {
        for run in &published.runs {
            let spec = presets::preset(&library, &run.model)?.spec()?;
            let machine = machine(published, run, &catalog)?;
            let plan = run.request().plan(&spec, &machine).context(published.name.clone())?;
            let batch = plan.workload.batch;
            let (start, length) = run.prompt.map_or((0, run.depth), |length| (run.depth.0, length));
            let rows = batch.min(length).max(Tokens(1));
            let figures = [
                (Phase::Decode, run.decode, Tokens(1), run.depth.0 + DECODED / 2),
                (Phase::Prefill, run.prefill, rows, start + length.0.saturating_sub(rows.0) / 2),
            ];
            for (phase, speed, rows, depth) in figures {
                all.extend(speed.map(|tokens_per_second| Measurement {
                    machine_name: published.name.clone(),
                    setting: run.setting(&plan),
                    phase,
                    tokens_per_second,
                    spec: spec.clone(),
                    machine: machine.clone(),
                    plan: plan.clone(),
                    rows,
                    depth: Tokens(depth),
                }));
            }
        }
    }
    Ok(all)
}

/// What lodger makes of the machine when it is named on another one.
fn machine(published: &Published, run: &Run, catalog: &Catalog) -> Result<Machine> {
    let description = Description {
        gpu: GpuChoice::parse(&[run.gpu.as_ref().unwrap_or(&published.gpu)])?,
        os: published.name.starts_with("Apple").then_some(Os::Macos),
        ram: Some(Bytes::gib(256)),
        ram_speed: published.ram_speed.as_deref().map(str::parse).transpose()?,
        threads: run.threads.or(published.threads),
        ..Description::default()
    };
    let (gpus, cores) = (Ok(Vec::new()), NonZeroUsize::MIN);
    let nowhere = Probe {
        os: Os::Linux,
        is_wsl: false,
        gpus,
        ram: None,
        cores,
        efficiency_cores: 0,
        ram_rate: || None,
    };
    let mut machine = description.resolve(&nowhere, catalog)?.machine;
    for gpu in &mut machine.gpus {
        gpu.backend = run.backend.unwrap_or(gpu.backend);
        gpu.speed.teraflops = published.teraflops.unwrap_or(gpu.speed.teraflops);
    }
    Ok(machine)
}

impl Run {
    fn request(&self) -> PlanRequest {
        PlanRequest {
            engine: Some(EngineKind::LlamaCpp),
            context: self.context,
            kv: self.kv.or(Some(KvType::F16)),
            batch: self.batch.or(Some(DEFAULT_BATCH)),
            n_cpu_moe: self.context.is_none().then_some(self.n_cpu_moe),
            ..PlanRequest::default()
        }
    }

    fn setting(&self, plan: &Plan) -> String {
        let model = self.model.replace("timed:", "qwen3.6:");
        let backend = self.backend.map(|it| format!(", {it:?}")).unwrap_or_default();
        let in_ram = match plan.setup().filter(|_| !plan.gpus.is_empty()) {
            Some(setup) => setup.split.n_cpu_moe.to_string(),
            None => "CPU".to_owned(),
        };
        format!("{model}{backend} | {in_ram} | {} | {}", plan.workload.batch.0, self.depth)
    }
}
