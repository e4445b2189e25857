//! Which of a GPU's features can be trusted with a model.

use lodger_hardware_db::about;
use lodger_model::dummy::Miniature;
use lodger_runtime::self_check::{self, Failure};
use lodger_runtime::{Api, Error, Features, GpuId};

use super::fallback::Setback;
use super::planned::PlannedModel;
use crate::Task;
use crate::home::passed_checks::{self, Conditions};

/// The most of `wanted` with which the GPU passes the self-check. If that is less, it warns.
pub fn features(planned: &PlannedModel, gpu: GpuId, wanted: Features) -> Result<Features, Setback> {
    let miniature = Miniature::of(&planned.network, planned.plan.workload.kv);
    let uuid = planned.machine.gpu().and_then(|gpu| gpu.uuid.clone());
    let (driver, kernels) = (driver(gpu), lodger_runtime::kernels_hash(gpu.api));
    let check = |features: Features| -> Result<Option<Failure>, Error> {
        let conditions = Conditions {
            gpu: uuid.clone().unwrap_or_default(),
            backend: gpu.api,
            driver: driver.clone().unwrap_or_default(),
            build: format!("{} {kernels}", env!("CARGO_PKG_VERSION")),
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
    for (features, lacking) in plainer(wanted, gpu.api) {
        if check(features)?.is_none() {
            planned.listener.warn(format!("{failed}; going on without {lacking}"));
            return Ok(features);
        }
    }
    Err(Setback::Unusable(match (failure, gpu.api) {
        // Vulkan lets a sound driver round otherwise, so the user is told why that matters.
        (Failure::Differs(_), Api::Vulkan) => {
            format!("{failed}, so replies would depend on which experts are cached")
        }
        _ => failed,
    }))
}

/// Its version. CUDA's own tells only which CUDA it supports.
fn driver(gpu: GpuId) -> Option<String> {
    let told = || lodger_runtime::gpus(gpu.api).ok()?.into_iter().find(|info| info.id == gpu);
    gpu.api.is_cuda().then(about::nvidia_driver).flatten().or_else(|| Some(told()?.driver))
}

/// The ways to do with less than `wanted`, each with what it lacks: one feature, and then all.
fn plainer(wanted: Features, api: Api) -> Vec<(Features, String)> {
    let [tensor_cores, graphs] = match api {
        Api::Cuda => ["tensor cores", "graphs"],
        Api::Vulkan => ["cooperative matrices", "recorded command buffers"],
    };
    let singly = [
        (Features { tensor_cores: false, ..wanted }, tensor_cores),
        (Features { graphs: false, ..wanted }, graphs),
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
