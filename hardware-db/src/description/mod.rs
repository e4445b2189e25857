//! Joins what the user said about a machine to what the probe found.

mod gpus;
mod host;
mod real;

use std::num::NonZeroUsize;

use lodger_planner::units::exact_size;
use lodger_planner::{Api, Assumption, Backend, Bandwidth, Budget, Bytes, Gpu, Machine, Site};

use crate::{CardSpec, Catalog, Error, GpuChoice, Os, Probe, allowance, rank_for_lodger};

/// What the user said about the machine.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Description {
    /// The GPUs.
    pub gpu: GpuChoice,
    /// How lodger's engine is to reach a GPU. With none, CUDA comes before Vulkan.
    pub backend: Option<Api>,
    /// Each GPU's size; for a real GPU, a cap; beside unified memory, the GPU's limit.
    pub vram: Option<Bytes>,
    /// The installed RAM.
    pub ram: Option<Bytes>,
    /// The RAM's peak rate.
    pub ram_speed: Option<Bandwidth>,
    /// The system.
    pub os: Option<Os>,
    /// The headroom on each GPU.
    pub reserve: Option<Bytes>,
    /// The threads that compute.
    pub threads: Option<NonZeroUsize>,
}

/// A whole machine, with what had to be assumed about it.
#[derive(Clone, Debug, PartialEq)]
pub struct Resolved {
    /// The machine.
    pub machine: Machine,
    /// Its system.
    pub os: Os,
    /// Whether its CPU is this machine's.
    pub is_here: bool,
    /// Whether llama.cpp has to be told its GPUs by name, as it would find others.
    pub names_devices: bool,
    /// What the description left open.
    pub assumptions: Vec<Assumption>,
}

impl Description {
    /// The machine to plan for, which need not be this one.
    pub fn resolve(&self, probe: &Probe, catalog: &Catalog) -> Result<Resolved, Error> {
        let mut resolver = Resolver::new(self, probe, catalog)?;
        let gpus = resolver.gpus()?;
        resolver.finish(gpus)
    }

    /// The machine to run on, whose GPUs are all real. Naming another GPU caps them at its size.
    pub fn resolve_here(&self, probe: &Probe, catalog: &Catalog) -> Result<Resolved, Error> {
        let mut resolver = Resolver::new(self, probe, catalog)?;
        let gpus = resolver.gpus_here()?;
        resolver.finish(gpus)
    }
}

struct Resolver<'a> {
    said: &'a Description,
    probe: &'a Probe,
    catalog: &'a Catalog,
    os: Os,
    /// Whether the plan is for another computer, of whose CPU the probe says nothing.
    is_elsewhere: bool,
    /// The year of the newest GPU that was named.
    year: Option<u16>,
    /// The machine's chip, if the plan is for the GPU in it.
    chip: Option<&'a CardSpec>,
    /// The RAM, if a GPU shares it.
    shared_ram: Option<Budget>,
    assumptions: Vec<Assumption>,
}

impl<'a> Resolver<'a> {
    fn new(said: &'a Description, probe: &'a Probe, catalog: &'a Catalog) -> Result<Self, Error> {
        if said.vram == Some(Bytes::ZERO) {
            return Err(Error::NoMemory("--vram"));
        }
        if said.ram == Some(Bytes::ZERO) {
            return Err(Error::NoMemory("--ram"));
        }
        let os = said.os.unwrap_or(probe.os);
        let (is_elsewhere, assumptions) = (os != probe.os, Vec::new());
        let (year, chip, shared_ram) = (None, None, None);
        Ok(Self { said, probe, catalog, os, is_elsewhere, year, chip, shared_ram, assumptions })
    }

    fn assume(&mut self, option: &'static str, value: impl ToString, reason: impl Into<String>) {
        let assumption = Assumption::new(option, value, reason);
        if !self.assumptions.contains(&assumption) {
            self.assumptions.push(assumption);
        }
    }

    fn finish(mut self, mut gpus: Vec<Gpu>) -> Result<Resolved, Error> {
        // This is the order in which llama.cpp counts them.
        gpus.sort_by_key(|gpu| gpu.address().is_none());
        leave_to_the_preferred(&mut gpus);
        for Gpu { memory, .. } in &mut gpus {
            let Budget { capacity, .. } = *memory;
            memory.reserve = self.said.reserve.unwrap_or(allowance::reserve(capacity));
            if memory.reserve >= capacity {
                return Err(Error::ReserveTooLarge { reserve: memory.reserve, capacity });
            }
            if self.said.reserve.is_none() {
                self.assume("--reserve", exact_size(memory.reserve), "headroom for other programs");
            }
        }
        let machine = Machine { gpus, host: self.host()?, calibrations: Vec::new() };
        self.assumptions.sort_by_key(|assumption| assumption.option);
        let is_others = |gpu: &Gpu| gpu.device.is_some() && gpu.backend != Backend::Cuda;
        let has_several = self.probe.gpus.as_ref().is_ok_and(|seen| seen.len() > 1);
        let names_devices =
            self.names_devices() || (has_several && machine.gpus.iter().any(is_others));
        let (os, is_here) = (self.os, !self.is_elsewhere);
        Ok(Resolved { machine, os, is_here, names_devices, assumptions: self.assumptions })
    }
}

/// Of GPUs that were named together, lodger's engine keeps only those that rank first.
fn leave_to_the_preferred(gpus: &mut [Gpu]) {
    let rank = |gpu: &Gpu| rank_for_lodger(gpu.api, gpu.site != Site::Unified);
    let best = gpus.iter().filter(|gpu| gpu.suits_lodger()).map(rank).min();
    gpus.iter_mut().filter(|gpu| Some(rank(gpu)) > best).for_each(|gpu| gpu.api = None);
}
