//! `cargo xtask clients`: the tokens a second that several clients of a server get together.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use lodger_hardware_db::Probe;
use serde_json::{Value, json};

use crate::compare::{Ours, Subject, processor};
use crate::lodger::Lodger;
use crate::running::{Running, free_port};
use crate::sample::Sample;

/// Each client's share of the context.
const CONTEXT: usize = 2048;
/// They differ from their first word, so that clients share neither KV nor more experts than chance gives.
const PROMPTS: [&str; 8] = [
    "The history of the printing press begins",
    "To make a good loaf of sourdough bread, first",
    "def parse_arguments(argv):",
    "Dear council members, I am writing about",
    "Photosynthesis is the process by which",
    "Es war einmal ein armer Fischer, der",
    "SELECT customer_id, SUM(total) FROM",
    "On the third day of the voyage, the captain",
];

#[derive(clap::Args)]
pub struct Options {
    /// The GGUF files, or twins such as twin8:clover:q4_0
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// A llama-server, which gets a slot for each client
    #[arg(long, value_name = "PROGRAM")]
    llama_server: Option<PathBuf>,
    /// Another lodger to time one client on, such as the last release
    #[arg(long, value_name = "PROGRAM")]
    baseline: Option<PathBuf>,
    /// A lodger that is already built [default: a release build of this checkout]
    #[arg(long, value_name = "PROGRAM")]
    lodger: Option<PathBuf>,
    /// The clients at once
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = clap::value_parser!(u8).range(2..=8))]
    clients: u8,
    /// The tokens of each reply
    #[arg(short = 'n', long, value_name = "TOKENS", default_value_t = 128)]
    answer_tokens: usize,
    /// How often each is timed, in turn
    #[arg(long, value_name = "N", default_value_t = 5)]
    runs: usize,
}

pub fn run(options: &Options) -> Result<()> {
    let threads = Probe::with_gpus(Ok(Vec::new())).cores;
    let lodger = Lodger::given_or_built(options.lodger.as_deref())?;
    let (program, clients) = (lodger.program().to_owned(), options.clients);
    let ours = Ours::new(lodger, threads);
    println!(
        "{}; threads: {threads}. Tokens a second in all: medians, with their ranges.",
        processor()
    );
    println!("Each ratio is the median of those within a turn.\n");
    println!(
        "| File | 1 client | {clients} clients | Ratio | llama-server, {clients} clients | Ratio | Baseline, 1 client | Ratio |"
    );
    println!("{}|", "|---".repeat(8));
    for name in &options.files {
        println!("{}", row(options, &program, &ours.open(name, false)?, threads)?);
    }
    Ok(())
}

fn row(options: &Options, lodger: &Path, model: &Subject, threads: NonZeroUsize) -> Result<String> {
    let (clients, count) = (usize::from(options.clients), options.clients.to_string());
    let start = |program: &Path, arguments: &[&str]| {
        let mut command = Command::new(program);
        command.args(arguments).arg(&model.path).args(["-c", &(clients * CONTEXT).to_string()]);
        Server::start(command.args(["-t", &threads.to_string()]))
    };
    let ours = start(lodger, &["serve", "--gpu", "none", "--parallel", &count])?;
    let peer =
        options.llama_server.as_deref().map(|it| start(it, &["-ngl", "0", "-np", &count, "-m"]));
    let baseline = options.baseline.as_deref().map(|it| start(it, &["serve", "--gpu", "none"]));
    let (peer, baseline) = (peer.transpose()?, baseline.transpose()?);

    let trials = [
        (baseline.as_ref(), 1),
        (Some(&ours), 1),
        (Some(&ours), clients),
        (peer.as_ref(), clients),
    ];
    let mut turns = Vec::new();
    // The first turn only warms them up.
    for turn in 0..=options.runs {
        let mut speeds = [None; 4];
        for index in if turn % 2 == 0 { [0, 1, 2, 3] } else { [3, 2, 1, 0] } {
            let (server, clients) = trials[index];
            speeds[index] =
                server.map(|it| it.speed(clients, turn, options.answer_tokens)).transpose()?;
        }
        turns.extend((turn > 0).then_some(speeds));
    }
    let speed = |index: usize| {
        Sample::of(turns.iter().filter_map(|it| it[index])).show(|it| format!("{it:.1}"))
    };
    let ratio = |above: usize, below: usize| {
        let ratios = turns.iter().filter_map(|it| Some(it[above]? / it[below]?));
        Sample::of(ratios).show(|it| format!("{it:.2}"))
    };
    let cells = [
        model.name.clone(),
        speed(1),
        speed(2),
        ratio(2, 1),
        speed(3),
        ratio(2, 3),
        speed(0),
        ratio(1, 0),
    ];
    Ok(format!("| {} |", cells.join(" | ")))
}

/// One that this program has started, and ends.
struct Server {
    child: Running,
    url: String,
    agent: ureq::Agent,
}

impl Server {
    fn start(command: &mut Command) -> Result<Self> {
        let port = free_port()?;
        command.args(["--port", &port]).stdout(Stdio::null()).stderr(Stdio::null());
        let child = command.spawn().with_context(|| format!("cannot start {command:?}"))?;
        let agent =
            ureq::Agent::config_builder().proxy(None).max_idle_connections(0).build().into();
        let mut server =
            Self { child: Running(child), url: format!("http://127.0.0.1:{port}"), agent };
        while server.agent.get(format!("{}/health", server.url)).call().is_err() {
            ensure!(
                server.child.0.try_wait()?.is_none(),
                "{command:?} has ended; run it to see why"
            );
            thread::sleep(Duration::from_millis(100));
        }
        Ok(server)
    }

    /// From the first request to the end of the last reply. Each `turn` has other prompts and seeds.
    fn speed(&self, clients: usize, turn: usize, tokens: usize) -> Result<f64> {
        let began = Instant::now();
        let ask = |client: usize| {
            self.ask(PROMPTS[(turn + client) % PROMPTS.len()], turn * 8 + client, tokens)
        };
        thread::scope(|scope| {
            let all = Vec::from_iter((0..clients).map(|client| scope.spawn(move || ask(client))));
            all.into_iter().try_for_each(|client| client.join().ok().context("a client failed")?)
        })?;
        Ok((clients * tokens) as f64 / began.elapsed().as_secs_f64())
    }

    /// It is sampled, since a greedy text soon repeats itself, and drafts would then be timed too.
    fn ask(&self, prompt: &str, seed: usize, tokens: usize) -> Result<()> {
        let body = json!({
            "prompt": prompt, "max_tokens": tokens, "ignore_eos": true, "seed": seed,
            "temperature": 1.0, "top_k": 40, "top_p": 1.0, "min_p": 0.0, "presence_penalty": 0.0,
        });
        let request = self
            .agent
            .post(format!("{}/v1/completions", self.url))
            .content_type("application/json");
        let reply: Value =
            serde_json::from_reader(request.send(body.to_string())?.into_body().into_reader())?;
        ensure!(reply["usage"]["completion_tokens"] == tokens, "a reply was cut short: {reply}");
        Ok(())
    }
}
