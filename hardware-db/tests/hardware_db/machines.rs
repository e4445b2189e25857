//! How a description and a probe make a machine.

use std::num::NonZeroUsize;

use lodger_hardware_db::{Catalog, Description, Error, GpuChoice, Os, Probe, Resolved, SeenGpu};
use lodger_planner::{Api, Bandwidth, Budget, Bytes, Gpu, Site};

fn probe(gpus: &[(&str, u64, u64)]) -> Probe {
    let seen = |(index, &(name, total, free)): (usize, &(&str, u64, u64))| {
        let uuid = format!("GPU-{index}");
        let gpu =
            SeenGpu::through(Api::Cuda, name.to_owned(), uuid, Bytes::mib(total), Bytes::mib(free));
        SeenGpu { memory: gpu.memory.filter(|_| total > 0), ..gpu }
    };
    let gpus: Vec<_> = gpus.iter().enumerate().map(seen).collect();
    Probe {
        os: Os::Linux,
        is_wsl: false,
        gpus: if gpus.is_empty() { Err("no driver".to_owned()) } else { Ok(gpus) },
        ram: Some(Budget { capacity: Bytes::gib(64), in_use: Bytes::gib(5), ..Budget::default() }),
        cores: NonZeroUsize::new(6).unwrap(),
        efficiency_cores: 0,
        ram_rate: || Some(Bandwidth(34.0)),
    }
}

/// With no headroom, so that usable memory is free memory.
fn unreserved() -> Description {
    Description { reserve: Some(Bytes::ZERO), ..Description::default() }
}

/// `names` are separated by commas.
fn named(names: &str) -> Description {
    Description {
        gpu: GpuChoice::parse(&Vec::from_iter(names.split(','))).unwrap(),
        ..unreserved()
    }
}

fn sized(gib: u64, description: Description) -> Description {
    Description { vram: Some(Bytes::gib(gib)), ..description }
}

fn resolved(description: &Description, probe: &Probe) -> Resolved {
    description.resolve(probe, &Catalog::default()).unwrap()
}

fn gpus_here(description: &Description, probe: &Probe) -> Vec<Gpu> {
    description.resolve_here(probe, &Catalog::default()).unwrap().machine.gpus
}

fn gpu(description: &Description, probe: &Probe) -> Gpu {
    resolved(description, probe).machine.gpus.remove(0)
}

fn reason(resolved: &Resolved, option: &str) -> Option<String> {
    resolved.assumptions.iter().find(|a| a.option == option).map(|a| a.reason.clone())
}

#[test]
fn a_named_gpu_offers_what_was_logged_on_that_system() {
    for (os, free) in [(Os::Linux, 15_751), (Os::Windows, 15_055)] {
        let description = Description { os: Some(os), ..named("5060 Ti") };
        assert_eq!(gpu(&description, &probe(&[])).memory.usable(), Bytes::mib(free));
    }
}

#[test]
fn the_size_of_a_gpu_sold_in_two_is_said_or_else_assumed_aloud() {
    let assumed = resolved(&named("5060 Ti"), &probe(&[]));
    assert!(reason(&assumed, "--vram").unwrap().contains("also sold with 8 GiB"));
    for description in [named("5060 Ti 8GB"), sized(8, named("5060 Ti"))] {
        let resolved = resolved(&description, &probe(&[]));
        assert_eq!(resolved.machine.gpus[0].name, "RTX 5060 Ti 8 GB");
        assert_eq!(reason(&resolved, "--vram"), None);
    }
}

#[test]
fn the_strongest_gpu_that_is_found_comes_first_and_named_ones_keep_their_order() {
    let here = probe(&[("GeForce RTX 3060", 12_288, 12_000), ("GeForce RTX 4080", 16_376, 9000)]);
    let order = |description: &Description| -> Vec<_> {
        resolved(description, &here).machine.gpus.into_iter().flat_map(|gpu| gpu.uuid).collect()
    };
    assert_eq!(order(&unreserved()), ["GPU-1", "GPU-0"]);
    assert_eq!(order(&named("3060+4080")), ["GPU-0", "GPU-1"]);
}

