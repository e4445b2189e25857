//! The other side: llama-bench, or a program with its options and its JSON.

use std::convert::Infallible;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::Command;
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use lodger_gguf::Bytes;
use lodger_planner::Tokens;
use serde::Deserialize;

use super::model::Model;
use super::process::{self, Finished};
use super::results::{Entrant, Speeds};
use super::sample::Sample;
use super::{KV, Work};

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
        Ok(Self {
            name: name.trim().to_owned(),
            program: program.trim().into(),
            arguments: arguments.split_whitespace().map(str::to_owned).collect(),
        })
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
    pub speeds: Speeds,
    /// The commit that it says it was built from.
    pub build: Option<String>,
    pub peak: Bytes,
}

/// One of the objects that `-o json` prints.
#[derive(Deserialize)]
struct Test {
    build_commit: Option<String>,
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
        Entrant { name: self.spec.name.clone(), settings: self.settings().join(" "), build: None }
    }

    /// ik_llama.cpp's does not.
    pub fn has_depth(&self) -> bool {
        self.help.contains("--n-depth")
    }

    /// A process fills the depth once, and restores it for each later test and repetition.
    pub fn bench(&self, model: &Model, work: Work) -> Result<PeerRun> {
        let mut command = self.command(model, work.prompt, work.answer);
        command.args(["-r", &work.repetitions.to_string()]);
        if work.depth > Tokens(0) {
            command.args(["-d", &work.depth.0.to_string()]);
        }
        read(&process::run(&mut command)?, work.prompt, work.answer)
    }

    /// The time until it has loaded the model and scored what follows a `prompt`.
    pub fn start(&self, model: &Model, prompt: Tokens) -> Result<Duration> {
        let cold: &[_] =
            if self.help.contains("--no-warmup") { &["--no-warmup"] } else { &["-w", "0"] };
        let run =
            process::run(self.command(model, prompt, Tokens(0)).args(["-r", "1"]).args(cold))?;
        read(&run, prompt, Tokens(0)).map(|_| run.until_result)
    }

    /// Flash attention is its faster kind on a CPU.
    fn settings(&self) -> Vec<&str> {
        let given = self.spec.arguments.iter().map(String::as_str);
        let chooses = given.clone().any(|word| matches!(word, "-fa" | "--flash-attn" | "-no-fa"));
        ["-fa", "1"].into_iter().filter(|_| !chooses).chain(given).collect()
    }

    fn command(&self, model: &Model, prompt: Tokens, answer: Tokens) -> Command {
        let mut command = Command::new(&self.spec.program);
        command.arg("-m").arg(&model.path).args(["-t", &self.threads.to_string()]);
        command.args(["-p", &prompt.0.to_string(), "-n", &answer.0.to_string()]);
        command.args(["-ctk", KV, "-ctv", KV, "-ngl", "0", "-o", "json"]).args(self.settings());
        // With no layers on a card, it would still send prompts there.
        command.env("CUDA_VISIBLE_DEVICES", "");
        command
    }
}

/// The fastest test of each kind. Objects are picked out singly, since some peers log between them.
fn read(run: &Finished, prompt: Tokens, answer: Tokens) -> Result<PeerRun> {
    let object = |(start, _): (usize, _)| {
        Test::deserialize(&mut serde_json::Deserializer::from_str(&run.stdout[start..])).ok()
    };
    let tests: Vec<_> = run.stdout.match_indices('{').filter_map(object).collect();
    let fastest = |n_prompt: u32, n_gen: u32| {
        let tokens = n_prompt + n_gen;
        let rate = |&nanoseconds: &u64| 1e9 * f64::from(tokens) / nanoseconds as f64;
        let median = |sample: &Sample| sample.median().unwrap_or_default();
        let best = (tests.iter().filter(|test| (test.n_prompt, test.n_gen) == (n_prompt, n_gen)))
            .map(|test| Sample::of(test.samples_ns.iter().map(rate)))
            .max_by(|a, b| median(a).total_cmp(&median(b)))
            .unwrap_or_default();
        ensure!(
            tokens == 0 || best.median().is_some_and(f64::is_finite),
            "`{}` printed no times for {tokens} tokens; run it to see why",
            run.command
        );
        Ok(best)
    };
    let speeds = Speeds { prefill: fastest(prompt.0, 0)?, decode: fastest(0, answer.0)? };
    let build = tests.into_iter().find_map(|test| test.build_commit);
    Ok(PeerRun { speeds, build, peak: run.peak })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn printed(stdout: &str) -> Finished {
        let (command, stdout) = ("llama-bench -p 8".to_owned(), stdout.to_owned());
        Finished { command, stdout, until_result: Duration::ZERO, peak: Bytes(7) }
    }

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
    fn each_kind_of_test_takes_its_fastest_variant_whatever_is_logged_between() {
        let run = printed(
            r#"[ Repacked {12} tensors
            {"build_commit": "f5e6915", "n_prompt": 8, "n_gen": 0, "samples_ns": [1000000000]},
            {"n_prompt": 0, "n_gen": 4, "samples_ns": [500000000, 250000000]}, a line of its log
            {"n_prompt": 8, "n_gen": 0, "samples_ns": [500000000]},
            {"n_prompt": 0, "n_gen": 4, "samples_ns": [1000000000, 2000000000]},
            {"n_prompt": 8, "n_gen": 4, "samples_ns": [1]} ]"#,
        );
        let PeerRun { speeds, build, .. } = read(&run, Tokens(8), Tokens(4)).unwrap();
        assert_eq!((speeds.prefill, speeds.decode), (Sample::of([16.0]), Sample::of([8.0, 16.0])));
        assert_eq!(build.as_deref(), Some("f5e6915"));
    }

    #[test]
    fn a_test_that_was_asked_for_must_have_times() {
        for stdout in ["| pp8 | 12.5 |", r#"[{"n_prompt": 8, "n_gen": 0, "samples_ns": []}]"#] {
            let error = read(&printed(stdout), Tokens(8), Tokens(0)).err().unwrap().to_string();
            assert_eq!(
                error,
                "`llama-bench -p 8` printed no times for 8 tokens; run it to see why"
            );
        }
    }
}
