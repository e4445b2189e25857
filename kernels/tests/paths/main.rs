//! Every instruction set against the plain one, bit for bit, and the plain one against arithmetic.

mod attention;
mod delta_net;
mod experts;
mod products;
mod support;

use std::io::{self, Write};

use lodger_kernels::Isa;

/// `LODGER_TEST_CPU` names a set that must be among those that run.
#[test]
fn the_sets_that_this_cpu_lacks_are_named() {
    let (ran, skipped): (Vec<_>, Vec<_>) =
        Isa::NAMES.into_iter().partition(|name| Isa::named(name).is_some());
    // Unlike `eprintln`, this gets past the test runner's capture.
    let (ran_names, skipped) = (ran.join(", "), skipped.join(", "));
    writeln!(io::stderr(), "\n*** SKIPPED the kernels for {skipped}: this CPU runs {ran_names}")
        .unwrap();
    assert_eq!(ran.len(), Isa::available().len());
    if let Ok(name) = std::env::var("LODGER_TEST_CPU") {
        assert!(Isa::named(&name).is_some(), "this CPU lacks {name}");
    }
}
