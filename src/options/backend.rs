//! What `--backend` says.

use std::str::FromStr;

use lodger_planner::Api;

/// A back end, or none for `auto`.
#[derive(Clone, Copy, Debug)]
pub struct Backend(pub Option<Api>);

impl FromStr for Backend {
    type Err = &'static str;

    fn from_str(word: &str) -> Result<Self, Self::Err> {
        match word.trim().to_lowercase().as_str() {
            "auto" => Ok(Self(None)),
            "cuda" => Ok(Self(Some(Api::Cuda))),
            "vulkan" => Ok(Self(Some(Api::Vulkan))),
            _ => Err("expected auto, cuda or vulkan"),
        }
    }
}
