//! The GPUs that are really here: which of them a plan takes, and how fast each is.

use lodger_planner::units::exact_size;
use lodger_planner::{Api, Backend, Bandwidth, Budget, Bytes, Gpu, GpuSpeed, Site};

use super::Resolver;
use crate::names::Name;
use crate::{CardSpec, Error, Kind, NamedGpu, Os, SeenGpu, allowance, design, rank_for_lodger};

/// An Apple chip that is not in the catalog has the speed of this one.
pub(super) const GENERIC_MAC: &str = "Apple M2 Pro";
/// Any other integrated GPU computes as the commonest does, Intel's UHD Graphics 770.
const GENERIC_INTEGRATED_TERAFLOPS: f64 = 0.75;

impl<'a> Resolver<'a> {
    /// Those that a plan takes unasked: the cards of one of llama.cpp's builds, or else an
    /// integrated GPU that is known to be worth it. The others are named in an assumption.
    pub(super) fn usual_gpus(&mut self, seen: &[&'a SeenGpu]) -> Vec<&'a SeenGpu> {
        let has_vram = self.said.vram.is_some();
        let is_usable = |gpu: &&SeenGpu| match (gpu.kind, self.spec_of(gpu)) {
            (Kind::Card, spec) => {
                spec.is_some() || gpu.memory.is_some() || gpu.backend == Backend::Cuda || has_vram
            }
            // Beside a common laptop's GPU, a size means some card.
            (_, spec) => spec.is_some_and(|chip| !(chip.follows_ram() && has_vram)),
        };
        let usable = Vec::from_iter(seen.iter().copied().filter(is_usable));
        let peers = |of: &SeenGpu| {
            let is_peer = |gpu: &&SeenGpu| build(gpu) == build(of) && gpu.kind == of.kind;
            let most = if of.kind == Kind::Card { usize::MAX } else { 1 };
            Vec::from_iter(usable.iter().copied().filter(is_peer).take(most))
        };
        let merit = |gpus: &Vec<&SeenGpu>| {
            let size: Bytes = gpus.iter().filter_map(|gpu| Some(gpu.memory?.capacity)).sum();
            (gpus[0].kind == Kind::Card, gpus.iter().any(|gpu| gpu.api == Some(Api::Cuda)), size)
        };
        let taken = usable.iter().rev().map(|gpu| peers(gpu)).max_by_key(merit).unwrap_or_default();

        for gpu in seen.iter().filter(|gpu| !taken.contains(gpu)) {
            let (name, handle) = (&gpu.name, gpu.device.as_ref().unwrap_or(&gpu.name));
            let handle = if handle.contains(' ') { format!("{handle:?}") } else { handle.clone() };
            let reason = match gpu.kind {
                Kind::Card if !usable.contains(gpu) => {
                    format!(
                        "the size of the {name} is unknown; give --vram, or install its Vulkan driver"
                    )
                }
                Kind::Card => {
                    format!("the {name} needs another build; --gpu {handle} plans for it")
                }
                _ => format!("the integrated {name} is left out; --gpu {handle} plans for it"),
            };
            let names = Vec::from_iter(taken.iter().map(|gpu| gpu.name.as_str())).join(" + ");
            if !taken.is_empty() || !has_vram {
                self.assume("--gpu", if taken.is_empty() { "none" } else { &names }, reason);
            }
        }
        taken
    }

    /// Those that lodger's engine takes when none is named. An integrated GPU that is not in the
    /// catalog may be slower than the CPU, so it waits for its back end to be named.
    pub(super) fn gpus_for_lodger(&self, mut seen: Vec<&'a SeenGpu>) -> Vec<&'a SeenGpu> {
        let is_worth_it = |gpu: &SeenGpu| {
            gpu.kind == Kind::Card || self.said.backend.is_some() || self.spec_of(gpu).is_some()
        };
        seen.retain(|gpu| gpu.api.is_some() && is_worth_it(gpu));
        let rank = |gpu: &SeenGpu| rank_for_lodger(gpu.api, gpu.kind == Kind::Card);
        let best = seen.iter().map(|gpu| rank(gpu)).min();
        seen.retain(|gpu| Some(rank(gpu)) == best);
        seen
    }

    /// Takes the first of the real `gpus` that goes by that name.
    pub(super) fn claim(
        &self,
        named: &NamedGpu,
        gpus: &mut Vec<&'a SeenGpu>,
    ) -> Option<&'a SeenGpu> {
        let model = |name: &str| Some(&self.catalog.find(name).ok()?.specs[0].name);
        let is_meant = |gpu: &&SeenGpu| {
            let has_size = |gib| {
                let size = Bytes::gib(gib);
                gpu.memory.is_none_or(|it| !it.is_smaller_than(size) && it.capacity <= size)
            };
            let is_model = model(&named.name).is_some_and(|known| model(&gpu.name) == Some(known));
            let readings = Name::readings(&named.name);
            // Some integrated GPUs have no name but their maker's.
            let is_spelt = readings.iter().any(|(name, _)| {
                name.matches(&Name::new(&gpu.name))
                    && (name.maker.is_some() || !name.key.is_empty())
            });
            let gib = readings.last().and_then(|(_, gib)| *gib);
            [&gpu.uuid, &gpu.device]
                .into_iter()
                .flatten()
                .any(|id| id.eq_ignore_ascii_case(&named.name))
                || ((is_model || is_spelt) && gib.is_none_or(has_size))
        };
        let index = gpus.iter().position(is_meant).filter(|_| named.address.is_none())?;
        Some(gpus.remove(index))
    }

    /// A real GPU, offering no more than an idle, smaller GPU with the budget `cap` would.
    pub(super) fn real_gpu(&mut self, seen: &SeenGpu, cap: Option<Budget>) -> Result<Gpu, Error> {
        let spec = self.spec_of(seen);
        let gpu = match (spec, seen.memory.or(cap)) {
            _ if seen.kind != Kind::Card || spec.is_some_and(CardSpec::is_unified) => {
                self.integrated_gpu(seen, spec, cap)?
            }
            (Some(spec), Some(memory)) => spec.gpu(capped(memory, cap)),
            (None, Some(memory)) => {
                Gpu { memory: capped(memory, cap), ..self.unknown_card(&seen.name, memory)? }
            }
            (Some(spec), None) => {
                let reason = format!("the {} does not report its memory; taken as idle", seen.name);
                self.assume("--vram", format!("{} GiB", spec.gib()), reason);
                spec.gpu(spec.memory(self.os))
            }
            (None, None) => return Err(Error::VramUnknown(seen.name.clone())),
        };
        let speed = self.share_of(gpu.speed, seen, spec);
        let SeenGpu { name, uuid, device, backend, api, .. } = seen.clone();
        if let (false, Some(device), true) =
            (backend == Backend::Cuda, &device, self.names_devices())
        {
            let reason =
                format!("{device} in llama.cpp's {} build; in another, change -dev", build(seen));
            self.assume("--gpu", &name, reason);
        }
        self.reachable(Gpu { name, uuid, device, backend, api, speed, ..gpu })
    }

    /// Whether llama.cpp has a choice of GPUs here that `CUDA_VISIBLE_DEVICES` cannot make for it.
    pub(super) fn names_devices(&self) -> bool {
        let seen = self.probe.gpus.as_deref().unwrap_or_default();
        let has_cuda = seen.iter().any(|gpu| gpu.backend == Backend::Cuda);
        // No build prefers an integrated GPU to an NVIDIA card.
        let is_rival =
            |it: &SeenGpu| it.backend != Backend::Cuda && (it.kind == Kind::Card || !has_cuda);
        seen.len() > 1 && seen.iter().any(is_rival)
    }

    /// The entry for the whole GPU, in the nearest size, or in the smallest if that is unknown.
    fn spec_of(&self, seen: &SeenGpu) -> Option<&'a CardSpec> {
        let name = seen.part.slice.as_ref().map_or(&seen.name, |slice| &slice.whole);
        let stand_in = if self.probe.os == Os::Macos { GENERIC_MAC } else { name };
        let found = self.catalog.find(name).or_else(|_| self.catalog.find(stand_in)).ok()?;
        let size = seen.memory.map_or(0, |memory| memory.capacity.0);
        let specs = found.specs.into_iter().filter(|it| it.is_unified() || seen.kind == Kind::Card);
        specs.min_by_key(|spec| size.abs_diff(spec.size().0))
    }

    fn integrated_gpu(
        &mut self,
        seen: &SeenGpu,
        chip: Option<&'a CardSpec>,
        cap: Option<Budget>,
    ) -> Result<Gpu, Error> {
        let ram = match self.said.ram {
            Some(size) => chip.map_or(allowance::ram(size, self.os), |it| it.ram(size, self.os)),
            None => self.ram_here()?,
        };
        let is_nvidias_or_apples =
            |it: &&CardSpec| [Backend::Cuda, Backend::Metal].contains(&it.backend);
        if let Some(chip) = chip.filter(is_nvidias_or_apples) {
            let reported = seen.memory.filter(|_| chip.backend == Backend::Metal);
            return self.unified_gpu(chip, ram, self.said.vram.or(reported.map(|it| it.capacity)));
        }
        self.chip = chip;
        let teraflops = chip.map_or(GENERIC_INTEGRATED_TERAFLOPS, |chip| chip.speed().teraflops);
        if chip.is_none() {
            let reason =
                format!("its speed is unknown; taken as the RAM's, and {teraflops} TFLOPS");
            self.assume("--gpu", &seen.name, reason);
        }
        let own = chip.filter(|chip| !chip.follows_ram()).map(|chip| chip.speed().bandwidth);
        let bandwidth = own.unwrap_or_else(|| self.ram_speed());
        let (site, memory) = match (seen.kind, seen.memory) {
            (Kind::CarveOut, Some(memory)) => (Site::Slot, capped(memory, cap)),
            (_, reported) => {
                self.share_ram(ram)?;
                // Linux and Windows both let it have half, unless they are told otherwise.
                let half = Budget { capacity: Bytes(ram.capacity.0 / 2), ..Budget::default() };
                let usual = reported.unwrap_or(half);
                let capacity = self.said.vram.unwrap_or(usual.capacity).min(ram.capacity);
                if self.said.vram.is_none() {
                    let reason = "the RAM that its driver lets the GPU use";
                    self.assume("--vram", exact_size(Bytes::mib(capacity.0 >> 20)), reason);
                }
                // Under a lower limit, other programs fill what lies beyond it first.
                let in_use = usual.in_use.saturating_sub(usual.capacity.saturating_sub(capacity));
                let driver = usual.driver.min(allowance::driver(capacity));
                (Site::Unified, Budget { capacity, driver, in_use, ..usual })
            }
        };
        let (name, design) = (seen.name.clone(), design::of(&seen.name, None));
        let speed = GpuSpeed { bandwidth, link: bandwidth, teraflops, design };
        Ok(Gpu {
            name,
            uuid: None,
            device: None,
            memory,
            speed,
            backend: seen.backend,
            site,
            api: None,
        })
    }

    /// What this process has of the `whole` GPU's speed while its neighbours are busy too.
    fn share_of(&mut self, whole: GpuSpeed, seen: &SeenGpu, spec: Option<&CardSpec>) -> GpuSpeed {
        let (mut bandwidth, mut compute) = (1.0, 1.0);
        // A slice of an unknown GPU already has the speed of a GPU of the slice's size.
        if let (Some(slice), Some(spec), Some(memory)) = (&seen.part.slice, spec, seen.memory) {
            bandwidth = (memory.capacity.0 as f64 / spec.size().0 as f64).min(1.0);
            compute = slice.compute.map_or(bandwidth, |share| share.min(1.0));
        }
        let threads = seen.part.mps_percentage.map_or(1.0, |percentage| percentage / 100.0);
        let (bandwidth, compute) = (bandwidth * threads, compute * threads);
        if seen.part != Default::default() {
            let [reading, computing] = [bandwidth, compute].map(|share| (100.0 * share).round());
            let shares =
                format!("; taken at {reading}% of the bandwidth and {computing}% of the TFLOPS");
            let shares = if bandwidth.min(compute) < 1.0 { shares.as_str() } else { "" };
            self.assume("--gpu", &seen.name, seen.traits().join(", ") + shares);
        }
        let bandwidth = Bandwidth(whole.bandwidth.0 * bandwidth);
        GpuSpeed { bandwidth, teraflops: whole.teraflops * compute, ..whole }
    }
}

/// The build of llama.cpp that has this GPU, such as `ROCm`.
fn build(gpu: &SeenGpu) -> &str {
    gpu.device.as_deref().unwrap_or_default().trim_end_matches(|c: char| c.is_ascii_digit())
}

fn capped(real: Budget, cap: Option<Budget>) -> Budget {
    cap.filter(|cap| cap.capacity < real.capacity && cap.usable() < real.usable()).unwrap_or(real)
}
