//! The time of a pass in lodger's engine, where the GPU, PCIe and the CPU work side by side.
//!
//! Long steps that overlap are combined as the root of the sum of their squares: they never do so fully.

use lodger_model::{Experts, Layer, Spec};

use super::Rates;
use super::kernel::{Kernel, multiprocessors};
use super::launches::Launches;
use super::loss::Loss;
use super::pass::{Pass, Work, miss_rate};
use super::rates::RAM_SHARE;
use crate::buffers::{CROWDED_TOKENS, THIN_TOKENS};
use crate::{DriverModel, Gpu, Machine, Plan, Stage, Tokens};

/// An expert in RAM that at most this many rows chose is computed there.
const THIN_ROWS: f64 = THIN_TOKENS as f64;
/// A launch and a wait for it, as measured under WSL2 (issue 488 of ahrefs/ocannl). Linux is charged
/// as much, for want of a figure.
const ROUND_TRIP_SECONDS: f64 = 15e-6;
/// The GPU is idle for an estimated 0.32 ms between passes, while the host samples and embeds.
const GAP_SECONDS: f64 = 0.32e-3;

/// The time of `pass` on the CPU alone. Its kernels were never timed on a Mac, so there it is
/// taken to be what llama.cpp's would take.
pub(super) fn on_cpu(pass: &Pass) -> f64 {
    let is_mac = pass.machine.host.is_apple;
    let pass = if is_mac { &Pass { rates: &Rates::LLAMA_CPP, ..*pass } } else { pass };
    let layer = |block: &Layer| {
        let routed = block.experts().map_or(0.0, |experts| pass.on(None, pass.experts(&experts)));
        let dense = pass.on(None, pass.weights(block.dense)) + pass.on(None, pass.memory(block));
        dense + routed + if is_mac { pass.launches(None, block) } else { 0.0 }
    };
    pass.spec.layers.iter().map(layer).sum::<f64>() + pass.head(None)
}

/// A pass of lodger's engine on a GPU, kernel by kernel.
#[derive(Clone)]
pub struct GpuPass<'a> {
    /// Each layer's kernels.
    pub layers: Vec<Vec<Kernel>>,
    /// Those before and after the layers.
    pub ends: Vec<Kernel>,
    /// The seconds from a router's choice to the next kernel that the host launches, if no expert is missed.
    pub handoff: f64,
    /// How many layers have their experts pinned, the first ones.
    pub pinned_layers: usize,
    /// The share of the routed experts that the GPU holds.
    cached: f64,
    gpu: &'a Gpu,
    loss: Loss,
    pass: Pass<'a>,
}

impl<'a> GpuPass<'a> {
    /// A pass of `rows` tokens that follow `depth` others. `None` unless `plan` is lodger's, for a GPU.
    pub fn new(
        plan: &'a Plan,
        spec: &'a Spec,
        machine: &'a Machine,
        rows: Tokens,
        depth: Tokens,
    ) -> Option<Self> {
        Self::of(Pass::new(plan, spec, machine, &Rates::LODGER, rows.0, depth))
    }

    pub(super) fn of(pass: Pass<'a>) -> Option<Self> {
        let Pass { plan, spec, machine, .. } = pass;
        let (rows, depth) = (Tokens(pass.rows as u32), Tokens(pass.depth as u32));
        let gpu = plan.gpu(machine)?;
        let network = spec.network.as_ref().ok()?;
        let sizes = &network.geometry;
        let launches = Launches { pass, sizes, multiprocessors: multiprocessors(gpu) };
        let layers = network.layers.iter().zip(&spec.layers);
        // Windows' driver has to be asked to submit, which is a second trip into the system.
        let trips = if machine.host.driver_model == DriverModel::Direct { 1.0 } else { 2.0 };
        let loss = Loss::on(gpu, pass.rows);
        Some(Self {
            layers: layers.map(|(layer, block)| launches.layer(layer, block)).collect(),
            ends: launches.ends(network.head),
            handoff: loss.launching * trips * ROUND_TRIP_SECONDS,
            pinned_layers: plan.pinned_layers(network),
            cached: plan.experts_during_pass(spec, rows, depth) as f64
                / spec.total_experts().max(1) as f64,
            gpu,
            loss,
            pass,
        })
    }

