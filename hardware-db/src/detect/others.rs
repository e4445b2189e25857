//! The GPUs that CUDA does not drive: what the kernel and Vulkan say of each, joined.

use lodger_planner::{Backend, Budget, Bytes};

use super::drm::{self, Card};
use super::pci_ids::{AMD, INTEL, NVIDIA, PciId};
use super::rocm::{self, Agent};
use super::sycl;
use super::visible::variable;
use super::vulkan::{self, Device};
use crate::ram::ram;
use lodger_files::sysroot;

use crate::{Kind, Os, SeenGpu, Slice, allowance};

/// Those that this process may use; or why not, if there are some and it may use none.
///
/// A maker's GPUs go to one of llama.cpp's builds: Vulkan, unless it lacks them or the maker's own
/// runtime is in use.
pub fn visible(has_nvidia_driver: bool) -> Result<Vec<SeenGpu>, String> {
    let cards = drm::cards();
    // Starting Vulkan's drivers takes longer than a plan, so the kernel is asked first.
    let may_have_more = Os::current() == Os::Windows
        || cards.iter().any(|card| card.is_open)
        || (!has_nvidia_driver && cards.is_empty() && sysroot::path("dev/dri").exists());
    let devices = if may_have_more { vulkan::devices() } else { Vec::new() };
    let is_other = |it: &Device| it.is_gpu() && !(it.vendor == NVIDIA && has_nvidia_driver);
    let list = variable(vulkan::VISIBLE);
    let is_for_vulkan = |vendor, has_own_runtime: bool| {
        devices.iter().any(|device| device.is_gpu() && device.vendor == vendor)
            && (list.is_some() || !has_own_runtime)
    };
    let made_by = |vendor| Vec::from_iter(cards.iter().filter(|card| card.id.vendor == vendor));
    let (amds, intels) = (made_by(AMD), made_by(INTEL));
    let agents = rocm::agents(&amds);
    let has_agents = !agents.is_empty();
    let uses_rocm = !is_for_vulkan(AMD, has_agents && rocm::is_in_use());
    let uses_sycl = !is_for_vulkan(INTEL, !intels.is_empty() && sycl::is_in_use());

    let mut gpus = Vec::new();
    let in_vulkan = |card: &Card| devices.iter().find(|it| it.is_gpu() && is_same(card, it));
    if uses_rocm {
        let agents = rocm::visible(if has_agents { agents } else { rocm::presumed(&amds) });
        gpus.extend(agents.iter().enumerate().map(|(number, agent)| SeenGpu {
            device: has_agents.then(|| format!("ROCm{number}")),
            backend: Backend::Rocm,
            ..partitioned(joined(agent.card, in_vulkan(agent.card)), agent)
        }));
    }
    if uses_sycl {
        gpus.extend(sycl::visible(&intels).iter().enumerate().map(|(number, card)| SeenGpu {
            device: sycl::is_in_use().then(|| format!("SYCL{number}")),
            ..joined(card, in_vulkan(card))
        }));
    }
    for (number, device) in vulkan::visible(&devices, list.as_deref()) {
        let is_taken = (device.vendor == AMD && uses_rocm) || (device.vendor == INTEL && uses_sycl);
        if is_other(device) && !is_taken {
            let card = cards.iter().find(|card| is_same(card, device));
            let gpu = card.map_or_else(|| of_vulkan(device), |card| joined(card, Some(device)));
            gpus.push(SeenGpu { device: Some(format!("Vulkan{number}")), ..gpu });
        }
    }

    let is_hidden = cards.iter().any(|card| card.is_open) || devices.iter().any(is_other);
    match cards.iter().min_by_key(|card| (card.is_open, card.is_integrated)) {
        _ if !gpus.is_empty() => Ok(gpus),
        Some(card) if !card.is_open => Err(format!(
            "this process may not open the {}: join the render group, or give the container /dev/dri",
            joined(card, None).name
        )),
        _ if is_hidden => Err("a variable that `lodger doctor` lists hides the GPUs".to_owned()),
        _ => Ok(gpus),
    }
}

fn is_same(card: &Card, device: &Device) -> bool {
    let is_same_model = (card.id.vendor, card.id.device) == (device.vendor, device.product);
    device.address.as_ref().map_or(is_same_model, |address| *address == card.address)
}

