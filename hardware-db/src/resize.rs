//! A machine like a given one, with other sizes of memory.

use lodger_planner::{
    Api, Backend, Bandwidth, Budget, Bytes, EngineKind, Gpu, GpuSpeed, Host, Machine, Needs, Site,
};

use crate::{Os, Pcie, Resolved, allowance};

impl Resolved {
    /// This machine when idle, with so much `ram` installed and with one GPU for `engine` that is sold
    /// as having `vram`, or none. Unified memory goes by the RAM alone. `reserve` is the headroom, if
    /// one was asked for.
    pub fn resized(
        &self,
        engine: EngineKind,
        vram: Option<Bytes>,
        ram: Bytes,
        reserve: Option<Bytes>,
    ) -> Machine {
        let host = Host { memory: allowance::ram(ram, self.os), ..self.machine.host };
        let gpu = vram.zip(self.gpu_for(engine)).map(|(size, gpu)| {
            let (memory, site) = match gpu.site {
                Site::Unified => (allowance::share(gpu.backend, host.memory), Site::Unified),
                _ => (self.idle(&gpu, size), Site::Slot),
            };
            let reserve = reserve.unwrap_or(allowance::reserve(memory.capacity));
            Gpu { memory: Budget { reserve, ..memory }, site, ..gpu }
        });
        Machine { gpus: Vec::from_iter(gpu), host, calibrations: Vec::new() }
    }

    /// The largest GPU that `engine` can use, or else a mid-range one if the system drives any.
    fn gpu_for(&self, engine: EngineKind) -> Option<Gpu> {
        let gpus = self.machine.gpus.iter();
        let usable = gpus.filter(|gpu| engine == EngineKind::LlamaCpp || gpu.suits_lodger());
        let own = usable.max_by_key(|gpu| (gpu.site == Site::Slot, gpu.memory.capacity));
        own.cloned().or_else(|| {
            let (bandwidth, link) = (Bandwidth(500.0), Pcie::USUAL.bandwidth());
            (self.os != Os::Macos).then(|| Gpu {
                name: "NVIDIA GPU".to_owned(),
                uuid: None,
                device: None,
                memory: Budget::default(),
                speed: GpuSpeed { bandwidth, link, teraflops: 30.0, design: Default::default() },
                backend: Backend::Cuda,
                site: Site::Slot,
                api: Some(Api::Cuda),
            })
        })
    }

    /// At its own size a GPU keeps its own figures, lest the answer contradict its plan. One that
    /// is far from them is busy.
    fn idle(&self, gpu: &Gpu, size: Bytes) -> Budget {
        let own = Budget { reserve: Bytes::ZERO, ..gpu.memory };
        let usual = allowance::gpu(size, self.os);
        let sold_as = Bytes::gib(own.capacity.0.div_ceil(Bytes::gib(1).0));
        let is_close = own.usable().0.abs_diff(usual.usable().0) < Needs::STEP.0;
        if size == sold_as && is_close { own } else { usual }
    }
}
