//! The GPUs that are here, and the driver through which lodger's engine reaches each.

use lodger_hardware_db::{Kind, Os, SeenGpu};
use lodger_planner::{Api, Backend};
use lodger_runtime::{GpuInfo, GpuKind, NoGpu};

/// What the probe found, joined to what the drivers offer.
pub struct Gpus {
    /// Those of every maker that this process may use, or in one line why there are none.
    pub present: Result<Vec<SeenGpu>, String>,
    /// Those that lodger's engine can use, each through one driver.
    pub offered: Vec<GpuInfo>,
    /// Why each driver that was asked offers none.
    pub refusals: Vec<NoGpu>,
}

impl Gpus {
    /// Gives each GPU to the `backend` that is named, or else to CUDA before Vulkan.
    pub fn find(backend: Option<Api>) -> Self {
        let present = lodger_hardware_db::visible_gpus();
        let mut all = Self { present, offered: Vec::new(), refusals: Vec::new() };
        if backend != Some(Api::Vulkan) {
            all.ask_cuda();
        }
        // Vulkan's drivers are slow to start, and a Mac's has never been run.
        let is_wanted =
            all.present.iter().flatten().any(|gpu| gpu.api.is_none()) && Os::current() != Os::Macos;
        if backend.map_or(is_wanted, |api| api == Api::Vulkan) {
            all.ask_vulkan(backend.is_some());
        }
        all
    }

    /// Why lodger's engine can use none, if that is so.
    pub fn why_none(&self) -> Option<String> {
        let reasons = Vec::from_iter(self.refusals.iter().map(NoGpu::to_string));
        self.offered.is_empty().then(|| reasons.join(", and "))
    }

    fn ask(&mut self, api: Api) -> Vec<GpuInfo> {
        lodger_runtime::gpus(api).map_err(|why| self.refusals.push(why)).unwrap_or_default()
    }

    fn ask_cuda(&mut self) {
        self.offered = self.ask(Api::Cuda);
        mark_cuda(self.present.as_deref_mut().unwrap_or_default(), &self.offered);
        // A container can have CUDA without NVML.
        let lacks_nvml = || {
            !self.present.iter().flatten().any(|gpu| gpu.backend == Backend::Cuda)
                && lodger_hardware_db::nvidia_gpus().is_err()
        };
        if let Some(Ok(first)) = self.offered.first().filter(|_| lacks_nvml()).map(from_driver) {
            self.add(first);
        }
    }

    /// Unasked, Vulkan gets only GPUs that the probe sees, so that none that is hidden comes back.
    fn ask_vulkan(&mut self, is_named: bool) {
        let mut offers = self.ask(Api::Vulkan);
        // Of two drivers for one Radeon, Mesa's is the one that is still developed.
        offers.sort_by_key(|info| (info.kind, !info.driver.starts_with("radv")));
        for gpu in self.present.iter_mut().flatten().filter(|gpu| gpu.api.is_none()) {
            let is_it = |info: &&GpuInfo| match gpu.backend {
                Backend::Metal => info.kind == GpuKind::Integrated,
                _ => gpu.uuid.as_ref() == Some(&info.uuid),
            };
            if let Some(info) = offers.iter().find(is_it) {
                (gpu.api, gpu.uuid) = (Some(Api::Vulkan), Some(info.uuid.clone()));
                self.offered.push(info.clone());
            }
        }
        let Some(best) = offers.into_iter().next().filter(|_| self.offered.is_empty()) else {
            return;
        };
        let unasked = || format!("Vulkan offers only the {}, for --backend vulkan", best.name);
        match if is_named { from_driver(&best) } else { Err(unasked()) } {
            Ok(gpu) => {
                self.add(gpu);
                self.offered.push(best);
            }
            Err(why) => self.refusals.push(NoGpu::Absent(why)),
        }
    }

    fn add(&mut self, gpu: SeenGpu) {
        let others = self.present.iter().flatten().cloned();
        self.present = Ok([gpu].into_iter().chain(others).collect());
    }
}

/// A GPU as its driver alone describes it. On CUDA that takes a context.
pub fn from_driver(info: &GpuInfo) -> Result<SeenGpu, String> {
    let GpuInfo { id, name, uuid, total, kind, .. } = info;
    let free = id.free_memory().map_err(|error| format!("{name} cannot be used ({error})"))?;
    let kind = if *kind == GpuKind::Discrete { Kind::Card } else { Kind::Integrated };
    Ok(SeenGpu { kind, ..SeenGpu::through(id.api, name.clone(), uuid.clone(), *total, free) })
}

/// Marks those of NVML's GPUs that the CUDA driver offers to lodger. The two number them differently.
pub fn mark_cuda(seen: &mut [SeenGpu], offered: &[GpuInfo]) {
    for gpu in seen {
        let info = offered.iter().find(|info| Some(&info.uuid) == gpu.uuid.as_ref());
        gpu.api = info.map(|info| info.id.api);
        // Asking takes a context, but NVML does not show the limit that a daemon has set.
        let limited = info.filter(|_| lodger_hardware_db::is_under_mps());
        if let Some(free) = limited.and_then(|info| info.id.free_memory().ok()) {
            gpu.limit_by_mps(free);
        }
    }
}
