//! AMD's GPUs as ROCm numbers them, from the topology that the kernel gives it.

use std::env;
use std::path::Path;

use lodger_planner::Bytes;

use super::drm::{self, Card};
use super::nvidia;
use super::visible::{select, variable};
use lodger_files::sysroot::{self, entries, text};

pub const ROCR_VISIBLE: &str = "ROCR_VISIBLE_DEVICES";
pub const HIP_VISIBLE: &str = "HIP_VISIBLE_DEVICES";
/// Where AMD's packages and the distributions' put ROCm.
const INSTALLED: [&str; 2] = ["opt/rocm", "usr/bin/rocminfo"];

/// A card, or a partition of one.
#[derive(Clone)]
pub struct Agent<'a> {
    pub card: &'a Card,
    uuid: String,
    /// Its memory, if the kernel tells.
    pub size: Option<Bytes>,
}

/// Whether there is a sign that programs here use ROCm.
pub fn is_in_use() -> bool {
    [ROCR_VISIBLE, HIP_VISIBLE, "ROCM_PATH"].iter().any(|name| env::var_os(name).is_some())
        || INSTALLED.iter().any(|path| sysroot::path(path).exists())
}

/// What ROCm can open of the `cards`, in its order.
pub fn agents<'a>(cards: &[&'a Card]) -> Vec<Agent<'a>> {
    let nodes = entries(sysroot::path("sys/class/kfd/kfd/topology/nodes"));
    let numbered = |(name, path): (String, _)| Some((name.parse::<u32>().ok()?, path));
    let mut nodes = Vec::from_iter(nodes.filter_map(numbered));
    nodes.retain(|_| sysroot::path("dev/kfd").exists());
    nodes.sort();
    nodes.iter().filter_map(|(_, path)| agent(path, cards)).collect()
}

/// The `cards` along the bus, for a kernel that gives no topology.
pub fn presumed<'a>(cards: &[&'a Card]) -> Vec<Agent<'a>> {
    let open = cards.iter().filter(|card| card.is_open);
    open.map(|card| Agent { card, uuid: String::new(), size: None }).collect()
}

/// The runtime filters first, and HIP then counts what is left. It reads CUDA's variable too.
pub fn visible(mut agents: Vec<Agent>) -> Vec<Agent> {
    let for_hip = variable(HIP_VISIBLE).or_else(|| variable(nvidia::VISIBLE));
    for list in [variable(ROCR_VISIBLE), for_hip].into_iter().flatten() {
        agents = select(&agents, |agent| &agent.uuid, &list).into_iter().cloned().collect();
    }
    agents
}

fn agent<'a>(node: &Path, cards: &[&'a Card]) -> Option<Agent<'a>> {
    let properties = text(node.join("properties"))?;
    let get = |key| property(&properties, key);
    // Partitions differ in the bits above the bus, or in those of the function.
    let location = get("location_id").filter(|_| get("simd_count") > Some(0))?;
    let (bus, slot) = (location >> 8 & 0xff, location >> 3 & 0x1f);
    let start = format!("{:04x}:{bus:02x}:{slot:02x}.", get("domain").unwrap_or(0));
    let card = cards.iter().find(|card| card.address.starts_with(&start))?;
    let bank = text(node.join("mem_banks/0/properties")).unwrap_or_default();
    let size = property(&bank, "size_in_bytes").filter(|&size| size > 0).map(Bytes);
    let uuid = format!("GPU-{:016x}", get("unique_id").unwrap_or(0));
    drm::is_open(&get("drm_render_minor")?.to_string()).then_some(Agent { card, uuid, size })
}

fn property(lines: &str, key: &str) -> Option<u64> {
    lines.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(' ')?.parse().ok())
}
