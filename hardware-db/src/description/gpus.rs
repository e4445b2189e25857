//! The GPUs of a described machine: those that are here, in the catalog, or known by size.

use lodger_planner::units::exact_size;
use lodger_planner::{Backend, Budget, Bytes, Gpu, GpuSpeed, Site};

use super::Resolver;
use super::real::GENERIC_MAC;
use crate::{CardSpec, Error, GpuChoice, NamedGpu, Os, allowance};

/// A GPU that is known only by its size has the speed of the last of these that is no larger.
/// Each is at least as fast as the one before in every way, so that more VRAM is never slower.
const USUAL_CARDS: [(u64, &str); 7] = [
    (4, "GTX 1650"),
    (6, "RTX 3050 6GB"),
    (8, "RTX 4060"),
    (12, "RTX 4070"),
    (16, "RTX 4070 Ti Super"),
    (24, "RTX 4090"),
    (96, "RTX PRO 6000"),
];

impl<'a> Resolver<'a> {
    /// A real GPU's own figures beat the catalog's, unless the plan is for another system.
    pub(super) fn gpus(&mut self) -> Result<Vec<Gpu>, Error> {
        let seen = match &self.probe.gpus {
            Ok(_) if self.is_elsewhere => Err("no GPU was named for that system"),
            gpus => gpus.as_deref().map_err(String::as_str),
        };
        let mut unclaimed: Vec<_> = seen.unwrap_or_default().iter().collect();
        if self.said.gpu == GpuChoice::Any {
            unclaimed = match self.said.backend {
                Some(_) => self.gpus_for_lodger(unclaimed),
                None => self.usual_gpus(&unclaimed),
            };
        }
        match (&self.said.gpu, self.said.vram) {
            (GpuChoice::None, _) => Ok(Vec::new()),
            (GpuChoice::Named(names), _) => {
                let one = |named| match self.claim(named, &mut unclaimed) {
                    Some(gpu) => self.real_gpu(gpu, self.cap()),
                    None => self.catalog_card(named),
                };
                names.iter().map(one).collect()
            }
            (GpuChoice::Any, _) if !unclaimed.is_empty() => {
                let gpus = unclaimed.into_iter().map(|gpu| self.real_gpu(gpu, self.cap()));
                let mut gpus = gpus.collect::<Result<Vec<_>, _>>()?;
                // llama.cpp's first GPU prefills all that is in RAM, whatever its share of layers.
                gpus.sort_by(|a, b| b.speed.teraflops.total_cmp(&a.speed.teraflops));
                Ok(gpus)
            }
            (GpuChoice::Any, _) if self.said.os == Some(Os::Macos) => {
                self.assume("--gpu", GENERIC_MAC, "no chip was named; this decides only the speed");
                let named = NamedGpu { name: GENERIC_MAC.to_owned(), address: None };
                Ok(vec![self.catalog_card(&named)?])
            }
            (GpuChoice::Any, Some(size)) => {
                self.assume_system(Backend::Cuda)?;
                let memory = allowance::gpu(size, self.os);
                Ok(vec![self.unknown_card("NVIDIA GPU", memory)?])
            }
            (GpuChoice::Any, None) => {
                if seen.unwrap_or_default().is_empty() {
                    self.assume("--gpu", "none", seen.err().unwrap_or("no GPU was found"));
                }
                Ok(Vec::new())
            }
        }
    }

    pub(super) fn gpus_here(&mut self) -> Result<Vec<Gpu>, Error> {
        let mut unclaimed: Vec<_> = self.probe.gpus.iter().flatten().collect();
        let (chosen, cap) = match &self.said.gpu {
            GpuChoice::None => (Vec::new(), None),
            GpuChoice::Any => (self.gpus_for_lodger(unclaimed), self.cap()),
            GpuChoice::Named(names) => {
                let claimed: Vec<_> =
                    names.iter().filter_map(|named| self.claim(named, &mut unclaimed)).collect();
                match names.first().filter(|_| claimed.is_empty()) {
                    Some(absent) => {
                        let mut aside = Resolver::new(self.said, self.probe, self.catalog)?;
                        (self.gpus_for_lodger(unclaimed), Some(aside.catalog_card(absent)?.memory))
                    }
                    None => (claimed, self.cap()),
                }
            }
        };
        chosen.into_iter().map(|gpu| self.real_gpu(gpu, cap)).collect()
    }

    fn cap(&self) -> Option<Budget> {
        self.said.vram.map(|size| allowance::gpu(size, self.os))
    }

    pub(super) fn unknown_card(&mut self, name: &str, memory: Budget) -> Result<Gpu, Error> {
        let larger = USUAL_CARDS.iter().rfind(|(gib, _)| !memory.is_smaller_than(Bytes::gib(*gib)));
        let usual = self.catalog.find(larger.unwrap_or(&USUAL_CARDS[0]).1)?.specs[0];
        let (like, bandwidth) = (&usual.name, usual.speed().bandwidth);
        self.assume(
            "--gpu",
            name,
            format!("its speed is unknown; taken as the {like}'s {bandwidth}"),
        );
        let (name, backend) = (name.to_owned(), Backend::Cuda);
        Ok(Gpu { name, backend, api: usual.api(self.said.backend), ..usual.gpu(memory) })
    }

