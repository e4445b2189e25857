//! The environment variables that say how the GPU and the CPU are used.

use std::env;

use lodger_runtime::{Features, Isa};

use crate::{Error, Result};

/// What the variables say.
#[derive(Clone, Copy, Debug)]
pub struct Switches {
    /// What the GPU may use.
    pub features: Features,
    /// Whether the GPU is checked before its first use.
    pub self_check: bool,
    /// What the CPU's kernels use.
    pub isa: Isa,
}

impl Switches {
    /// Lists the features to leave unused.
    pub const DISABLE: &str = "LODGER_CUDA_DISABLE";
    /// Is `off` to take the GPU on trust.
    pub const SELF_CHECK: &str = "LODGER_SELF_CHECK";
    /// Names an instruction set to use in place of the fastest.
    pub const CPU: &str = "LODGER_CPU";

    /// Reads the variables. An unknown word is an error, so that a slip cannot pass for a setting.
    pub fn read() -> Result<Self> {
        let refuse = |name, complaint| Error::Variable(format!("{name} {complaint}"));
        let mut features = Features::ALL;
        for word in value(Self::DISABLE).split(',').map(str::trim) {
            match word {
                "" => {}
                "graphs" => features.graphs = false,
                "tensor-cores" => features.tensor_cores = false,
                "mapped-memory" => features.mapped_memory = false,
                "pinned-experts" => features.pinned_experts = false,
                _ => {
                    let known = "graphs, tensor-cores, mapped-memory or pinned-experts";
                    let complaint =
                        format!("names {word:?}; it takes {known}, or several with commas");
                    return Err(refuse(Self::DISABLE, complaint));
                }
            }
        }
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
        Ok(Self { features, self_check, isa })
    }
}

fn value(name: &str) -> String {
    env::var_os(name).unwrap_or_default().to_string_lossy().to_lowercase()
}
