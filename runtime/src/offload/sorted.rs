//! A layer's chosen experts, as the router's kernel sorts them. Nothing else says who computes what.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use lodger_buffers::GROUPS_HEADER;
use lodger_kernels::Group;

use super::memory::Address;

/// Who computes an expert, in the order of the sorted lists.
#[derive(Clone, Copy)]
pub(crate) enum Kind {
    /// The CPU.
    Missed,
    /// The GPU, from its slot.
    Cached,
    /// The GPU, once it has been uploaded to a staging buffer.
    Staged,
}

impl Kind {
    /// Where the `header` says that this kind starts. The misses start at zero, and have no such entry.
    pub fn start(self, header: Address) -> Address {
        header.after::<Bounds>(self as usize - 1)
    }
}

/// Where one [`Kind`] ends in the sorted lists. It takes the room of a [`Group`].
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Bounds {
    pub groups: u32,
    pub choices: u32,
    pub tiles: u32,
}

pub(super) struct Sorted<'a> {
    ends: &'a [Bounds],
    pub groups: &'a [Group],
}

impl<'a> Sorted<'a> {
    pub fn read(list: &'a [Group]) -> Self {
        let (header, groups) = list.split_at(GROUPS_HEADER);
        let ends: &[Bounds] = bytemuck::cast_slice(header);
        Self { ends, groups: &groups[..ends[Kind::Staged as usize].groups as usize] }
    }

    /// The part that `kind` takes of one of the lists.
    pub fn range(&self, kind: Kind, list: fn(&Bounds) -> u32) -> Range<usize> {
        let start = self.ends[..kind as usize].last().map_or(0, list);
        start as usize..list(&self.ends[kind as usize]) as usize
    }

    pub fn of(&self, kind: Kind) -> &'a [Group] {
        &self.groups[self.range(kind, |end| end.groups)]
    }
}