    /// `gpu`, unless it lacks the back end that was named.
    pub(super) fn reachable(&self, gpu: Gpu) -> Result<Gpu, Error> {
        match (self.said.backend, gpu.api) {
            (Some(api), None) => Err(Error::NoSuchBackend { gpu: gpu.name, api }),
            _ => Ok(gpu),
        }
    }

    fn catalog_card(&mut self, named: &NamedGpu) -> Result<Gpu, Error> {
        let found = self.catalog.find(&named.name)?;
        let (usual, is_local) = (found.specs[0], named.address.is_none());
        let os = match &named.address {
            None => self.assume_system(usual.backend).map(|()| self.os)?,
            Some(_) if usual.backend == Backend::Metal => Os::Macos,
            Some(address) => {
                self.assume("--gpu", format!("{}@{address}", named.name), "idle, and on Linux");
                Os::Linux
            }
        };
        let ram = self.said.ram.filter(|_| usual.is_unified() && is_local);
        let size = found.gib.map(Bytes::gib).or(ram).or(self.said.vram);
        let sold: Vec<_> = found.specs.iter().flat_map(|spec| spec.sizes()).collect();
        if let (None, [assumed, others @ ..]) = (size, &sold[..])
            && !others.is_empty()
        {
            let others: Vec<_> = others.iter().map(ToString::to_string).collect();
            let reason =
                format!("the {} is also sold with {} GiB", usual.name, others.join(" or "));
            let option = if usual.is_unified() { "--ram" } else { "--vram" };
            self.assume(option, format!("{assumed} GiB"), reason);
        }
        let size = size.unwrap_or(usual.size());

        let stock = found.specs.iter().find(|spec| spec.size() == size);
        let gpu = match stock {
            _ if usual.is_unified() && is_local => {
                let limit = self.said.vram.filter(|&limit| limit != size);
                self.unified_gpu(usual, usual.ram(size, os), limit)?
            }
            _ if usual.is_unified() => usual.gpu(usual.share_of(usual.ram(size, os))),
            Some(spec) => Gpu { name: self.catalog.full_name(spec), ..spec.gpu(spec.memory(os)) },
            None => {
                // A card's smaller size is often its slower one.
                let nearest = |it: &&&CardSpec| (it.size() > size, it.size().0.abs_diff(size.0));
                found
                    .specs
                    .iter()
                    .min_by_key(nearest)
                    .unwrap_or(&usual)
                    .gpu(allowance::gpu(size, os))
            }
        };
        match &named.address {
            Some(address) => {
                let name = format!("{}@{address}", gpu.name);
                self.reachable(Gpu { name, site: Site::Remote(address.clone()), api: None, ..gpu })
            }
            None => {
                self.year = self.year.max(usual.year);
                self.reachable(Gpu { api: usual.api(self.said.backend), ..gpu })
            }
        }
    }

    pub(super) fn unified_gpu(
        &mut self,
        chip: &'a CardSpec,
        ram: Budget,
        limit: Option<Bytes>,
    ) -> Result<Gpu, Error> {
        self.share_ram(ram)?;
        self.chip = Some(chip);
        let usual = chip.share_of(ram);
        let reason = match chip.backend {
            Backend::Cuda => None,
            Backend::Metal => Some("what macOS lets the GPU use; iogpu.wired_limit_mb changes it"),
            Backend::Rocm | Backend::Vulkan => {
                Some("the GPU's share of RAM, once the firmware or kernel is set to allow it")
            }
        };
        if let Some(reason) = reason.filter(|_| limit.is_none()) {
            self.assume("--vram", exact_size(usual.capacity), reason);
        }
        let capacity = limit.map_or(usual.capacity, |limit| limit.min(ram.capacity));
        let gpu = Gpu { site: Site::Unified, ..chip.gpu(Budget { capacity, ..usual }) };
        let said = self.said.ram_speed.filter(|_| chip.follows_ram());
        let speed = said.map_or(gpu.speed, |bandwidth| GpuSpeed { bandwidth, ..gpu.speed });
        Ok(Gpu { speed, ..gpu })
    }

    pub(super) fn share_ram(&mut self, ram: Budget) -> Result<(), Error> {
        self.shared_ram.replace(ram).map_or(Ok(()), |_| Err(Error::TwoPools))
    }

    /// The system decides how much of a GPU that is not here would be free.
    fn assume_system(&mut self, backend: Backend) -> Result<(), Error> {
        self.is_elsewhere = true;
        let (os, reason) = match (self.said.os, self.os, backend == Backend::Metal) {
            (Some(Os::Macos), _, false) => return Err(Error::GpuOnMac),
            (Some(Os::Linux | Os::Windows), _, true) => return Err(Error::AppleElsewhere),
            (Some(_), ..) => return Ok(()),
            (None, _, true) => (Os::Macos, "the chip is Apple's"),
            (None, Os::Windows, _) => (Os::Windows, "as here; the GPU drives a desktop"),
            (None, Os::Linux | Os::Macos, _) => (Os::Linux, "the GPU drives no desktop"),
        };
        self.os = os;
        self.assume("--os", os, reason);
        Ok(())
    }
}
