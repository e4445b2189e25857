//! AMD's and Intel's GPUs, as Linux shows them in sysfs.

use std::fs::{self, File};
use std::path::Path;

use lodger_planner::{Budget, Bytes};

use super::pci_ids::{AMD, INTEL, PciId};
use lodger_files::sysroot::{self, entries, text};

/// Intel's processors have always had their GPU here.
const INTELS_OWN_ADDRESS: &str = "0000:00:02.0";

/// A GPU that has a driver in the kernel.
#[derive(Clone, Debug)]
pub struct Card {
    /// Its place on the bus, such as `0000:03:00.0`.
    pub address: String,
    pub id: PciId,
    pub is_integrated: bool,
    /// Whether this process may open it. A container sees the host's sysfs, but not all its GPUs.
    pub is_open: bool,
    /// Its own memory. Only amdgpu tells.
    pub vram: Option<Budget>,
    /// The RAM that it may map.
    pub gtt: Option<Budget>,
}

/// Every such GPU, along the bus.
pub fn cards() -> Vec<Card> {
    let nodes = entries(sysroot::path("sys/class/drm"));
    let mut cards = Vec::from_iter(nodes.filter_map(|(node, path)| {
        card(node.strip_prefix("renderD")?, &fs::canonicalize(path.join("device")).ok()?)
    }));
    cards.sort_by(|a, b| a.address.cmp(&b.address));
    cards
}

/// Whether this process may open the render node of that number.
pub fn is_open(minor: &str) -> bool {
    let node = sysroot::path(&format!("dev/dri/renderD{minor}"));
    File::options().read(true).write(true).open(node).is_ok()
}

fn card(minor: &str, device: &Path) -> Option<Card> {
    let hex = |file| u32::from_str_radix(text(device.join(file))?.strip_prefix("0x")?, 16).ok();
    let vendor = hex("vendor").filter(|vendor| [AMD, INTEL].contains(vendor))?;
    let id = PciId { vendor, device: hex("device")?, revision: hex("revision") };
    let pool = |pool| {
        let size = |part| text(device.join(format!("mem_info_{pool}_{part}")))?.parse().ok();
        let capacity = Bytes(size("total").filter(|&total| total > 0)?);
        let in_use = capacity.min(Bytes(size("used").unwrap_or(0)));
        Some(Budget { capacity, in_use, ..Budget::default() })
    };
    let (address, vram) = (device.file_name()?.to_str()?.to_owned(), pool("vram"));
    let is_integrated = match vendor {
        INTEL => address == INTELS_OWN_ADDRESS,
        _ => has_northbridge(device) || vram.is_some_and(|vram| vram.capacity < Bytes::gib(1)),
    };
    Some(Card { address, id, is_integrated, is_open: is_open(minor), vram, gtt: pool("gtt") })
}

/// amdgpu has this voltage sensor only for a GPU that is part of a processor.
fn has_northbridge(device: &Path) -> bool {
    let mut monitors = entries(device.join("hwmon"));
    monitors.any(|(_, path)| text(path.join("in1_label")).is_some_and(|label| label == "vddnb"))
}
