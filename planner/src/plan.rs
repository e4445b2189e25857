//! A plan: where everything lives, and whether it all fits.

use std::num::NonZeroUsize;
use std::str::FromStr;

use lodger_model::Spec;
use lodger_model::units::ParseError;
use serde::Serialize;

use crate::llama_cpp::Setup;
use crate::{Api, Assumption, Buffer, Gpu, Host, Ledger, Machine, Placement, Site, Workload};

/// How a model runs on a machine, from worst to best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Verdict {
    /// A device has too little memory.
    TooBig,
    /// It runs on the CPU alone.
    Cpu,
    /// Some of it is on a GPU, and the rest in RAM.
    Offload,
    /// The GPUs hold all but the embedding table.
    Resident,
}

/// A program that runs models.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum EngineKind {
    /// lodger's own, which places single experts on one GPU.
    Lodger,
    /// llama.cpp's server, which places whole layers on any GPUs.
    #[strum(serialize = "llama.cpp")]
    LlamaCpp,
}

impl FromStr for EngineKind {
    type Err = ParseError;

    fn from_str(name: &str) -> Result<Self, ParseError> {
        match name.trim().to_lowercase().replace(['.', '-', '_'], "").as_str() {
            "lodger" => Ok(Self::Lodger),
            "llamacpp" | "llama" | "llamaserver" => Ok(Self::LlamaCpp),
            _ => Err(ParseError("expected lodger or llama.cpp")),
        }
    }
}

/// What an engine needs to know in order to follow a plan.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Layout {
    /// The allocator's list.
    Lodger {
        /// Where the model runs.
        placement: Placement,
        /// Exactly what [`buffers::list`](crate::buffers::list) gives.
        buffers: Vec<Buffer>,
    },
    /// llama-server's settings.
    LlamaCpp(Setup),
}

/// One model on one machine under one workload, with its sums.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Plan {
    /// Whether it fits, and how.
    pub verdict: Verdict,
    /// What the buffers are sized for.
    pub workload: Workload,
    /// Where everything lives.
    pub layout: Layout,
    /// How lodger's engine reaches its GPU, if it has one.
    pub api: Option<Api>,
    /// The sums on each GPU that is used.
    pub gpus: Vec<Ledger>,
    /// The sums in RAM.
    pub host: Ledger,
    /// What the planner chose.
    pub assumptions: Vec<Assumption>,
}

impl Host {
    /// The threads that `engine` gets. llama.cpp's work in lockstep, so that a slow core holds all
    /// of them up, while lodger's take work as they come free.
    pub fn threads_for(&self, engine: EngineKind) -> NonZeroUsize {
        let idle = if engine == EngineKind::LlamaCpp { self.efficiency_cores } else { 0 };
        NonZeroUsize::new(self.threads.get().saturating_sub(idle)).unwrap_or(self.threads)
    }
}

impl Plan {
    /// Adds the devices up. The plan gets `verdict` if they all have room.
    pub(crate) fn sum_up(
        verdict: Verdict,
        workload: Workload,
        layout: Layout,
        mut gpus: Vec<(Ledger, &Gpu)>,
        mut host: Ledger,
    ) -> Self {
        for (sums, gpu) in &mut gpus {
            sums.add_up();
            if gpu.site == Site::Unified {
                host.extras.shared += sums.total;
            }
        }
        host.add_up();
        let gpus: Vec<_> = gpus.into_iter().map(|(sums, _)| sums).collect();
        let fits = gpus.iter().chain([&host]).all(Ledger::fits);
        let verdict = if fits { verdict } else { Verdict::TooBig };
        Self { verdict, workload, layout, api: None, gpus, host, assumptions: Vec::new() }
    }

    /// Whether every device has room.
    pub fn fits(&self) -> bool {
        self.verdict != Verdict::TooBig
    }

    /// The engine that it is for.
    pub fn engine(&self) -> EngineKind {
        match self.layout {
            Layout::Lodger { .. } => EngineKind::Lodger,
            Layout::LlamaCpp(_) => EngineKind::LlamaCpp,
        }
    }

    /// llama-server's settings, if the plan is for that.
    pub fn setup(&self) -> Option<&Setup> {
        match &self.layout {
            Layout::Lodger { .. } => None,
            Layout::LlamaCpp(setup) => Some(setup),
        }
    }

    /// Whether whole layers, attention included, are left to the CPU beside a GPU.
    pub(crate) fn spills_layers(&self, spec: &Spec) -> bool {
        !self.gpus.is_empty() && self.setup().is_some_and(|setup| !setup.split.is_complete(spec))
    }

    /// Whether it fits without that.
    pub(crate) fn fits_whole(&self, spec: &Spec) -> bool {
        self.fits() && !self.spills_layers(spec)
    }

    /// The GPU of `machine` that it uses, if it is for lodger's engine and uses one.
    pub fn gpu<'a>(&self, machine: &'a Machine) -> Option<&'a Gpu> {
        let used = self.gpus.first().filter(|_| self.setup().is_none())?;
        let is_it =
            |gpu: &&Gpu| gpu.suits_lodger() && gpu.name == used.name && gpu.memory == used.budget;
        machine.gpus.iter().find(is_it).or(machine.gpu())
    }

    /// The sums of each device in use, the GPUs first.
    pub fn ledgers(&self) -> impl Iterator<Item = &Ledger> {
        self.gpus.iter().chain([&self.host])
    }
}

/// The greatest of `1..=most` that `holds`, or 0. It must hold below wherever it holds.
///
/// The answer, unless it is 0, is the last value for which `holds` said yes.
pub fn greatest(most: usize, holds: impl FnMut(usize) -> bool) -> usize {
    greatest_near(most, &[], holds)
}

/// The same, trying those `guesses` first that are still open.
pub(crate) fn greatest_near(
    most: usize,
    guesses: &[usize],
    mut holds: impl FnMut(usize) -> bool,
) -> usize {
    let (mut low, mut high, mut guesses) = (0, most, guesses.iter().copied());
    while low < high {
        let open = guesses.find(|guess| (low + 1..=high).contains(guess));
        let middle = open.unwrap_or((low + high).div_ceil(2));
        if holds(middle) {
            low = middle;
        } else {
            high = middle - 1;
        }
    }
    low
}
