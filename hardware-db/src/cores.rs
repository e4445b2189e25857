//! How many threads can compute at once without sharing a core.

use std::collections::HashSet;
use std::num::NonZeroUsize;
use std::ops::RangeInclusive;
use std::thread;

use sysinfo::System;

use lodger_files::sysroot;

use crate::apple;

/// Linux's own limit.
const MOST_CPUS: u32 = 8192;

/// The physical cores that this process may use, and how many of those are efficiency cores.
pub(crate) fn cores() -> (NonZeroUsize, usize) {
    // This has the container's quota and the size of the affinity mask, but counts hyperthreads.
    let quota = thread::available_parallelism().unwrap_or(NonZeroUsize::MIN);
    let elsewhere = || apple::performance_cores().or_else(|| System::physical_core_count().ok());
    let (physical, fast) = on_linux(|path| sysroot::text(sysroot::path(path))).unzip();
    within(quota, physical.or_else(elsewhere), fast.unwrap_or_default())
}

/// A quota is spent on the `fast` cores first. If there are none, the cores are all alike.
fn within(quota: NonZeroUsize, physical: Option<usize>, fast: usize) -> (NonZeroUsize, usize) {
    let cores = physical.and_then(NonZeroUsize::new).map_or(quota, |physical| physical.min(quota));
    (cores, if fast == 0 { 0 } else { cores.get().saturating_sub(fast) })
}

/// The cores in the affinity mask, and the performance cores among them on a hybrid Intel CPU.
fn on_linux(read: impl Fn(&str) -> Option<String>) -> Option<(usize, usize)> {
    let status = read("proc/self/status")?;
    let allowed = ranges(status.lines().find_map(|it| it.strip_prefix("Cpus_allowed_list:"))?)?;
    let fast = read("sys/devices/cpu_core/cpus").and_then(|list| ranges(&list)).unwrap_or_default();
    let core = |cpu| {
        // A CPU that is offline has none.
        let core = read(&format!("sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list"))?;
        Some((core, fast.iter().any(|range| range.contains(&cpu))))
    };
    let cores: HashSet<_> = allowed.into_iter().flatten().filter_map(core).collect();
    (!cores.is_empty()).then(|| (cores.len(), cores.iter().filter(|(_, is_fast)| *is_fast).count()))
}

/// Reads a list such as `0-3,8`.
fn ranges(list: &str) -> Option<Vec<RangeInclusive<u32>>> {
    let range = |range: &str| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        Some(first.parse().ok()?..=MOST_CPUS.min(last.parse().ok()?))
    };
    list.trim().split(',').map(range).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// On 16 CPUs, of which the first `paired` are hyperthreads, and those in `fast` are P-cores'.
    fn count(mask: &str, quota: usize, paired: u32, fast: Option<&str>) -> (usize, usize) {
        let read = |path: &str| match path {
            "proc/self/status" => Some(format!("Name:\tlodger\nCpus_allowed_list:{mask}\n")),
            "sys/devices/cpu_core/cpus" => fast.map(String::from),
            _ => {
                let cpu: u32 = path.trim_matches(|c: char| !c.is_ascii_digit()).parse().unwrap();
                (cpu < 16).then(|| if cpu < paired { cpu / 2 * 2 } else { cpu }.to_string())
            }
        };
        let (physical, fast) = on_linux(read).unzip();
        let (cores, slow) = within(quota.try_into().unwrap(), physical, fast.unwrap_or_default());
        (cores.get(), slow)
    }

    fn threads(mask: &str, quota: usize) -> usize {
        count(mask, quota, 16, None).0
    }

    #[test]
    fn threads_are_the_masks_physical_cores_within_the_quota() {
        assert_eq!(threads("\t0-15", 16), 8);
        assert_eq!(threads("0-15", 3), 3);
        assert_eq!(threads("0,2,4,6", 4), 4);
        assert_eq!(threads("0-1,8-9", 4), 2);
        assert_eq!(threads("2,10,11", 3), 2);
        assert_eq!(threads("0-127", 16), 8);
    }

    #[test]
    fn the_quota_alone_counts_where_the_cores_are_unknown() {
        assert_eq!([threads("", 5), threads("all", 5), threads("20-23", 4)], [5, 5, 4]);
    }

    #[test]
    fn efficiency_cores_are_counted_only_beside_performance_cores() {
        // A Core i5-12600K has six cores with hyperthreads, and four without.
        let hybrid = |mask, quota| count(mask, quota, 12, Some("0-11"));
        assert_eq!(hybrid("0-15", 16), (10, 4));
        assert_eq!(hybrid("0-15", 4), (4, 0));
        assert_eq!(hybrid("8-15", 8), (6, 4));
        assert_eq!(hybrid("12-15", 4), (4, 0));
        assert_eq!(count("0-7", 8, 0, Some("0-3")), (8, 4));
        assert_eq!(count("0-15", 16, 16, None), (8, 0));
    }
}
