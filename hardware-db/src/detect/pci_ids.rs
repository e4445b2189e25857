//! The names of AMD's and Intel's GPUs, by their numbers on the bus.

use lodger_files::sysroot;

pub const AMD: u32 = 0x1002;
pub const INTEL: u32 = 0x8086;
pub const NVIDIA: u32 = 0x10de;

/// A line is a name, `=`, and its numbers.
const KNOWN: &str = include_str!("../../data/pci-ids.txt");

/// What a GPU says that it is.
#[derive(Clone, Copy, Debug)]
pub struct PciId {
    pub vendor: u32,
    pub device: u32,
    /// AMD tells the cards of one chip apart by this.
    pub revision: Option<u32>,
}

impl PciId {
    /// The model, from our list or else from the one that AMD's drivers read.
    pub fn name(self) -> Option<String> {
        let chip = format!("{:04x}:{:04x}", self.vendor, self.device);
        let card = format!("{chip}:{:02x}", self.revision.unwrap_or(u32::MAX));
        let mut known = KNOWN.lines().filter_map(|line| line.split_once(" = "));
        let ours = known.find(|(_, ids)| ids.split(' ').any(|id| id == chip || id == card));
        ours.map(|(name, _)| name.to_owned()).or_else(|| self.name_in_libdrm())
    }

    /// What to call a model that has no name.
    pub fn label(self) -> String {
        let maker = if self.vendor == AMD { "AMD" } else { "Intel" };
        format!("{maker} GPU {:04x}:{:04x}", self.vendor, self.device)
    }

    fn name_in_libdrm(self) -> Option<String> {
        let revision = self.revision.filter(|_| self.vendor == AMD)?;
        let start = format!("{:04X},\t{revision:02X},\t", self.device);
        let list = sysroot::text(sysroot::path("usr/share/libdrm/amdgpu.ids"))?;
        list.lines().find_map(|line| line.strip_prefix(&start)).map(String::from)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Catalog;

    #[test]
    fn every_name_is_in_the_catalog_and_no_number_has_two() {
        let (catalog, mut all) = (Catalog::default(), Vec::new());
        for line in KNOWN.lines().filter(|line| !line.starts_with('#')) {
            let (name, ids) = line.split_once(" = ").unwrap();
            assert!(catalog.find(name).is_ok(), "{name}");
            for id in ids.split(' ') {
                assert!(!all.contains(&id), "{id}");
                all.push(id);
            }
        }
        assert!(all.len() > 40);
    }
}
