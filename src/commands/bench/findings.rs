//! A measurement, with all that it is compared with.

use anyhow::Result;
use lodger::{PlannedModel, Surroundings};
use lodger_bench::{Measurement, Speeds, Trial};
use lodger_hardware_db::{Description, GpuChoice};
use lodger_model::dummy::Label;
use lodger_planner::{Bandwidth, Bytes, GpuPass, Machine, Rates, Tokens, Traffic};

use super::kernels;
use super::meters::Meters;

/// What `lodger bench` prints.
pub struct Findings<'a> {
    pub planned: &'a PlannedModel,
    /// The machine as `lodger plan` sees it, but with no calibration.
    pub machine: Machine,
    /// What the file says of itself, if it is a twin.
    pub twin: Option<Label>,
    pub trial: Trial,
    pub measurement: Measurement,
    pub meters: Meters,
    /// What a token in the middle of the reply reads.
    pub traffic: Traffic,
}

/// One test's speeds.
#[derive(Clone, Copy)]
pub struct Test<'a> {
    pub measured: &'a Speeds,
    /// Never calibrated, so that one measurement does not compound another.
    pub forecast: f64,
}

impl<'a> Findings<'a> {
    pub fn new(
        planned: &'a PlannedModel,
        description: &Description,
        trial: Trial,
        measurement: Measurement,
        meters: Meters,
    ) -> Result<Self> {
        // Loading needs no forecast, so its machine has only a guess at the RAM's speed.
        let ram = Description { gpu: GpuChoice::None, vram: None, ..description.clone() };
        let mut machine = planned.machine.clone();
        machine.host.bandwidth = Surroundings::probe(&ram)?.resolve(&ram)?.machine.host.bandwidth;
        let traffic = Traffic::of(&planned.spec, planned.plan.workload.kv, mid_reply(&trial));
        let twin = Label::read(planned.file.metadata());
        Ok(Self { planned, machine, twin, trial, measurement, meters, traffic })
    }

    pub fn prefill(&self) -> Option<Test<'_>> {
        let (Trial { prompt, depth, .. }, batch) = (self.trial, self.planned.plan.workload.batch);
        let seconds = |done: u32| {
            let rows = batch.min(Tokens(prompt.0 - done));
            f64::from(rows.0) / self.forecast(rows, Tokens(depth.0 + done))
        };
        let seconds: f64 = (0..prompt.0).step_by(batch.get()).map(seconds).sum();
        let measured = self.measurement.prefill.as_ref()?;
        Some(Test { measured, forecast: f64::from(prompt.0) / seconds })
    }

    pub fn decode(&self) -> Option<Test<'_>> {
        let measured = self.measurement.decode.as_ref()?;
        Some(Test { measured, forecast: self.forecast(Tokens(1), mid_reply(&self.trial)) })
    }

    /// On a GPU, the kernels of a token, and those of the prompt's first batch.
    pub fn kernels(&self) -> [Vec<kernels::Row>; 2] {
        let (PlannedModel { plan, spec, .. }, found) = (self.planned, &self.measurement);
        let batch = self.trial.prompt.clamp(Tokens(1), plan.workload.batch);
        let passes = [
            (&found.stages, Tokens(1), mid_reply(&self.trial)),
            (&found.batch_stages, batch, self.trial.depth),
        ];
        passes.map(|(stages, rows, depth)| {
            let pass = GpuPass::new(plan, spec, &self.machine, rows, depth);
            pass.map_or(Vec::new(), |pass| kernels::rows(stages, &pass))
        })
    }

    /// The share of decoding's experts that the GPU held, if there was decoding.
    pub fn hit_rate(&self) -> Option<f64> {
        self.measurement.decode.as_ref().map(|_| self.measurement.experts.hit_rate())
    }

    /// The part of a token's bytes that the CPU reads. The GPU reads the rest.
    pub fn bytes_from_ram(&self) -> Bytes {
        let misses = 1.0 - self.measurement.experts.hit_rate();
        match self.planned.gpu {
            Some(_) => Bytes((self.traffic.experts.0 as f64 * misses) as u64),
            None => self.traffic.total(),
        }
    }

    /// The rate at which decoding read these `bytes` of each token.
    pub fn reading(&self, bytes: Bytes) -> Option<Bandwidth> {
        Some(Bandwidth(bytes.0 as f64 * self.measurement.decode.as_ref()?.median() / 1e9))
    }

    /// The measured rate of the memory that holds the dense weights.
    pub fn memory(&self) -> Option<Bandwidth> {
        match self.planned.gpu {
            Some(_) => self.meters.gpu.map(|gpu| gpu.memory),
            None => self.meters.ram,
        }
    }

    fn forecast(&self, rows: Tokens, depth: Tokens) -> f64 {
        let PlannedModel { plan, spec, .. } = self.planned;
        Rates::LODGER.tokens_per_second(plan, spec, &self.machine, rows, depth)
    }
}

/// A token's cost grows evenly with its depth, so the middle of a reply stands for all of it.
fn mid_reply(trial: &Trial) -> Tokens {
    Tokens(trial.depth.0 + trial.reply.0 / 2)
}
