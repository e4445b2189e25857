//! The environment variables that say how the GPU and the CPU are used.

use std::env;

use lodger_runtime::{Api, Features, Isa};

use crate::{Error, Result};

/// What the variables say.
#[derive(Clone, Copy, Debug)]
pub struct Switches {
    cuda: Features,
    vulkan: Features,
    /// Whether the GPU is checked before its first use.
    pub self_check: bool,
    /// What the CPU's kernels use.
    pub isa: Isa,
}

impl Switches {
    /// Is `off` to take the GPU on trust.
    pub const SELF_CHECK: &str = "LODGER_SELF_CHECK";
    /// Names an instruction set to use in place of the fastest.
    pub const CPU: &str = "LODGER_CPU";

    /// The variable that lists the features of `api` to leave unused.
    pub const fn disable(api: Api) -> &'static str {
        match api {
            Api::Cuda => "LODGER_CUDA_DISABLE",
            Api::Vulkan => "LODGER_VULKAN_DISABLE",
        }
    }

    /// Reads the variables. An unknown word is an error, so that a slip cannot pass for a setting.
    pub fn read() -> Result<Self> {
        let (cuda, vulkan) = (features(Api::Cuda)?, features(Api::Vulkan)?);
        let self_check = match value(Self::SELF_CHECK).trim() {
            "" | "on" => true,
            "off" => false,
            word => {
                return Err(refuse(Self::SELF_CHECK, format!("is {word:?}; it takes on or off")));
            }
        };
        let isa = match value(Self::CPU).trim() {
            "" => Isa::best(),
            name => Isa::named(name).ok_or_else(|| {
                let names: Vec<_> = Isa::available().iter().map(Isa::to_string).collect();
                refuse(Self::CPU, format!("is {name:?}; on this CPU it takes {}", names.join(", ")))
            })?,
        };
        Ok(Self { cuda, vulkan, self_check, isa })
    }

    /// What a GPU may use through `api`.
    pub fn features(self, api: Api) -> Features {
        match api {
            Api::Cuda => self.cuda,
            Api::Vulkan => self.vulkan,
        }
    }
}

fn features(api: Api) -> Result<Features> {
    let (name, mut features) = (Switches::disable(api), Features::ALL);
    for word in value(name).split(',').map(str::trim) {
        match word {
            "" => {}
            "graphs" => features.graphs = false,
            "tensor-cores" => features.tensor_cores = false,
            "mapped-memory" => features.mapped_memory = false,
            "pinned-experts" => features.pinned_experts = false,
            _ => {
                let known = "graphs, tensor-cores, mapped-memory or pinned-experts";
                let complaint = format!("names {word:?}; it takes {known}, or several with commas");
                return Err(refuse(name, complaint));
            }
        }
    }
    Ok(features)
}

fn refuse(name: &str, complaint: String) -> Error {
    Error::Variable(format!("{name} {complaint}"))
}

fn value(name: &str) -> String {
    env::var_os(name).unwrap_or_default().to_string_lossy().to_lowercase()
}
