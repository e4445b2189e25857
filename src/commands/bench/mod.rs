//! `lodger bench`: a model's speed on this machine, beside its forecast.

mod context;
mod findings;
mod json;
mod keep;
mod kernels;
mod meters;
mod passes;
mod show;
mod stages;
mod twin;
mod twin_file;

use std::num::NonZeroU32;

use anyhow::{Result, ensure};
use lodger::Switches;
use lodger::home::ram_rate;
use lodger_bench::{Measurement, Trial};
use lodger_planner::Tokens;
use lodger_runtime::{Engine, Sampling};

use super::Outcome;
use crate::options::LoadArgs;
use crate::{listener, output, progress};
use findings::Findings;
use meters::Meters;
use twin::TwinArgs;

/// The arguments of `lodger bench`.
#[derive(Debug, clap::Args)]
#[command(mut_arg("model", |model| model.help(
    "As for `lodger run`; a preset that is not on disk is measured on a dummy model, with random weights"
)))]
pub struct Args {
    /// The tokens to prefill; 0 leaves it out
    #[arg(short, long, value_name = "TOKENS", default_value = "512")]
    prompt_tokens: Tokens,

    /// The tokens to decode; 0 leaves it out
    #[arg(short = 'n', long, value_name = "TOKENS", default_value = "64")]
    answer_tokens: Tokens,

    /// The context already filled when each test starts
    #[arg(short, long, value_name = "TOKENS", default_value = "0")]
    depth: Tokens,

    /// How often each test is timed
    #[arg(short, long, value_name = "N", default_value = "3")]
    repetitions: NonZeroU32,

    /// Time the passes of drafts and diffusion instead, and say when each would pay
    #[arg(long, conflicts_with_all = ["prompt_tokens", "answer_tokens"])]
    passes: bool,

    /// Time the first tokens too, before the expert cache has settled
    #[arg(long)]
    no_warmup: bool,

    /// Keep later plans from using this measurement
    #[arg(long)]
    no_save: bool,

    /// Print JSON, with sizes in bytes
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    load: LoadArgs,

    #[command(flatten)]
    twin: TwinArgs,
}

/// Whatever can be refused is refused before a twin is written or a weight is loaded.
pub fn run(mut args: Args) -> Result<Outcome> {
    let trial = args.trial()?;
    Switches::read()?;
    args.load.workload.make_room_for(trial.context());
    let explain = |error| context::blame_the_tests(error, &trial);
    match args.twin.stand_in(&mut args.load, &trial).map_err(explain)? {
        Outcome::Yes => {}
        other => return Ok(other),
    }
    let mut planned = args.load.planned(&listener::showing()).map_err(explain)?;
    context::check(&trial, planned.plan.workload.context)?;
    if args.passes {
        return passes::run(&mut planned, &trial, args.json).map(|()| Outcome::Yes);
    }
    let sampling = Sampling::recommended(planned.file.metadata())?;

    if !args.no_save {
        ram_rate::check_again();
    }
    let mut meters = Meters::before_loading(&planned);
    let mut engine = planned.load_engine()?;
    let measurement = meters.watch(&planned, || measure(&trial, &mut engine, sampling))?;
    meters.after_running(&planned);
    output::warn(engine.take_warnings());
    drop(engine);

    let description = args.load.machine.description()?;
    let findings = Findings::new(&planned, &description, trial, measurement, meters)?;
    let kept = keep::offer(&findings, &description, args.no_save)?;
    if args.json {
        output::print_json(&findings.json(&kept))?;
    } else {
        output::print(findings.text())?;
    }
    kept.notes.iter().for_each(output::note);
    Ok(Outcome::Yes)
}

impl Args {
    fn trial(&self) -> Result<Trial> {
        let Self { prompt_tokens: prompt, answer_tokens: reply, depth, repetitions, .. } = *self;
        ensure!(prompt.max(reply) > Tokens(0), "-p 0 with -n 0 leaves nothing to measure");
        Ok(Trial { prompt, reply, depth, repetitions, warms_up: !self.no_warmup })
    }
}

fn measure(trial: &Trial, engine: &mut Engine, sampling: Sampling) -> Result<Measurement> {
    let bar = progress::bar("{msg} {wide_bar} {pos} of {len} tokens");
    Ok(trial.run(engine, sampling, |doing, done, total| {
        if done == 0 {
            bar.set_length(total);
            bar.set_message(doing);
        }
        bar.set_position(done);
    })?)
}
