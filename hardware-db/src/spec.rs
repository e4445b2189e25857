//! One entry of the catalog.

use std::collections::HashMap;
use std::num::NonZeroUsize;

use lodger_planner::{Api, Backend, Bandwidth, Budget, Bytes, Gpu, GpuSpeed, Site};
use serde::{Deserialize, Serialize};

use crate::names::{Maker, Name};
use crate::{Os, allowance, design};

/// The oldest compute capability that lodger's kernels are built for.
const LEAST_CAPABILITY: f64 = 7.5;
/// More than any card or chip has, and little enough to show a size that was meant as MiB.
const MOST_GIB: f64 = 2048.0;

/// One size of one card, or a chip with unified memory in all its sizes.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a card, with keys such as name, gib and bandwidth")]
pub struct CardSpec {
    /// The name, which other sizes of the card share.
    pub name: String,
    #[serde(default)]
    aliases: Vec<String>,
    gib: Option<f64>,
    #[serde(default)]
    sizes: Vec<f64>,
    /// What llama.cpp drives it with.
    #[serde(default = "cuda")]
    pub backend: Backend,
    /// Its CUDA compute capability, if it has one.
    pub capability: Option<f64>,
    /// Whether it has a driver for Vulkan 1.3, as nearly all have.
    vulkan: Option<bool>,
    pub(crate) year: Option<u16>,
    total_mib: Option<u64>,
    #[serde(default)]
    free_mib: HashMap<Os, u64>,
    bandwidth: f64,
    teraflops: f64,
    pcie: Option<Pcie>,
    pub(crate) cores: Option<NonZeroUsize>,
    /// Where its figures were published.
    #[serde(default)]
    pub sources: Vec<String>,
}

fn cuda() -> Backend {
    Backend::Cuda
}

/// A PCI Express link.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, derive_more::Display)]
#[serde(deny_unknown_fields)]
#[display("{generation}.0 x{lanes}")]
pub struct Pcie {
    /// From 1 to 7.
    pub generation: u8,
    /// Its width.
    pub lanes: u8,
}

impl CardSpec {
    /// The size on the box; of a chip with unified memory, the usual one.
    pub fn size(&self) -> Bytes {
        let gib = self.sizes().first().copied().unwrap_or_default();
        Bytes::mib((gib * 1024.0).round() as u64)
    }

    /// The same in whole GiB, as names give it.
    pub fn gib(&self) -> u64 {
        self.size().0 / Bytes::gib(1).0
    }

    /// The sizes in GiB that this entry stands for, the usual one first.
    pub fn sizes(&self) -> &[f64] {
        if self.is_unified() { &self.sizes } else { self.gib.as_slice() }
    }

    /// Whether it shares the system's RAM.
    pub fn is_unified(&self) -> bool {
        !self.sizes.is_empty()
    }

    /// How lodger's engine reaches it, under the `named` back end or else unasked.
    pub fn api(&self, named: Option<Api>) -> Option<Api> {
        let has_cuda = self.backend == Backend::Cuda
            && self.capability.is_none_or(|is| is >= LEAST_CAPABILITY);
        // A Mac's Vulkan has never been run.
        let has_vulkan =
            self.vulkan != Some(false) && (named.is_some() || self.backend != Backend::Metal);
        let apis = [has_cuda.then_some(Api::Cuda), has_vulkan.then_some(Api::Vulkan)];
        apis.into_iter().flatten().find(|&api| named.is_none_or(|named| named == api))
    }

    /// Its link to the host, unless its memory is unified.
    pub fn pcie(&self) -> Option<Pcie> {
        (!self.is_unified()).then(|| self.pcie.unwrap_or(Pcie::USUAL))
    }

    /// Its memory when idle, in its usual size and with no headroom yet.
    pub fn memory(&self, os: Os) -> Budget {
        if self.is_unified() {
            return self.share_of(self.ram(self.size(), os));
        }
        let estimate = allowance::gpu(self.capacity(), os);
        // With no desktop on the card, all that Linux lacks is the driver's.
        let driver = self.unavailable(Os::Linux).unwrap_or(estimate.driver);
        let in_use = self.unavailable(os).map_or(estimate.in_use, |all| all.saturating_sub(driver));
        Budget { driver, in_use, ..estimate }
    }

