//! The other side: llama-bench, or a program with its options and its JSON.

use std::convert::Infallible;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use lodger_planner::{Bytes, Tokens};
use serde::Deserialize;

use super::process::{self, Finished};
use super::results::{Entrant, KV, Speeds, Work};
use super::subject::Subject;
use crate::sample::Sample;

/// A peer as it was typed: `[NAME=]PROGRAM [ARGUMENTS]`. The arguments start with a dash.
#[derive(Clone, Debug, PartialEq)]
pub struct PeerSpec {
    name: String,
    program: PathBuf,
    arguments: Vec<String>,
}

impl FromStr for PeerSpec {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        let (program, arguments) = text.split_at(text.find(" -").unwrap_or(text.len()));
        let named = program.split_once('=').filter(|(name, _)| !name.contains(['/', '\\']));
        let (name, program) = named.unwrap_or(("llama.cpp", program));
        let arguments = arguments.split_whitespace().map(str::to_owned).collect();
        Ok(Self { name: name.trim().to_owned(), program: program.trim().into(), arguments })
    }
}

/// A peer that answers to `--help`.
pub struct Peer {
    spec: PeerSpec,
    threads: NonZeroUsize,
    help: String,
}

/// What one process of a peer found.
pub struct PeerRun {
    /// For each of its files.
    pub speeds: Vec<Speeds>,
    /// The commit that it was built from, if it knows.
    pub build: Option<String>,
    /// From its start to the end of its first test's warm-up.
    pub start: Duration,
    pub peak: Bytes,
}

/// One of the objects that `-o json` prints.
#[derive(Deserialize)]
struct Test {
    build_commit: Option<String>,
    model_filename: PathBuf,
    n_prompt: u32,
    n_gen: u32,
    samples_ns: Vec<u64>,
}

impl Peer {
    pub fn find(spec: &PeerSpec, threads: NonZeroUsize) -> Result<Self> {
        let advice = "--peer takes the path of a llama-bench";
        let help = process::run(Command::new(&spec.program).arg("--help")).context(advice)?.stdout;
        ensure!(help.contains("--n-gen"), "{} has no --n-gen; {advice}", spec.program.display());
        Ok(Self { spec: spec.clone(), threads, help })
    }

    pub fn entrant(&self) -> Entrant {
        let PeerSpec { name, arguments, .. } = &self.spec;
        Entrant { name: name.clone(), arguments: arguments.join(" "), build: None }
    }

    /// ik_llama.cpp's does not.
    pub fn has_depth(&self) -> bool {
        self.help.contains("--n-depth")
    }

    /// Whether its arguments list values to try in turn. A process's start and peak are then no
    /// one setting's.
    pub fn has_variants(&self) -> bool {
        self.spec.arguments.iter().any(|argument| argument.contains(','))
    }

    /// The process fills the depth once, and restores it for each later repetition and each file
    /// that it fits. A `question` is read before the other tests, to time the start.
    pub fn bench(
        &self,
        models: &[&Subject],
        work: Work,
        question: Option<Tokens>,
    ) -> Result<PeerRun> {
        let mut command = Command::new(&self.spec.program);
        let paths: Vec<_> = models.iter().map(|model| model.path.as_path()).collect();
        for path in &paths {
            command.arg("-m").arg(path);
        }
        let depth = Some(work.depth).filter(|&depth| depth > Tokens(0));
        let lengths =
            [("-p", question), ("-p", Some(work.prompt)), ("-n", Some(work.answer)), ("-d", depth)];
        for (flag, tokens) in lengths {
            command.args(tokens.iter().flat_map(|tokens| [flag.to_owned(), tokens.0.to_string()]));
        }
        command.args(["-t", &self.threads.to_string(), "-r", &work.repetitions.to_string()]);
        command.args(["-ctk", KV, "-ctv", KV, "-ngl", "0", "-o", "json"]);
        command.args(self.attention(work)).args(&self.spec.arguments);
        // With no layers on a GPU, it would still send prompts there.
        command.env("CUDA_VISIBLE_DEVICES", "");
        read(&process::run(&mut command)?, &paths, work)
    }

    /// llama.cpp's flash attention is no slower on a CPU, except in decoding at depth, where it
    /// halves the speed.
    fn attention(&self, work: Work) -> Vec<&str> {
        let chooses = |word: &String| matches!(&word[..], "-fa" | "--flash-attn" | "-no-fa");
        if self.spec.arguments.iter().any(chooses) {
            return Vec::new();
        }
        vec!["-fa", if work.depth.min(work.answer) > Tokens(0) { "0" } else { "1" }]
    }
}

