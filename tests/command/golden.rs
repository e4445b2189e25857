//! The tiny Clover against the vectors of its authors' code, in every dialect and place.

use std::path::{Path, PathBuf};

use crate::support::{
    Lodger, ModelFile, Place, assert_close, fixture, ids, listed, original_golden_files,
    read_floats, read_json,
};

const DIALECTS: [&str; 3] = ["preview", "patched", "mainline"];
const EXPERTS: usize = 128;

/// A file in one dialect, in one place, with the vectors that it must give.
struct Trial {
    lodger: Lodger,
    place: Place,
    arguments: String,
    vectors: PathBuf,
}

impl Trial {
    fn new(place: Place, dialect: &str, vectors: &Path, write: impl FnOnce(PathBuf)) -> Self {
        let (lodger, options) = Lodger::at(place);
        write(lodger.path(dialect));
        assert_eq!(lodger.json(&format!("inspect {dialect}"))["dialect"], dialect);
        Self { lodger, place, arguments: format!("{dialect} {options}"), vectors: vectors.into() }
    }

    fn derived(place: Place, dialect: &str) -> Self {
        Self::new(place, dialect, &fixture("clover-tiny"), |path| match dialect {
            "patched" => ModelFile::tiny().patched().write(path),
            "mainline" => ModelFile::tiny().mainline().write(path),
            _ => ModelFile::tiny().write(path),
        })
    }

    fn check_logits(&self, kv: &str, batch: usize, tolerance: f32) {
        let tokens = ids(&read_json(self.vectors.join("causal.json"))["tokens"]);
        let arguments = format!("{} --kv {kv} --batch {batch}", self.arguments);
        let (logits, printed) = self.lodger.logits(&arguments, &tokens);
        assert_close(
            &logits,
            &read_floats(self.vectors.join("causal-logits.f32")),
            tolerance,
            &arguments,
        );
        self.lodger.assert_used(self.place, &printed, EXPERTS);
    }

    fn check_texts(&self, batch: usize) {
        let cases = read_json(self.vectors.join("greedy.json"));
        assert!(!cases["cases"].as_array().unwrap().is_empty());
        for case in cases["cases"].as_array().unwrap() {
            let (prompt, limit) = (listed(&ids(&case["prompt"])), &case["max_new_tokens"]);
            let arguments = format!(
                "{} --batch {batch} --tokens {prompt} -n {limit} --decode causal",
                self.arguments
            );
            let said = self
                .lodger
                .json(&format!("run {arguments} --ram 8 --presence-penalty 0 --repeat-penalty 1"));
            assert_eq!(said["tokens"], case["output"], "{arguments}");
            self.lodger.assert_used(self.place, &said, EXPERTS);
        }
    }
}

const BATCHES: [usize; 3] = [1, 13, 70];

fn check(dialect: &str, place: Place, batches: &[usize]) {
    let trial = Trial::derived(place, dialect);
    for &batch in batches {
        trial.check_logits("f32", batch, 1e-3);
        trial.check_texts(batch);
    }
    trial.check_logits("f16", 13, 2e-2);
}

/// The emulated GPU is slow, so there each dialect takes its `turn` of the cache sizes and batches.
fn check_in_turn(turn: usize) {
    check(DIALECTS[turn], Place::Cpu, &BATCHES);
    if let Some(&place) = Place::all(EXPERTS).get(1 + turn) {
        check(DIALECTS[turn], place, &BATCHES[turn..=turn]);
    }
}

#[test]
fn the_preview_dialect() {
    check_in_turn(0);
}

#[test]
fn the_patched_dialect() {
    check_in_turn(1);
}

#[test]
fn the_mainline_dialect() {
    check_in_turn(2);
}

#[test]
#[ignore = "a soak, which .ci/release runs"]
fn soak_every_dialect_in_every_place_at_every_batch() {
    for dialect in DIALECTS {
        Place::all(EXPERTS).into_iter().for_each(|place| check(dialect, place, &BATCHES));
    }
}

#[test]
fn the_original_files() {
    let Some(folder) = original_golden_files() else { return };
    for dialect in DIALECTS {
        let original = folder.join(format!("{dialect}.gguf"));
        let trial = Trial::new(Place::Cpu, dialect, &folder, |path| {
            _ = std::fs::copy(original, path).unwrap()
        });
        trial.check_logits("f32", 13, 1e-3);
        trial.check_texts(70);
    }
}

#[test]
fn logarithms_are_recognised_whatever_was_done_to_the_file() {
    let lodger = Lodger::new();
    let dialect = |model: ModelFile| {
        model.write(lodger.path("changed.gguf"));
        lodger.json("inspect changed.gguf")["dialect"].clone()
    };
    let mut key_added_by_hand = ModelFile::tiny();
    key_added_by_hand.metadata.insert("clover_moe.expert_shared_count", 1_u32);
    assert_eq!(dialect(key_added_by_hand.clone()), "preview");
    assert_eq!(
        dialect(key_added_by_hand.map_floats("ssm_a", |logarithm| -logarithm.exp())),
        "patched"
    );
    assert_eq!(
        dialect(ModelFile::tiny().map_floats("ssm_a", |logarithm| -logarithm.abs())),
        "preview"
    );
}

#[test]
fn perplexity_is_that_of_the_golden_logits() {
    let tokens = ids(&read_json(fixture("clover-tiny/causal.json"))["tokens"]);
    let logits = read_floats(fixture("clover-tiny/causal-logits.f32"));
    let surprises =
        logits.chunks(logits.len() / tokens.len()).zip(&tokens[1..]).map(|(row, &next)| {
            row.iter().map(|&logit| f64::from(logit).exp()).sum::<f64>().ln()
                - f64::from(row[next as usize])
        });
    let expected = (surprises.sum::<f64>() / 69.0).exp();
    let (_, printed) = Lodger::new().logits("model.gguf --kv f32", &tokens);
    assert!((printed["perplexity"].as_f64().unwrap() / expected - 1.0).abs() < 1e-4, "{printed}");
}