#[test]
fn a_real_gpus_memory_beats_the_catalog() {
    let here =
        probe(&[("NVIDIA Newest", 16_376, 15_000), ("NVIDIA GeForce RTX 3090", 24_576, 9000)]);
    let all = resolved(&unreserved(), &here);
    let roomiest = all.machine.gpu().unwrap();
    assert_eq!(
        (roomiest.uuid.as_deref(), roomiest.memory.usable()),
        (Some("GPU-0"), Bytes::mib(15_000))
    );
    assert!(reason(&all, "--gpu").unwrap().contains("unknown"));
    for name in ["3090", "3090 24GB", "GPU-1"] {
        let chosen = gpu(&named(name), &here);
        assert_eq!(
            (chosen.uuid.as_deref(), chosen.memory.usable()),
            (Some("GPU-1"), Bytes::mib(9000))
        );
        assert_eq!(chosen.speed.bandwidth, Bandwidth(936.0));
    }
    assert_eq!(gpu(&named("4090"), &here).uuid, None);
    assert_eq!(gpu(&named("newest"), &here).uuid.as_deref(), Some("GPU-0"));
}

#[test]
fn a_real_gpu_is_taken_once_and_remote_ones_come_first() {
    let here = probe(&[("NVIDIA GeForce RTX 3090", 24_576, 9000)]);
    let gpus = resolved(&named("2x3090,3090@studio:50052"), &here).machine.gpus;
    let described: Vec<_> = gpus.iter().map(|it| (it.address(), it.uuid.as_deref())).collect();
    assert_eq!(described, [(Some("studio:50052"), None), (None, Some("GPU-0")), (None, None)]);
}

#[test]
fn a_size_makes_a_generic_gpu_or_caps_a_real_one() {
    let generic = gpu(&sized(16, unreserved()), &probe(&[]));
    assert_eq!((generic.uuid, generic.memory.capacity), (None, Bytes::gib(16)));

    let here = probe(&[("NVIDIA GeForce RTX 3090", 24_576, 23_000)]);
    assert_eq!(gpu(&sized(16, unreserved()), &here).memory, generic.memory);
    assert_eq!(gpu(&sized(48, unreserved()), &here).memory.usable(), Bytes::mib(23_000));
}

#[test]
fn a_gpu_that_reports_no_memory_shares_ram_only_if_it_is_known_to() {
    let spark = resolved(&unreserved(), &probe(&[("NVIDIA GB10", 0, 0)])).machine;
    assert_eq!(
        (&spark.gpus[0].site, spark.gpus[0].memory.capacity),
        (&Site::Unified, Bytes::gib(64))
    );

    let known = resolved(&unreserved(), &probe(&[("NVIDIA GeForce RTX 4090", 0, 0)]));
    assert_eq!(known.machine.gpus[0].memory.capacity, Bytes::mib(24_564));
    assert!(reason(&known, "--vram").unwrap().contains("does not report"));

    let unknown = probe(&[("NVIDIA Newest", 0, 0)]);
    let error = unreserved().resolve(&unknown, &Catalog::default()).unwrap_err();
    assert_eq!(error, Error::VramUnknown("NVIDIA Newest".into()));
    assert_eq!(gpu(&sized(8, unreserved()), &unknown).memory.capacity, Bytes::gib(8));
}

#[test]
fn a_macs_gpu_gets_the_share_of_ram_that_was_logged_unless_a_limit_is_known() {
    let mac = |gib| Description { ram: Some(Bytes::gib(gib)), ..named("M3 Max") };
    for (gib, logged) in [
        (8, 5461),
        (16, 12_124),
        (24, 18_186),
        (32, 21_845),
        (36, 28_753),
        (48, 38_338),
        (64, 53_084),
        (128, 110_100),
    ] {
        assert_eq!(gpu(&mac(gib), &probe(&[])).memory.capacity, Bytes::mib(logged), "{gib} GiB");
    }
    let unnamed = Description { gpu: GpuChoice::Any, os: Some(Os::Macos), ..mac(32) };
    for description in [mac(32), named("M3 Max 32GB"), sized(32, named("M3 Max")), unnamed] {
        let Resolved { machine, os, .. } = resolved(&description, &probe(&[]));
        assert_eq!((machine.host.memory.capacity, os), (Bytes::gib(32), Os::Macos));
        assert_eq!(machine.gpus[0].memory.capacity, Bytes::mib(21_845));
    }
    assert_eq!(gpu(&sized(28, mac(32)), &probe(&[])).memory.capacity, Bytes::gib(28));
    let raised = Probe { os: Os::Macos, ..probe(&[("Apple M9", 60_000, 60_000)]) };
    assert_eq!(gpu(&unreserved(), &raised).memory.capacity, Bytes::mib(60_000));
}

