//! `lodger plan --serve` on real machines.

use crate::support::{Lodger, MIB, bytes};

#[test]
fn a_servers_context_comes_before_its_batch() {
    let plan = Lodger::new().json("plan clover:q4_0 --serve --gpu 4060 --ram 16 --os linux");
    let (workload, kept) = (&plan["workload"], bytes(&plan["host"]["conversations"]));
    assert!(bytes(&workload["context"]) >= 92 * 1024 && kept > 251 * MIB, "{workload} {kept}");
    assert!(bytes(&workload["batch"]) == 512 && workload["kv"] == "q8_0", "{workload}");
}

#[test]
fn a_servers_context_comes_before_a_finer_file() {
    let plan = Lodger::new().json("plan clover --serve --gpu m1-pro --ram 32");
    assert_eq!(plan["workload"]["context"], 128 * 1024);
}

#[test]
fn a_context_that_is_short_for_an_agent_is_warned_of() {
    let lodger = Lodger::new();
    for (options, warns) in [("--serve --ctx 8k", true), ("--serve", false), ("--ctx 8k", false)] {
        let answer = lodger.run(&format!("plan clover:q4_0 --gpu 5070ti --ram 32 {options}"));
        assert_eq!(answer.stderr.contains("that coding agents need"), warns, "{answer:?}");
    }
}
