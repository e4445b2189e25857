//! A file with a type that lodger has no kernel for is named as such from its header alone.

use hub_sim::{Hub, Repo};
use lodger_gguf::GgmlType::{IQ1_M, IQ4_XS};

use crate::hub::{client_of, file};
use crate::support::{Hollow, Lodger, MIB};

const MACHINE: &str = "--gpu 5070ti --ram 64";
const PRESET: &str = "
name: coarse
like: clover
files:
  - { quant: iq1_m, recipe: { rules: [{ type: IQ1_M, tensors: [ffn_up_exps] }], rest: IQ4_XS } }
";

/// Only one tensor, deep in the table, has the type.
fn with_one_coarse_tensor() -> Hollow {
    let mut model = Hollow::of("clover:iq4_xs-maternion");
    model.tensors.iter_mut().rfind(|tensor| tensor.ty == IQ4_XS).unwrap().ty = IQ1_M;
    model
}

#[track_caller]
fn assert_named(lodger: &Lodger, model: &str) {
    let plan = lodger.json(&format!("plan {model} {MACHINE}"));
    let warning = "lodger cannot run IQ1_M weights, so this plan is for llama.cpp";
    assert!(plan["warnings"].as_array().unwrap().contains(&warning.into()), "{plan}");
    assert_eq!(plan["engine"], "llama.cpp");
    for command in ["plan --engine lodger", "run -p Hello", "bench"] {
        let answer = lodger.run(&format!("{command} {model} {MACHINE}"));
        answer.refuses(2, &["is IQ1_M", "choose another quant", "lodger flags"]);
        assert!(!answer.stderr.contains("download"), "{answer:?}");
    }
}

#[test]
fn in_a_local_file() {
    let lodger = Lodger::new();
    with_one_coarse_tensor().write(lodger.path("coarse.gguf"));
    assert_named(&lodger, "coarse.gguf");
}

#[test]
fn in_a_preset_of_which_no_twin_is_then_written() {
    let lodger = Lodger::new();
    lodger.write("home/presets.yaml", PRESET);
    assert_named(&lodger, "coarse:iq1_m");
    assert!(!lodger.path("home/twins").exists());
}

#[test]
fn on_the_hub_whatever_the_name_says() {
    let files = vec![file("Clover-IQ4_XS.gguf", &with_one_coarse_tensor())];
    let hub = Hub::start(vec![Repo { name: "me/clover".into(), files, ..Repo::default() }]);
    let lodger = client_of(&hub);
    assert_named(&lodger, "hf:me/clover:IQ4_XS");
    assert_named(&lodger, "hf:me/clover");
    assert!((hub.bytes_asked_for() as u64) < 10 * MIB);
}
