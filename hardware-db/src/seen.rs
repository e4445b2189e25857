//! A GPU that is installed here.

use lodger_planner::{Api, Backend, Budget, Bytes};

use crate::allowance;

/// A GPU that is really there.
#[derive(Clone, Debug, PartialEq)]
pub struct SeenGpu {
    /// The driver's name for the model.
    pub name: String,
    /// CUDA's or Vulkan's name for this very GPU.
    pub uuid: Option<String>,
    /// llama.cpp's name for it, such as `Vulkan1`, if that is known.
    pub device: Option<String>,
    /// What llama.cpp is taken to drive it with.
    pub backend: Backend,
    /// Whose memory it uses.
    pub kind: Kind,
    /// Its memory now, with no headroom yet, if the driver tells.
    pub memory: Option<Budget>,
    /// What keeps this process from having all of it.
    pub part: Part,
    /// How lodger's engine reaches it. Only whoever will drive it can know.
    pub api: Option<Api>,
}

/// Whose memory a GPU uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Its own.
    Card,
    /// The system's RAM, up to a limit.
    Integrated,
    /// RAM that the firmware has set aside for it, and that the system does not count.
    CarveOut,
}

/// The limits on a process that shares a GPU.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Part {
    /// The GPU is a slice of a larger one.
    pub slice: Option<Slice>,
    /// The most that MPS lets it allocate.
    pub mps_memory: Option<Bytes>,
    /// The percentage of the GPU's threads that MPS gives it.
    pub mps_percentage: Option<f64>,
}

/// A slice of a GPU. Its share of the memory is also its share of the bandwidth.
#[derive(Clone, Debug, PartialEq)]
pub struct Slice {
    /// What its maker calls such a slice.
    pub term: &'static str,
    /// The name of the whole GPU.
    pub whole: String,
    /// Its share of the cores, if that is known apart from the memory's.
    pub compute: Option<f64>,
}

impl SeenGpu {
    /// A whole card, of which nothing more is known yet.
    pub fn new(name: String, backend: Backend, memory: Option<Budget>) -> Self {
        let (kind, part) = (Kind::Card, Part::default());
        Self { name, uuid: None, device: None, backend, kind, memory, part, api: None }
    }

    /// A card of which `api` says that `free` is left for a model.
    pub fn through(api: Api, name: String, uuid: String, capacity: Bytes, free: Bytes) -> Self {
        let unavailable = capacity.saturating_sub(free);
        let driver = unavailable.min(allowance::driver(capacity));
        let in_use = unavailable.saturating_sub(driver);
        let memory = Some(Budget { capacity, driver, in_use, reserve: Bytes::ZERO });
        let backend = if api == Api::Cuda { Backend::Cuda } else { Backend::Vulkan };
        Self { uuid: Some(uuid), api: Some(api), ..Self::new(name, backend, memory) }
    }

    /// Notes that MPS leaves no more than `free` once the context is made.
    pub fn limit_by_mps(&mut self, free: Bytes) {
        if let Some(memory) = self.memory.as_mut().filter(|memory| free < memory.usable()) {
            memory.driver += memory.usable().saturating_sub(free);
            self.part.mps_memory = Some(free);
        }
    }

    /// In a few words each, how it differs from a whole card.
    pub fn traits(&self) -> Vec<String> {
        let Part { slice, mps_memory, mps_percentage } = &self.part;
        let traits = [
            (self.kind == Kind::Integrated).then(|| "integrated".to_owned()),
            (self.kind == Kind::CarveOut).then(|| "integrated, with RAM set aside".to_owned()),
            slice.as_ref().map(|slice| format!("a {}", slice.term)),
            mps_memory.map(|size| format!("held by MPS to {size}")),
            mps_percentage.map(|share| format!("held by MPS to {share}% of its threads")),
        ];
        traits.into_iter().flatten().collect()
    }
}
