//! The limits of NVIDIA's Multi-Process Service, which NVML does not show.

use std::env;
use std::path::PathBuf;

use lodger_planner::Bytes;

use super::visible::select;
use lodger_files::sysroot;

use crate::{SeenGpu, allowance};

pub const MEMORY: &str = "CUDA_MPS_PINNED_DEVICE_MEM_LIMIT";
pub const THREADS: &str = "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE";

/// Whether an MPS daemon is listening. It may set limits of its own, which only CUDA knows.
pub fn is_under_mps() -> bool {
    let named = env::var_os("CUDA_MPS_PIPE_DIRECTORY").map(PathBuf::from);
    named.unwrap_or_else(|| sysroot::path("tmp/nvidia-mps")).join("control").exists()
}

/// Applies a list such as `0=1G,GPU-8f6c=512MB`, and a percentage, to `gpus` in CUDA's order.
pub fn limit(gpus: &mut [SeenGpu], memory: Option<&str>, threads: Option<&str>) {
    let percentage = threads.and_then(|text| text.trim().parse().ok());
    let percentage = percentage.filter(|share| (f64::MIN_POSITIVE..100.0).contains(share));
    let uuids = Vec::from_iter(gpus.iter().map(|gpu| gpu.uuid.clone().unwrap_or_default()));
    for (gpu, uuid) in gpus.iter_mut().zip(&uuids) {
        gpu.part.mps_percentage = percentage.map(|share| share.max(1.0));
        let entries = memory.unwrap_or_default().split(',').filter_map(|it| it.split_once('='));
        let own = entries.filter(|(which, _)| select(&uuids, |uuid| uuid, which) == [uuid]);
        if let Some((limit, memory)) = own.filter_map(|(_, text)| size(text)).min().zip(gpu.memory)
        {
            gpu.limit_by_mps(limit.saturating_sub(allowance::context(memory.capacity)));
        }
    }
}

fn size(text: &str) -> Option<Bytes> {
    let text = text.trim().to_uppercase();
    let text = text.strip_suffix('B').unwrap_or(&text);
    let count = |unit| text.strip_suffix(unit)?.parse::<u32>().ok().map(u64::from);
    count('G').map(Bytes::gib).or(count('M').map(Bytes::mib))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_binds_the_gpu_that_it_names_and_pays_for_the_context() {
        let usable = |list| {
            let mut gpus = ["GPU-a", "GPU-b"].map(|uuid| {
                SeenGpu::through(
                    lodger_planner::Api::Cuda,
                    String::new(),
                    uuid.into(),
                    Bytes::gib(24),
                    Bytes::gib(20),
                )
            });
            limit(&mut gpus, Some(list), None);
            gpus.map(|gpu| gpu.memory.unwrap().usable().0 >> 20)
        };
        assert_eq!(usable("0=8G,1=4096MB"), [7680, 3584]);
        assert_eq!(usable("GPU-b=2GB"), [20_480, 1536]);
        assert_eq!(usable("0=64G,1=1M"), [20_480, 0]);
        assert_eq!(usable("8G,0=,1=lots,2=1G,0=99999999999G"), [20_480; 2]);
    }
}
