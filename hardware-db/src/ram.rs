//! How much RAM this process may use.

use lodger_planner::{Budget, Bytes};
use sysinfo::{CGroupLimits, ProcessRefreshKind, ProcessesToUpdate, System};

pub(crate) fn ram() -> Option<Budget> {
    let mut system = System::new().ok()?;
    system.refresh_memory();
    let own_limits = sysinfo::get_current_pid().ok().and_then(|pid| {
        let nothing = ProcessRefreshKind::nothing();
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, nothing);
        system.process(pid)?.cgroup_limits()
    });
    let limits = own_limits.or_else(|| system.cgroup_limits());
    let ram = ram_within(Bytes(system.total_memory()), Bytes(system.available_memory()), limits);
    (ram.capacity > Bytes::ZERO).then_some(ram)
}

/// A container's own "free" figure counts page cache as used, so go by its anonymous memory.
fn ram_within(mut capacity: Bytes, mut available: Bytes, limits: Option<CGroupLimits>) -> Budget {
    if let Some(CGroupLimits { total_memory, rss, .. }) = limits {
        capacity = capacity.min(Bytes(total_memory));
        available = available.min(Bytes(total_memory).saturating_sub(Bytes(rss)));
    }
    Budget { capacity, in_use: capacity.saturating_sub(available), ..Budget::default() }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn usable(container: Option<(Bytes, Bytes, Bytes)>) -> Bytes {
        let limits = container.map(|(limit, anonymous, free)| CGroupLimits {
            total_memory: limit.0,
            free_memory: free.0,
            free_swap: 0,
            rss: anonymous.0,
        });
        ram_within(Bytes::gib(80), Bytes::gib(76), limits).usable()
    }

    #[test]
    fn a_container_limits_ram_but_its_page_cache_is_available() {
        let gib = Bytes::gib;
        assert_eq!(usable(None), gib(76));
        assert_eq!(usable(Some((gib(8), Bytes::ZERO, gib(8)))), gib(8));
        assert_eq!(usable(Some((gib(70), gib(1), Bytes::mib(450)))), gib(69));
        assert_eq!(usable(Some((gib(79), gib(1), gib(78)))), gib(76));
    }
}
