//! The GPUs of a described machine: real ones, ones from the catalog, and ones known by size.

use lodger_planner::units::exact_size;
use lodger_planner::{Backend, Bandwidth, Budget, Bytes, Gpu, GpuSpeed, Site};

use super::Resolver;
use crate::names::Name;
use crate::{CardSpec, Error, GpuChoice, NamedGpu, Os, Pcie, SeenGpu, allowance};

/// The speeds assumed for a GPU that is not in the catalog: a mid-range one of recent years.
const GENERIC_SPEED: GpuSpeed =
    GpuSpeed { bandwidth: Bandwidth(500.0), link: Pcie::USUAL.bandwidth(), teraflops: 30.0 };
/// Likewise for a Mac.
const GENERIC_MAC: &str = "Apple M2 Pro";

impl<'a> Resolver<'a> {
    /// A real GPU's own figures beat the catalog's, unless the plan is for another system.
    pub(super) fn gpus(&mut self) -> Result<Vec<Gpu>, Error> {
        let seen = match &self.probe.gpus {
            Ok(_) if self.is_elsewhere => Err("no GPU was named for that system"),
            gpus => gpus.as_deref().map_err(String::as_str),
        };
        let mut unclaimed: Vec<_> = seen.unwrap_or_default().iter().collect();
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
                unclaimed.into_iter().map(|gpu| self.real_gpu(gpu, self.cap())).collect()
            }
            (GpuChoice::Any, _) if self.said.os == Some(Os::Macos) => {
                self.assume("--gpu", GENERIC_MAC, "no chip was named; this decides only the speed");
                let named = NamedGpu { name: GENERIC_MAC.to_owned(), address: None };
                Ok(vec![self.catalog_card(&named)?])
            }
            (GpuChoice::Any, Some(size)) => {
                self.assume_system(Backend::Cuda)?;
                let memory = allowance::gpu(size, self.os);
                Ok(vec![self.unknown_card("NVIDIA GPU", memory)])
            }
            (GpuChoice::Any, None) => {
                self.assume("--gpu", "none", seen.err().unwrap_or("no GPU was found"));
                Ok(Vec::new())
            }
        }
    }

    pub(super) fn gpus_here(&mut self) -> Result<Vec<Gpu>, Error> {
        let mut unclaimed: Vec<_> = self.probe.gpus.iter().flatten().collect();
        let (chosen, cap) = match &self.said.gpu {
            GpuChoice::None => (Vec::new(), None),
            GpuChoice::Any => (unclaimed, self.cap()),
            GpuChoice::Named(names) => {
                let claimed: Vec<_> =
                    names.iter().filter_map(|named| self.claim(named, &mut unclaimed)).collect();
                match names.first().filter(|_| claimed.is_empty()) {
                    Some(absent) => {
                        let mut aside = Resolver::new(self.said, self.probe, self.catalog)?;
                        (unclaimed, Some(aside.catalog_card(absent)?.memory))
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

    /// Takes the first of the real `gpus` that goes by that name.
    fn claim(&self, named: &NamedGpu, gpus: &mut Vec<&'a SeenGpu>) -> Option<&'a SeenGpu> {
        let model = |name: &str| Some(&self.catalog.find(name).ok()?.specs[0].name);
        let is_meant = |gpu: &&SeenGpu| {
            let has_size = |gib| {
                let size = Bytes::gib(gib);
                gpu.memory.is_none_or(|it| !it.is_smaller_than(size) && it.capacity <= size)
            };
            let is_model = model(&named.name).is_some_and(|known| model(&gpu.name) == Some(known));
            let readings = Name::readings(&named.name);
            let is_spelt = readings.iter().any(|(name, _)| name.matches(&Name::new(&gpu.name)));
            let gib = readings.last().and_then(|(_, gib)| *gib);
            gpu.uuid.as_ref() == Some(&named.name)
                || ((is_model || is_spelt) && gib.is_none_or(has_size))
        };
        let index = gpus.iter().position(is_meant).filter(|_| named.address.is_none())?;
        Some(gpus.remove(index))
    }

    /// A real GPU, offering no more than an idle, smaller GPU with the budget `cap` would.
    fn real_gpu(&mut self, seen: &SeenGpu, cap: Option<Budget>) -> Result<Gpu, Error> {
        let stand_in = if self.probe.os == Os::Macos { GENERIC_MAC } else { &seen.name };
        let found = self.catalog.find(&seen.name).or_else(|_| self.catalog.find(stand_in));
        let distance =
            |spec: &&CardSpec| seen.memory.map(|memory| memory.capacity.0.abs_diff(spec.size().0));
        let spec = found.ok().and_then(|found| found.specs.into_iter().min_by_key(distance));
        let gpu = match (spec, seen.memory.or(cap)) {
            (Some(chip), _) if chip.is_unified() => {
                let ram = match self.said.ram {
                    Some(size) => chip.ram(size, self.os),
                    None => self.ram_here()?,
                };
                let reported = seen.memory.filter(|_| chip.backend == Backend::Metal);
                self.unified_gpu(chip, ram, self.said.vram.or(reported.map(|it| it.capacity)))?
            }
            (Some(spec), Some(memory)) => gpu_of(spec, capped(memory, cap)),
            (None, Some(memory)) => self.unknown_card(&seen.name, capped(memory, cap)),
            (Some(spec), None) => {
                let reason = format!("the {} does not report its memory; taken as idle", seen.name);
                self.assume("--vram", format!("{} GiB", spec.gib()), reason);
                gpu_of(spec, spec.memory(self.os))
            }
            (None, None) => return Err(Error::VramUnknown(seen.name.clone())),
        };
        let SeenGpu { name, uuid, has_kernels, .. } = seen.clone();
        Ok(Gpu { name, uuid, has_kernels, ..gpu })
    }

    fn unknown_card(&mut self, name: &str, memory: Budget) -> Gpu {
        let speed = GENERIC_SPEED;
        self.assume("--gpu", name, format!("its speed is unknown; taken as {}", speed.bandwidth));
        let (name, backend) = (name.to_owned(), Backend::Cuda);
        Gpu { name, uuid: None, memory, speed, backend, site: Site::Slot, has_kernels: true }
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
            _ if usual.is_unified() => gpu_of(usual, usual.share_of(usual.ram(size, os))),
            Some(spec) => {
                Gpu { name: self.catalog.full_name(spec), ..gpu_of(spec, spec.memory(os)) }
            }
            None => gpu_of(usual, allowance::gpu(size, os)),
        };
        Ok(match &named.address {
            Some(address) => {
                let name = format!("{}@{address}", gpu.name);
                Gpu { name, site: Site::Remote(address.clone()), ..gpu }
            }
            None => {
                self.year = self.year.max(usual.year);
                gpu
            }
        })
    }

    fn unified_gpu(
        &mut self,
        chip: &'a CardSpec,
        ram: Budget,
        limit: Option<Bytes>,
    ) -> Result<Gpu, Error> {
        if self.unified.replace((chip, ram)).is_some() {
            return Err(Error::TwoPools);
        }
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
        Ok(Gpu { site: Site::Unified, ..gpu_of(chip, Budget { capacity, ..usual }) })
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

fn gpu_of(spec: &CardSpec, memory: Budget) -> Gpu {
    Gpu {
        name: spec.name.clone(),
        uuid: None,
        memory,
        speed: spec.speed(),
        backend: spec.backend,
        site: Site::Slot,
        has_kernels: spec.has_kernels(),
    }
}

fn capped(real: Budget, cap: Option<Budget>) -> Budget {
    cap.filter(|cap| cap.capacity < real.capacity && cap.usable() < real.usable()).unwrap_or(real)
}