    /// Whether [`memory`](Self::memory) comes from a log on `os`, and not from an estimate.
    pub fn is_measured(&self, os: Os) -> bool {
        self.free_mib.contains_key(&os)
    }

    /// Its peak rates.
    pub fn speed(&self) -> GpuSpeed {
        let bandwidth = Bandwidth(self.bandwidth);
        let link = self.pcie().map_or(bandwidth, Pcie::bandwidth);
        GpuSpeed {
            bandwidth,
            link,
            teraflops: self.teraflops,
            design: design::of(&self.name, self.capability),
        }
    }

    /// This card, in a slot and with that `memory`.
    pub(crate) fn gpu(&self, memory: Budget) -> Gpu {
        let (name, speed, api) = (self.name.clone(), self.speed(), self.api(None));
        let (backend, site) = (self.backend, Site::Slot);
        Gpu { name, uuid: None, device: None, memory, speed, backend, site, api }
    }

    /// Whether it is a GPU that comes in many processors, and is as fast as whatever RAM they have.
    pub(crate) fn follows_ram(&self) -> bool {
        let is_amds_or_intels = [Backend::Rocm, Backend::Vulkan].contains(&self.backend);
        self.is_unified() && is_amds_or_intels && self.cores.is_none()
    }

    /// The RAM of an idle machine that has this chip and `size`.
    pub(crate) fn ram(&self, size: Bytes, os: Os) -> Budget {
        match self.unavailable(os).filter(|_| size == self.size()) {
            Some(in_use) => Budget { capacity: self.capacity(), in_use, ..Budget::default() },
            None => allowance::ram(size, os),
        }
    }

    /// The part of `ram` that this chip's GPU may use.
    pub(crate) fn share_of(&self, ram: Budget) -> Budget {
        allowance::share(self.backend, ram)
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = Name> {
        let maker = (self.backend == Backend::Cuda).then_some(Maker::Nvidia);
        let spellings = [&self.name].into_iter().chain(&self.aliases).map(|name| Name::new(name));
        spellings.map(move |name| Name { maker: name.maker.or(maker), ..name })
    }

    /// What is wrong with an entry that someone has typed, if anything.
    pub(crate) fn fault(&self) -> Option<&'static str> {
        let is_rate = |rate: f64| (0.01..1e5).contains(&rate);
        let link = self.pcie.unwrap_or(Pcie::USUAL);
        let (is_size, capacity) = (|gib| (1.0..=MOST_GIB).contains(gib), self.capacity());
        let is_overfull = self.free_mib.values().any(|&free| Bytes::mib(free) > capacity);
        let faults = [
            (Name::new(&self.name).key.is_empty(), "its name needs more than a brand"),
            (self.name.contains(['@', ',']), "its name cannot hold @ or a comma"),
            (self.gib.is_some() == self.is_unified(), "give `gib`, or `sizes` for unified memory"),
            (!self.sizes().iter().all(is_size), "a size is in GiB, from 1"),
            (!is_rate(self.bandwidth), "`bandwidth` is in GB/s, such as 448"),
            (!is_rate(self.teraflops), "`teraflops` is a positive number, such as 23.7"),
            (!(1..=7).contains(&link.generation), "a PCIe generation is from 1 to 7"),
            (!(1..=32).contains(&link.lanes), "a PCIe link has from 1 to 32 lanes"),
            (capacity == Bytes::ZERO, "`total_mib` cannot be 0"),
            (is_overfull, "`free_mib` is more than the card has"),
        ];
        faults.into_iter().find(|(is_so, _)| *is_so).map(|(_, fault)| fault)
    }

    fn capacity(&self) -> Bytes {
        self.total_mib.map_or(self.size(), Bytes::mib)
    }

    fn unavailable(&self, os: Os) -> Option<Bytes> {
        Some(self.capacity().saturating_sub(Bytes::mib(*self.free_mib.get(&os)?)))
    }
}

impl Pcie {
    pub(crate) const USUAL: Self = Self { generation: 4, lanes: 16 };

    /// A lane carries 0.985 GB/s in the third generation, and twice as much in each later one.
    pub const fn bandwidth(self) -> Bandwidth {
        Bandwidth(0.985 / 8.0 * (1u32 << self.generation) as f64 * self.lanes as f64)
    }
}