#[test]
fn only_real_gpus_are_run_on() {
    for description in [named("4090"), sized(16, unreserved()), named("3090@studio:1")] {
        assert_eq!(gpus_here(&description, &probe(&[])), []);
    }
    let here = probe(&[("NVIDIA GeForce RTX 3090", 24_576, 23_000)]);
    for (name, usable) in [("5060 Ti", 15_751), ("5090", 23_000)] {
        let gpu = gpus_here(&named(name), &here).remove(0);
        assert_eq!((gpu.uuid.as_deref(), gpu.memory.usable()), (Some("GPU-0"), Bytes::mib(usable)));
    }
    assert_eq!(gpus_here(&named("none"), &here), []);
}

#[test]
fn what_is_not_given_is_probed_but_another_machines_cpu_is_not_this_ones() {
    let here = resolved(&Description::default(), &probe(&[]));
    let host = here.machine.host;
    assert_eq!(
        (host.memory.usable(), host.threads.get(), host.bandwidth),
        (Bytes::gib(59), 6, Bandwidth(40.0))
    );
    assert_eq!(reason(&here, "--gpu").as_deref(), Some("no driver"));

    let unmeasurable = Probe { ram_rate: || panic!("measured in vain"), ..probe(&[]) };
    for (name, peak) in [("3060", 51.2), ("5070", 89.6)] {
        let elsewhere = resolved(&named(name), &unmeasurable);
        assert_eq!(
            (elsewhere.machine.host.threads.get(), elsewhere.machine.host.bandwidth),
            (8, Bandwidth(peak))
        );
        assert!(reason(&elsewhere, "--ram-speed").unwrap().contains("not measured"));
    }

    let given = Description { ram: Some(Bytes::gib(32)), os: Some(Os::Windows), ..unreserved() };
    let elsewhere = resolved(&given, &probe(&[("NVIDIA RTX A4000", 16_376, 15_000)])).machine;
    assert_eq!((elsewhere.host.memory.usable(), elsewhere.gpus), (Bytes::gib(28), vec![]));
}

#[test]
fn impossible_machines_are_errors() {
    let catalog = Catalog::default();
    let error = |description: Description| description.resolve(&probe(&[]), &catalog).unwrap_err();
    assert_eq!(error(sized(0, unreserved())), Error::NoMemory("--vram"));
    assert_eq!(error(Description { os: Some(Os::Macos), ..named("4090") }), Error::GpuOnMac);
    assert_eq!(error(Description { os: Some(Os::Windows), ..named("M4") }), Error::AppleElsewhere);
    assert_eq!(error(named("2xM4")), Error::TwoPools);
    let all_reserved = Description { reserve: Some(Bytes::gib(512)), ..named("4090") };
    assert!(matches!(error(all_reserved), Error::ReserveTooLarge { .. }));
    assert_eq!(
        unreserved().resolve(&Probe { ram: None, ..probe(&[]) }, &catalog),
        Err(Error::RamUnknown)
    );
}

#[test]
fn no_rate_falls_as_the_size_that_is_said_grows() {
    let (here, catalog) = (probe(&[]), Catalog::default());
    for description in [unreserved(), named("RTX 3060"), named("RTX 3050"), named("A100")] {
        let rates = |halves: u64| {
            let sized = Description { vram: Some(Bytes::mib(512 * halves)), ..description.clone() };
            let speed = sized.resolve(&here, &catalog).unwrap().machine.gpus[0].speed;
            [speed.bandwidth.0, speed.link.0, speed.teraflops]
        };
        let all = Vec::from_iter((2..=400).map(rates));
        for index in 0..3 {
            assert!(all.is_sorted_by_key(|rates| rates[index]), "{description:?}");
        }
    }
    let speed = |description| gpu(&description, &here).speed;
    assert_eq!(speed(sized(4, unreserved())), speed(named("GTX 1650")));
    assert_eq!(speed(sized(8, unreserved())), speed(named("RTX 4060")));
}

#[test]
fn a_real_macs_cores_beat_the_catalogs() {
    let mac = Probe { os: Os::Macos, ..probe(&[("Apple M1 Pro", 0, 0)]) };
    let threads = |description, probe| resolved(&description, probe).machine.host.threads.get();
    assert_eq!([threads(unreserved(), &mac), threads(named("M1 Max"), &mac)], [6, 8]);
}