/// Objects are picked out singly, since some peers log between them.
fn read(run: &Finished, paths: &[&Path], work: Work) -> Result<PeerRun> {
    let object = |(start, _): (usize, _)| {
        Test::deserialize(&mut serde_json::Deserializer::from_str(&run.stdout[start..])).ok()
    };
    let tests: Vec<_> = run.stdout.match_indices('{').filter_map(object).collect();
    let lacking = || format!("`{}` did not print the times of its tests", run.command);
    let speeds = |path: &&Path| {
        let [prefill, decode] =
            [(work.prompt.0, 0), (0, work.answer.0)].map(|it| fastest(&tests, path, it));
        Some(Speeds { prefill: prefill?, decode: decode? })
    };
    let first = tests.first().with_context(lacking)?;
    Ok(PeerRun {
        speeds: paths.iter().map(speeds).collect::<Option<_>>().with_context(lacking)?,
        build: first.build_commit.clone().filter(|commit| commit != "unknown"),
        start: run.until_result.saturating_sub(Duration::from_nanos(first.samples_ns.iter().sum())),
        peak: run.peak,
    })
}

/// The speeds of the best variant of the test that reads and decodes so many tokens.
fn fastest(tests: &[Test], path: &Path, lengths: (u32, u32)) -> Option<Sample> {
    if lengths == (0, 0) {
        return Some(Sample::default());
    }
    let rate = |&nanoseconds: &u64| 1e9 * f64::from(lengths.0 + lengths.1) / nanoseconds as f64;
    let is_it =
        |test: &&Test| test.model_filename == path && (test.n_prompt, test.n_gen) == lengths;
    let variants =
        tests.iter().filter(is_it).map(|test| Sample::of(test.samples_ns.iter().map(rate)));
    let ranked = variants.filter_map(|sample| Some((sample.median()?, sample)));
    ranked.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, sample)| sample)
}

#[cfg(test)]
mod tests {
    use std::num::NonZeroU32;

    use super::*;

    /// Reads what a peer printed, its first result after 3 s, for 8 and 4 tokens of these files.
    fn printed(stdout: &str, files: &[&str]) -> Result<PeerRun> {
        let (command, stdout) = ("llama-bench".to_owned(), stdout.to_owned());
        let run =
            Finished { command, stdout, until_result: Duration::from_secs(3), peak: Bytes(7) };
        let [prompt, answer, depth] = [8, 4, 0].map(Tokens);
        let paths: Vec<_> = files.iter().map(Path::new).collect();
        read(&run, &paths, Work { prompt, answer, depth, repetitions: NonZeroU32::MIN })
    }

    const TESTS: &str = r#"[ Repacked {12} tensors
        {"model_filename": "a", "n_prompt": 8, "n_gen": 0, "samples_ns": [1000000000], "build_commit": "f5e"},
        {"model_filename": "a", "n_prompt": 0, "n_gen": 4, "samples_ns": [500000000, 250000000]}, a log
        {"model_filename": "a", "n_prompt": 8, "n_gen": 0, "samples_ns": [500000000]},
        {"model_filename": "a", "n_prompt": 0, "n_gen": 4, "samples_ns": [1000000000, 2000000000]},
        {"model_filename": "a", "n_prompt": 8, "n_gen": 4, "samples_ns": [1]},
        {"model_filename": "b", "n_prompt": 8, "n_gen": 0, "samples_ns": [1]},
        {"model_filename": "b", "n_prompt": 0, "n_gen": 4, "samples_ns": []} ]"#;

    #[test]
    fn a_peer_may_have_a_name_and_arguments_and_its_path_odd_characters() {
        let spec = |name: &str, program: &str, arguments: &[&str]| PeerSpec {
            name: name.to_owned(),
            program: program.into(),
            arguments: arguments.iter().map(|&word| word.to_owned()).collect(),
        };
        for (typed, meant) in [
            ("bin/llama-bench", spec("llama.cpp", "bin/llama-bench", &[])),
            ("ik=my bin/llama-bench  -rtr 1", spec("ik", "my bin/llama-bench", &["-rtr", "1"])),
            ("./a=b/bench -ot x=CPU", spec("llama.cpp", "./a=b/bench", &["-ot", "x=CPU"])),
        ] {
            assert_eq!(typed.parse(), Ok(meant));
        }
    }

    #[test]
    fn each_test_takes_its_fastest_variant_whatever_is_logged_between() {
        let PeerRun { speeds, build, start, .. } = printed(TESTS, &["a"]).unwrap();
        assert_eq!(speeds[0].prefill, Sample::of([16.0]));
        assert_eq!(speeds[0].decode, Sample::of([8.0, 16.0]));
        assert_eq!((build.as_deref(), start), (Some("f5e"), Duration::from_secs(2)));
    }

    #[test]
    fn a_test_that_was_asked_for_must_have_times() {
        for (stdout, file) in [("| pp8 | 12.5 |", "a"), (TESTS, "b"), (TESTS, "c")] {
            let error = printed(stdout, &[file]).err().unwrap().to_string();
            assert_eq!(error, "`llama-bench` did not print the times of its tests");
        }
    }
}