    /// Every launch.
    pub fn kernels(&self) -> impl Iterator<Item = &Kernel> {
        self.layers.iter().flatten().chain(&self.ends)
    }

    /// What these `kernels` take, one after another.
    pub fn seconds_of<'k>(&self, kernels: impl IntoIterator<Item = &'k Kernel>) -> f64 {
        let driver = self.pass.machine.host.driver_model;
        kernels.into_iter().map(|kernel| kernel.seconds(self.gpu, driver, &self.loss)).sum()
    }

    /// What the whole pass takes, with the host's part in it.
    pub fn seconds(&self) -> f64 {
        let layers = (0..self.layers.len()).map(|index| self.layer(index));
        layers.sum::<f64>() + self.seconds_of(&self.ends) + GAP_SECONDS
    }

    fn layer(&self, index: usize) -> f64 {
        let kernels = &self.layers[index];
        let [dense, routed] = [false, true].map(|is_expert| {
            self.seconds_of(kernels.iter().filter(|it| (it.stage == Stage::Experts) == is_expert))
        });
        let (gpu, uncached) = (self.gpu, 1.0 - self.cached);
        let Some(experts) = self.pass.spec.layers[index].experts().filter(|_| uncached > 0.0)
        else {
            return dense + routed;
        };
        let direct = Rates { ram_copy_share: RAM_SHARE, ..Rates::LODGER };
        let rates = if index < self.pinned_layers { &direct } else { self.pass.rates };
        let pass = Pass { rates, ..self.pass };
        if pass.rows * experts.chosen_share() >= CROWDED_TOKENS as f64 {
            let copying = pass.fetch(gpu, experts.weights.bytes.0 as f64 * uncached);
            return (dense + routed).hypot(copying) + self.handoff;
        }
        // The cache follows decode, which says little about a prompt. Nor can it do worse than chance.
        let is_decode = pass.rows == pass.outputs;
        let missed = if is_decode { miss_rate(self.cached).min(uncached) } else { uncached };
        let (misses, thin) = (pass.experts(&experts).times(missed), Thin::among(&pass, &experts));
        let in_place = Work { bytes: misses.bytes * thin.experts, ..misses.times(thin.choices) };
        // Every row goes down to the host, and a result comes back for each choice that it computed.
        let rows = pass.rows * (pass.spec.width * size_of::<f32>()) as f64;
        let crossing = misses.bytes * (1.0 - thin.experts)
            + rows * experts.used as f64 * missed * thin.choices;
        let on_host = pass.on(None, in_place) + pass.fetch(gpu, crossing);
        // The GPU's experts hide the handoff. A layer that misses at all misses a whole expert.
        let chance = 1.0 - (1.0 - missed).powf(pass.rows * experts.used as f64);
        dense
            + pass.fetch(gpu, rows)
            + (1.0 - chance) * routed.max(self.handoff)
            + chance * routed.max(self.handoff + on_host / chance)
    }
}

/// The chosen experts that have at most [`THIN_ROWS`] rows.
struct Thin {
    /// Their share of all that were chosen.
    experts: f64,
    /// Their share of the choices.
    choices: f64,
}

impl Thin {
    /// Routing is skewed, so the rows of a chosen expert are taken to be distributed geometrically.
    fn among(pass: &Pass, experts: &Experts) -> Self {
        if pass.rows <= THIN_ROWS {
            return Self { experts: 1.0, choices: 1.0 };
        }
        let mean_rows = pass.rows * experts.chosen_share() / pass.touched(experts);
        let busy = (1.0 - mean_rows.recip()).powf(THIN_ROWS);
        Self { experts: 1.0 - busy, choices: 1.0 - busy * (THIN_ROWS + mean_rows) / mean_rows }
    }
}
