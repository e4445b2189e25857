//! The back ends of lodger's engine.

use serde::{Deserialize, Serialize};

/// How lodger's engine reaches a GPU.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, derive_more::Display,
)]
#[serde(rename_all = "lowercase")]
pub enum Api {
    /// NVIDIA's driver, which a stored file means if it names none.
    #[default]
    #[display("CUDA")]
    Cuda,
    /// Any maker's.
    Vulkan,
}

impl Api {
    /// What `--backend` calls it.
    pub fn word(self) -> String {
        self.to_string().to_lowercase()
    }

    /// Whether it is the one that stored files leave unsaid.
    pub fn is_cuda(&self) -> bool {
        *self == Self::Cuda
    }
}