/// The kernel knows best what other programs hold, and Vulkan whether a GPU is integrated.
fn joined(card: &Card, device: Option<&Device>) -> SeenGpu {
    let mut gpu = device.map_or(SeenGpu::new(card.id.label(), Backend::Vulkan, None), of_vulkan);
    gpu.name = card.id.name().unwrap_or(gpu.name);
    let is_integrated = device.map_or(card.is_integrated, Device::is_integrated);
    match card.vram {
        Some(vram) if is_integrated => integrated(gpu, vram, card.gtt.unwrap_or_default()),
        Some(vram) => SeenGpu { memory: Some(with_context(vram)), ..gpu },
        None if is_integrated && device.is_none() => SeenGpu { kind: Kind::Integrated, ..gpu },
        None => gpu,
    }
}

fn of_vulkan(device: &Device) -> SeenGpu {
    let id = PciId { vendor: device.vendor, device: device.product, revision: None };
    let name = id.name().filter(|_| id.vendor == INTEL).unwrap_or(device.model().to_owned());
    let (gpu, capacity) = (SeenGpu::new(name, Backend::Vulkan, None), device.total);
    let all = match device.free {
        _ if capacity == Bytes::ZERO => None,
        Some(free) => Some(with_context(pool(capacity, capacity.saturating_sub(free)))),
        None => Some(allowance::gpu(capacity, Os::current())),
    };
    let kind = if device.is_integrated() { Kind::Integrated } else { Kind::Card };
    let gpu = SeenGpu { kind, uuid: Some(device.spelt_uuid()), ..gpu };
    let Some(all) = all.filter(|_| device.is_integrated()) else {
        return SeenGpu { memory: all, ..gpu };
    };
    // Linux tells what was set aside, and its RAM may be only a container's.
    let ram = (Os::current() == Os::Windows).then(ram).flatten();
    in_heaps(gpu, all, ram.map_or(capacity, |ram| ram.capacity))
}

/// Drivers divide `all` into heaps as they like, but what exceeds the `ram` must have been set aside.
fn in_heaps(gpu: SeenGpu, all: Budget, ram: Bytes) -> SeenGpu {
    let (set_aside, shared) = (all.capacity.saturating_sub(ram), all.capacity.min(ram));
    integrated(gpu, pool(set_aside, all.in_use), pool(shared, all.in_use))
}

/// Only the larger of its two pools is planned for, as ROCm uses only that.
fn integrated(gpu: SeenGpu, set_aside: Budget, shared: Budget) -> SeenGpu {
    let is_set_aside = set_aside.capacity >= shared.capacity;
    let (kind, memory) =
        if is_set_aside { (Kind::CarveOut, set_aside) } else { (Kind::Integrated, shared) };
    SeenGpu { kind, memory: Some(with_context(memory)), ..gpu }
}

/// An Instinct can be divided. sysfs then counts the whole card, and ROCm one partition.
fn partitioned(mut gpu: SeenGpu, agent: &Agent) -> SeenGpu {
    if let (Kind::Card, Some(whole), Some(size)) = (gpu.kind, gpu.memory, agent.size)
        && pool(size, Bytes::ZERO).is_smaller_than(whole.capacity)
    {
        let in_use = Bytes(whole.in_use.0 / (whole.capacity.0 / size.0));
        gpu.memory = Some(with_context(pool(size, in_use)));
        gpu.part.slice = Some(Slice { term: "partition", whole: gpu.name.clone(), compute: None });
    }
    gpu
}

fn pool(capacity: Bytes, in_use: Bytes) -> Budget {
    Budget { capacity, in_use: in_use.min(capacity), ..Budget::default() }
}

fn with_context(memory: Budget) -> Budget {
    Budget { driver: allowance::context(memory.capacity), ..memory }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn heaps_that_far_exceed_the_ram_were_set_aside() {
        let planned = |heaps, ram| {
            let gpu = SeenGpu::new(String::new(), Backend::Vulkan, None);
            let gpu = in_heaps(gpu, pool(Bytes::gib(heaps), Bytes::ZERO), Bytes::gib(ram));
            (gpu.kind, gpu.memory.unwrap().capacity)
        };
        // 96 GiB of 128 are set aside, and Windows lends half of the rest.
        assert_eq!(planned(96 + 16, 32), (Kind::CarveOut, Bytes::gib(80)));
        assert_eq!(planned(2 + 15, 30), (Kind::Integrated, Bytes::gib(17)));
        assert_eq!(planned(64 + 32, 64), (Kind::Integrated, Bytes::gib(64)));
    }
}
