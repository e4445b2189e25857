//! Paths with spaces and accents, and names that Windows reserves.

use std::fs;

use hub_sim::Hub;

use crate::hub::client_of;
use crate::pull::{MACHINE, complete, encoded, holds, printed_path, repo};
use crate::support::Lodger;

const FOLDER: &str = "Jürgen's 模型 (1) & more";

#[test]
fn every_kind_of_file_may_have_spaces_and_accents_in_its_path() {
    let lodger = Lodger::new();
    let home = lodger.path(&format!("{FOLDER}/home"));
    let lodger = lodger.with("LODGER_HOME", home.to_str().unwrap());
    let [model, plan, copy, prompt] =
        ["é 1.gguf", "é plan.yaml", "é copy.gguf", "é.txt"].map(|name| format!("{FOLDER}/{name}"));
    lodger.write(&model, fs::read(lodger.path("model.gguf")).unwrap());
    lodger.write(&prompt, "Count.");
    let expected = lodger.json(&format!("run model.gguf {MACHINE} -n 9 Count."))["tokens"].take();

    lodger.feed(&format!("plan {MACHINE}"), &[&model, "-o", &plan], "").succeeds();
    let answer = lodger.feed("run --ram 8 -n 9 --json", &["--plan", &plan, "-f", &prompt], "");
    assert_eq!(answer.json()["tokens"], expected);
    lodger.feed("convert", &[&model, "-o", &copy], "").succeeds();
    assert_eq!(lodger.feed("inspect --json", &[&copy], "").json()["path"], copy);
    lodger.feed(&format!("run {MACHINE}"), &[&model], "/save é: why?\n/save con").succeeds();
    let answer = lodger.feed(&format!("run {MACHINE}"), &[&model], "/load é: why?\n/load con");
    assert_eq!(answer.stderr.matches("Loaded").count(), 2, "{answer:?}");
}

#[test]
fn a_download_is_kept_and_found_whatever_the_hub_calls_it() {
    let content = encoded(&complete());
    for (owner, file) in [("aux", "con.gguf"), ("me", "nul/é why?.gguf"), ("me", "v1./a%41.gguf")]
    {
        let hub = Hub::start(vec![repo(&format!("{owner}/tiny"), &[(file, &content)])]);
        let lodger = client_of(&hub);
        assert!(holds(
            printed_path(&lodger.run(&format!("pull hf:{owner}/tiny {MACHINE}"))),
            &content
        ));
        lodger.run(&format!("pull hf:{owner}/tiny {MACHINE}")).succeeds();
        assert_eq!(hub.download_starts(), [0]);

        let (name, lodger) = (format!("{owner}/tiny/{file}"), lodger.with("HF_HUB_OFFLINE", "1"));
        assert_eq!(lodger.json(&format!("list {MACHINE}"))[0]["name"], name);
        lodger.feed(&format!("run {MACHINE} -n 1"), &[&name, "Hi"], "").succeeds();
        lodger.feed("rm --yes", &[&name], "").succeeds();
        assert_eq!(fs::read_dir(lodger.path("home/hub")).unwrap().count(), 0);
    }
}

#[cfg(windows)]
#[test]
fn a_reserved_name_is_refused_by_that_name() {
    let lodger = Lodger::new();
    for name in ["nul", "CON.yaml", "com1", "why?.yaml"] {
        for line in ["plan model.gguf --ram 8 -o", "convert model.gguf -o"] {
            lodger.run(&format!("{line} {name}")).refuses(2, &[name, "; give "]);
        }
    }
    for name in ["nul", "con", "aux.gguf"] {
        lodger.run(&format!("run {name} --ram 8 Hi")).refuses(2, &[name]);
    }
}

#[cfg(windows)]
#[test]
fn a_driver_is_never_taken_from_the_current_folder() {
    let mut lodger = Lodger::with_gpu(4096);
    assert_eq!(lodger.json("plan model.gguf --ram 8")["verdict"], "resident");
    for name in ["nvcuda.dll", "nvml.dll"] {
        fs::copy(cuda_sim::testing::library_dir().join(name), lodger.path(name)).unwrap();
    }
    lodger.environment.retain(|(name, _)| *name != cuda_sim::testing::LIBRARY_PATH);
    assert_eq!(lodger.json("plan model.gguf --ram 8")["verdict"], "cpu");
}
