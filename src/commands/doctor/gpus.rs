//! Examining a GPU.

use lodger::home::passed_checks;
use lodger_model::dummy::Miniature;
use lodger_planner::{Bytes, KvType};
use lodger_runtime::self_check::{self, Failure};
use lodger_runtime::{Api, Error, Features, GpuInfo};
use serde::Serialize;

use crate::progress;

/// About what a large model's plan pins.
pub const PINNED: Bytes = Bytes::mib(256);

/// What was found out about a GPU. Its UUID is left out, as a serial number would be.
#[derive(Serialize)]
pub struct Gpu {
    pub name: String,
    pub backend: Api,
    /// Its name and version.
    pub driver: String,
    pub total: Bytes,
    /// What the driver has left to give, if it says.
    pub free: Option<Bytes>,
    /// Why RAM cannot be pinned for it, if it cannot.
    pub pinning_refused: Option<String>,
    pub checks: Vec<Check>,
    /// Why the checks were cut short, through no fault of the GPU.
    pub unchecked: Option<String>,
    /// What had to be done a slower way.
    pub warnings: Vec<String>,
}

/// The self-check of one weight type.
#[derive(Serialize)]
pub struct Check {
    pub weights: &'static str,
    pub kv: KvType,
    pub passed: bool,
    /// How far the long pass lay from the CPU's, if the check passed.
    pub deviation: Option<f32>,
    pub failure: Option<String>,
}

impl Gpu {
    /// Runs the self-check on every type. A GPU that fails loses the passes that it had on record.
    pub fn examine(info: &GpuInfo, features: Features) -> Self {
        let (free, pinning_refused) =
            (info.id.free_memory().ok(), info.id.try_pinning(PINNED).err());
        let (mut checks, mut warnings, mut unchecked) = (Vec::new(), Vec::new(), None);
        for miniature in Miniature::of_every_type() {
            let (weights, kv) = (miniature.otherwise, miniature.kv);
            let _notice = progress::notice(&format!("Checking {weights} on the {}", info.name));
            let outcome = self_check::run(&miniature, info.id, features);
            if let Err(
                Failure::Reference(obstacle) | Failure::Gpu(obstacle @ Error::OutOfVram(_)),
            ) = &outcome
            {
                unchecked = Some(obstacle.to_string());
                break;
            }
            checks.push(Check {
                weights: weights.name(),
                kv,
                passed: outcome.is_ok(),
                deviation: outcome.as_ref().ok().map(|passed| passed.deviation),
                failure: outcome.as_ref().err().map(ToString::to_string),
            });
            warnings.extend(outcome.unwrap_or_default().warnings);
        }
        if checks.iter().any(|check| !check.passed) {
            passed_checks::forget(&info.uuid, info.id.api);
        }
        warnings.sort();
        warnings.dedup();
        let pinning_refused = pinning_refused.map(|error| error.cause());
        let GpuInfo { id, name, driver, total, .. } = info.clone();
        Self {
            name,
            backend: id.api,
            driver,
            total,
            free,
            pinning_refused,
            checks,
            unchecked,
            warnings,
        }
    }
}
