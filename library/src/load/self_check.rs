//! Which of a GPU's features can be trusted with a model.

use lodger_hardware_db::about;
use lodger_model::dummy::Miniature;
use lodger_runtime::self_check::{self, Failure};
use lodger_runtime::{Error, Features, GpuId};

use super::fallback::Setback;
use super::planned::PlannedModel;
use crate::Task;
use crate::home::passed_checks::{self, Conditions};

/// The most of `wanted` with which the GPU passes the self-check. If that is less, it warns.
pub fn features(planned: &PlannedModel, gpu: GpuId, wanted: Features) -> Result<Features, Setback> {
    let miniature = Miniature::of(&planned.network, planned.plan.workload.kv);
    let uuid = planned.machine.gpu().and_then(|gpu| gpu.uuid.clone());
    let driver = about::nvidia_driver().or_else(lodger_runtime::cuda_version);
    let check = |features: Features| -> Result<Option<Failure>, Error> {
        let conditions = Conditions {
            gpu: uuid.clone().unwrap_or_default(),
            driver: driver.clone().unwrap_or_default(),
            build: format!(
                "{} {}",
                env!("CARGO_PKG_VERSION"),
                lodger_runtime::kernels_hash(lodger_runtime::Api::Cuda)
            ),
            miniature: lodger_files::sha256::short([miniature.fingerprint()]),
            graphs: features.graphs,
            tensor_cores: features.tensor_cores,
            mapped_memory: features.mapped_memory,
        };
        if passed_checks::is_known(&conditions) {
            return Ok(None);
        }
        let run = || self_check::run(&miniature, gpu, features);
        match planned.listener.during(Task::CheckingGpu, run) {
            // With a warning, what the GPU refused this time has not been checked.
            Ok(outcome) if !outcome.warnings.is_empty() => {}
            Ok(_) => passed_checks::remember(conditions),
            Err(Failure::Reference(error) | Failure::Gpu(error @ Error::OutOfVram(_))) => {
                return Err(error);
            }
            Err(failure) => return Ok(Some(failure)),
        }
        Ok(None)
    };

    let Some(failure) = check(wanted)? else { return Ok(wanted) };
    let failed = format!("the GPU failed its self-check ({failure})");
    for (features, lacking) in plainer(wanted) {
        if check(features)?.is_none() {
            planned.listener.warn(format!("{failed}; going on without {lacking}"));
            return Ok(features);
        }
    }
    Err(Setback::Unusable(failed))
}

/// The ways to do with less than `wanted`, each with what it lacks: one feature, and then all.
fn plainer(wanted: Features) -> Vec<(Features, String)> {
    let singly = [
        (Features { tensor_cores: false, ..wanted }, "tensor cores"),
        (Features { graphs: false, ..wanted }, "graphs"),
        (Features { mapped_memory: false, ..wanted }, "mapped memory"),
    ];
    let fewer = singly.into_iter().filter(|(features, _)| *features != wanted);
    let mut ways: Vec<_> =
        fewer.map(|(features, lacking)| (features, lacking.to_owned())).collect();
    if ways.len() > 1 {
        let lacking = Vec::from_iter(ways.iter().map(|(_, lacking)| lacking.as_str())).join(" or ");
        let none = Features { tensor_cores: false, graphs: false, mapped_memory: false, ..wanted };
        ways.push((none, lacking));
    }
    ways
}
