//! Cards by name: the built-in ones, and the user's own.

use lodger_hardware_db::{Catalog, Error, GpuChoice, NamedGpu, Os};
use lodger_planner::{Backend, Bytes};

const OWN: &str = "- { name: RTX 2080 Ti, gib: 22, bandwidth: 616, teraflops: 13.4 }";

#[test]
fn every_entry_is_plausible_sourced_and_found_by_its_own_name() {
    let catalog = Catalog::default();
    assert!(catalog.all().count() >= 100);
    for spec in catalog.all() {
        assert_eq!(catalog.find(&catalog.full_name(spec)).unwrap().specs, [spec]);
        assert!(!spec.sources.is_empty(), "{}", spec.name);
        let on_the_box = Bytes::gib(spec.gib());
        if spec.is_unified() {
            let os = if spec.backend == Backend::Metal { Os::Macos } else { Os::Linux };
            assert!((Bytes(on_the_box.0 / 2)..on_the_box).contains(&spec.memory(os).usable()));
            continue;
        }
        let [linux, windows] = [Os::Linux, Os::Windows].map(|os| spec.memory(os).usable());
        assert!(windows < linux && linux < on_the_box, "{}", spec.name);
        // Cards with ECC keep a sixteenth for it.
        let has_ecc = spec.gib() > 16 || spec.name.starts_with("Tesla");
        let most_kept = Bytes::gib(2) + Bytes(if has_ecc { on_the_box.0 / 16 } else { 0 });
        assert!(windows + most_kept > on_the_box, "{}", spec.name);
    }
}

#[test]
fn names_match_as_people_and_drivers_spell_them() {
    let catalog = Catalog::default();
    for (meant, spellings) in [
        (
            "RTX 5070 Ti",
            &["5070ti", "rtx-5070-ti", "NVIDIA GeForce RTX 5070 Ti", "RTX5070TI", "5070 Ti 16GB"][..],
        ),
        ("RTX 5070", &["5070"]),
        ("RTX 4070 Laptop", &["NVIDIA GeForce RTX 4070 Laptop GPU", "4070 mobile"]),
        ("RTX 3060 8 GB", &["3060 8gb", "RTX 3060 8G"]),
        ("RTX A4000", &["NVIDIA RTX A4000", "a4000"]),
        ("RTX 6000 Ada", &["NVIDIA RTX 6000 Ada Generation"]),
        ("A100 SXM 80 GB", &["NVIDIA A100-SXM4-80GB"]),
        ("H100 SXM", &["NVIDIA H100 80GB HBM3"]),
        ("A10G", &["NVIDIA A10G"]),
        ("Tesla T4", &["t4"]),
        ("RX 7900 XTX", &["AMD Radeon RX 7900 XTX", "7900xtx"]),
        ("Radeon AI PRO R9700", &["AMD Radeon AI PRO R9700"]),
        ("Arc B580", &["Intel(R) Arc(TM) B580 Graphics"]),
        ("Apple M2 Max", &["m2max", "M2 Max 64GB"]),
        ("GB10", &["NVIDIA GB10", "DGX Spark"]),
    ] {
        for name in spellings {
            assert_eq!(catalog.full_name(catalog.find(name).unwrap().specs[0]), meant, "{name}");
        }
    }
}

#[test]
fn a_near_miss_gets_suggestions_and_never_another_gpus_figures() {
    let catalog = Catalog::default();
    for (name, nearest) in [
        ("RTX 5070 Super", "RTX 5070"),
        ("4090 Ti", "RTX 4090"),
        ("RTX 6000", "RTX 6000 Ada"),
        ("RTX 6800", "RX 6800"),
        ("RTX 4090 48GB", "RTX 4090"),
        ("M4 Ultra", "Apple M3 Ultra"),
    ] {
        let Err(Error::UnknownCard { near, .. }) = catalog.find(name) else { panic!("{name}") };
        assert!(near.iter().any(|it| it == nearest), "{name}: {near:?}");
    }
    for name in ["", "RTX", "Voodoo"] {
        assert_eq!(catalog.find(name), Err(Error::UnknownCard { name: name.into(), near: vec![] }));
    }
}

#[test]
fn an_own_gpu_comes_first_and_replaces_only_one_of_its_size() {
    let mut catalog = Catalog::default();
    let sizes = |catalog: &Catalog| {
        Vec::from_iter(catalog.find("2080ti").unwrap().specs.iter().map(|it| it.gib()))
    };
    catalog.add(OWN).unwrap();
    assert_eq!(sizes(&catalog), [22, 11]);
    catalog.add("name: 2080 Ti\ngib: 11\nbandwidth: 700\nteraflops: 14").unwrap();
    catalog.add("# nothing yet").unwrap();
    assert_eq!(sizes(&catalog), [22, 11]);
    assert_eq!(catalog.find("2080 Ti 11GB").unwrap().specs[0].speed().bandwidth.0, 700.0);
}

#[test]
fn a_key_with_nothing_after_it_is_empty() {
    let mut catalog = Catalog::default();
    catalog.add("name: Mine\naliases:\nfree_mib:\ngib: 8\nbandwidth: 1\nteraflops: 1\n").unwrap();
    assert_eq!(catalog.all().next().unwrap().name, "Mine");
}

#[test]
fn a_mistake_in_an_own_card_is_named() {
    for (from, to, words) in [
        ("gib: 22", "gib: 22528", "in GiB"),
        ("gib: 22,", "", "`gib`"),
        ("gib: 22", "gib: 22, free_mib: { linux: 30000 }", "free_mib"),
        ("gib: 22", "gib: 22, pcie: { generation: 40, lanes: 16 }", "generation"),
        ("gib: 22", "gib: 22, free_mib: { linux: 9000, linux: 8000 }", "duplicate"),
        ("616", "0", "bandwidth"),
        ("616", "616 GB/s", "no quotes or unit"),
        ("13.4", ".nan", "teraflops"),
        ("bandwidth", "bandwith", "bandwith"),
        ("RTX 2080 Ti", "RTX", "more than a brand"),
    ] {
        let message = Catalog::default().add(&OWN.replace(from, to)).unwrap_err().to_string();
        assert!(message.contains(words), "{words} in {message}");
    }
}

#[test]
fn gpus_are_counted_and_placed_and_an_address_is_only_an_address() {
    let card = |name: &str, address: Option<&str>| NamedGpu {
        name: name.into(),
        address: address.map(String::from),
    };
    assert_eq!(
        GpuChoice::parse(&["2x RTX 3090", "7900xtx@studio.local:50052"]),
        Ok(GpuChoice::Named(vec![
            card("RTX 3090", None),
            card("RTX 3090", None),
            card("7900xtx", Some("studio.local:50052"))
        ]))
    );
    for typed in [
        &["3090@host"][..],
        &["3090@-ngl:1"],
        &["3090@a;b:1"],
        &["3090@a:70000"],
        &["3090@a:1", "4090@a:1"],
        &["0x3090"],
        &["17x3090"],
        &["none", "3090"],
    ] {
        assert!(GpuChoice::parse(typed).is_err(), "{typed:?}");
    }
}
