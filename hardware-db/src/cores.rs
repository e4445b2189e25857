//! How many threads can compute at once without sharing a core.

use std::collections::HashSet;
use std::num::NonZeroUsize;
use std::{fs, thread};

use sysinfo::System;

/// The physical cores that this process may use.
pub(crate) fn cores() -> NonZeroUsize {
    // This has the container's quota and the size of the affinity mask, but counts hyperthreads.
    let quota = thread::available_parallelism().unwrap_or(NonZeroUsize::MIN);
    let physical = allowed_on_linux().or_else(|| System::physical_core_count().ok());
    within(quota, physical)
}

fn within(quota: NonZeroUsize, physical: Option<usize>) -> NonZeroUsize {
    physical.and_then(NonZeroUsize::new).map_or(quota, |physical| physical.min(quota))
}

fn allowed_on_linux() -> Option<usize> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let allowed = status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:"))?;
    cores_under(allowed, |cpu| {
        let path = format!("/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list");
        fs::read_to_string(path).ok()
    })
}

/// Counts the cores of the CPUs in a list such as `0-3,8`. A CPU that is offline has none.
fn cores_under(list: &str, core_of: impl Fn(u32) -> Option<String>) -> Option<usize> {
    let mut cores = HashSet::new();
    for range in list.trim().split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        cores.extend((first.parse().ok()?..=last.parse().ok()?).filter_map(&core_of));
    }
    (!cores.is_empty()).then_some(cores.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// On eight cores, where CPUs `n` and `n + 8` are hyperthreads of one.
    fn threads(mask: &str, quota: usize) -> usize {
        let core_of = |cpu| (cpu < 16).then(|| format!("{},{}", cpu % 8, cpu % 8 + 8));
        within(NonZeroUsize::new(quota).unwrap(), cores_under(mask, core_of)).get()
    }

    #[test]
    fn threads_are_the_masks_physical_cores_within_the_quota() {
        assert_eq!(threads("\t0-15\n", 16), 8);
        assert_eq!(threads("0-15", 3), 3);
        assert_eq!(threads("0-3", 4), 4);
        assert_eq!(threads("0-1,8-9", 4), 2);
        assert_eq!(threads("2,10,11", 3), 2);
        assert_eq!(threads("0-127", 16), 8);
    }

    #[test]
    fn the_quota_alone_counts_where_the_cores_are_unknown() {
        assert_eq!([threads("", 5), threads("all", 5), threads("20-23", 4)], [5, 5, 4]);
    }
}
