//! Our side: the `lodger` program, on the CPU.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use lodger_planner::{Bandwidth, Bytes, Tokens};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::process::{self, Finished};
use super::results::{KV, PrefillTime, Speeds, Work};
use super::subject::Subject;
use crate::lodger::Lodger;
use crate::sample::Sample;

const QUESTION: &str = "Why is clover said to be lucky?";

pub struct Ours {
    lodger: Lodger,
    threads: NonZeroUsize,
}

/// What `lodger bench --json` prints.
#[derive(Deserialize)]
pub struct Bench {
    model: Model,
    prefill_samples: Option<Vec<f64>>,
    decode_samples: Option<Vec<f64>>,
    prefill_stages: Vec<Stage>,
    prompt_tokens: u32,
    token_bytes: u64,
    memory_gbs: Option<f64>,
}

#[derive(Deserialize)]
struct Model {
    path: PathBuf,
}

#[derive(Deserialize)]
struct Stage {
    stage: String,
    seconds: f64,
}

#[derive(Deserialize)]
struct Reply {
    prompt_tokens: u32,
}

#[derive(Deserialize)]
struct Plan {
    host: Ledger,
}

#[derive(Deserialize)]
struct Ledger {
    total: u64,
}

impl Ours {
    pub fn new(lodger: Lodger, threads: NonZeroUsize) -> Self {
        Self { lodger, threads }
    }

    /// The file of this name. For `twinLAYERS:PRESET`, that is the twin which `lodger bench` keeps.
    pub fn open(&self, name: &Path, goes_deep: bool) -> Result<Subject> {
        let twin = name.to_str().and_then(|name| name.strip_prefix("twin")?.split_once(':'));
        let Some((layers, preset)) = twin else { return Subject::open(name, goes_deep) };
        let mut command = self.command("bench", preset.as_ref());
        command.args(["--twin-layers", layers, "--no-save", "-p", "1", "-n", "0", "-r", "1"]);
        let Model { path } = read::<Bench>(&process::run(&mut command)?)?.model;
        Ok(Subject { name: name.display().to_string(), ..Subject::open(&path, goes_deep)? })
    }

    pub fn bench(&self, model: &Subject, work: Work) -> Result<Bench> {
        let mut command = self.command("bench", &model.path);
        let Work { prompt, answer, depth, repetitions } = work;
        for (flag, count) in [("-p", prompt.0), ("-n", answer.0), ("-d", depth.0)] {
            command.args([flag, &count.to_string()]);
        }
        read(&process::run(command.args(["--no-save", "-r", &repetitions.to_string()]))?)
    }

    /// The time until the first token of the answer to a question, and the length of its prompt.
    pub fn start(&self, model: &Subject) -> Result<(Duration, Tokens)> {
        let run = process::run(self.command("run", &model.path).args(["-p", QUESTION, "-n", "1"]))?;
        Ok((run.until_result, Tokens(read::<Reply>(&run)?.prompt_tokens)))
    }

    /// The peak of a run that fills a context of the prompt and the answer, and the total of its plan.
    /// All but one token is given, since an answer might stop early.
    pub fn memory(&self, model: &Subject, work: Work) -> Result<(Bytes, Bytes)> {
        let length = (work.prompt.get() + work.answer.get()).to_string();
        let context = ["--ctx", &length, "--decode", "causal"];
        let plan: Plan = read(&process::run(self.command("plan", &model.path).args(context))?)?;
        let given = Tokens(work.prompt.0 + work.answer.0 - 1);
        let ids = model.random_tokens(given).into_iter().map(|token| token.0.to_string());
        let mut command = self.command("run", &model.path);
        command.args(context).args(["--tokens", &Vec::from_iter(ids).join(",")]);
        let run = process::run(command.args(["-n", "1"]))?;
        Ok((run.peak, Bytes(plan.host.total)))
    }

    fn command(&self, name: &str, model: &Path) -> Command {
        let mut command = self.lodger.command();
        command.arg(name).arg(model).args(["--json", "--gpu", "none", "--kv", KV]);
        command.args(["--threads", &self.threads.to_string()]);
        // Loading would otherwise use every logical CPU.
        command.env("RAYON_NUM_THREADS", self.threads.to_string());
        command
    }
}

impl Bench {
    pub fn speeds(&self) -> Speeds {
        let sample = |rates: &Option<Vec<f64>>| Sample::of(rates.iter().flatten().copied());
        Speeds { prefill: sample(&self.prefill_samples), decode: sample(&self.decode_samples) }
    }

    /// What a decoded token reads.
    pub fn token_bytes(&self) -> Bytes {
        Bytes(self.token_bytes)
    }

    /// The most that its threads could read.
    pub fn memory(&self) -> Option<Bandwidth> {
        self.memory_gbs.map(Bandwidth)
    }

    /// Where the time of the whole prompt went.
    pub fn prefill_time(&self) -> PrefillTime {
        let total = |is_attention: bool| {
            let stages = self.prefill_stages.iter();
            let stages = stages.filter(|stage| (stage.stage == "attention") == is_attention);
            let seconds: f64 = stages.map(|stage| stage.seconds).sum();
            Duration::from_secs_f64(seconds * f64::from(self.prompt_tokens))
        };
        PrefillTime { attention: total(true), rest: total(false) }
    }
}

fn read<T: DeserializeOwned>(run: &Finished) -> Result<T> {
    serde_json::from_str(&run.stdout).with_context(|| {
        format!("`{}` printed another report than this checkout's lodger does", run.command)
    })
}
