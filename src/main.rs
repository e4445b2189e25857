//! The `lodger` command: arguments in; tables, JSON and exit codes out.

mod arguments;
mod commands;
mod consent;
mod failure;
mod interrupt;
mod listener;
mod log;
mod options;
mod output;
mod progress;
mod report;
mod safetensors;
mod shell;
#[cfg(windows)]
mod windows;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use commands::{
    Outcome, bench, completions, convert, doctor, eval, fit, flags, gpus, inspect, list, man,
    models, plan, pull, rm, run, serve,
};

/// Plans a mixture-of-experts model onto a GPU, and runs it under that plan.
#[derive(Parser)]
#[command(version, arg_required_else_help = true)]
enum Command {
    /// Say whether a model fits a machine, what would fill its memory, and how fast it would be
    Plan(plan::Args),
    /// Rank every model for a machine, or tabulate one's quants against contexts or GPUs
    Fit(fit::Args),
    /// Print llama-server's arguments, or another program's settings, for a model on a machine
    Flags(flags::Args),
    /// Copy an official Clover file into one that mainline llama.cpp loads
    Convert(convert::Args),
    /// Download a model, if it fits
    Pull(pull::Args),
    /// List the models on this disk, other programs' too, and how each fits
    #[command(visible_alias = "ls")]
    List(list::Args),
    /// Remove a model that lodger downloaded or wrote
    Rm(rm::Args),
    /// Chat with a model, or get one answer
    Run(run::Args),
    /// Serve a model to coding agents, over the OpenAI and Anthropic APIs
    Serve(serve::Args),
    /// Measure a model's speed on this machine, even before it is downloaded
    Bench(bench::Args),
    /// Measure a model's perplexity on a text, or write its logits
    Eval(eval::Args),
    /// Describe a GGUF file
    #[command(alias = "show")]
    Inspect(inspect::Args),
    /// List the GPUs that lodger knows by name
    Gpus(gpus::Args),
    /// List the models that lodger can download by name
    Models(models::Args),
    /// Check this machine and its GPU, and print a report for a bug tracker
    Doctor(doctor::Args),
    /// Print a script that completes lodger's arguments in a shell
    Completions(completions::Args),
    /// Write the man pages into a folder
    Man(man::Args),
}

fn main() -> ExitCode {
    #[cfg(windows)]
    windows::ignore_libraries_in_the_current_folder();
    lodger_gguf::explain_bus_errors();
    let (command, as_json) = arguments::parse();
    let outcome = match command {
        Command::Plan(args) => plan::run(&args),
        Command::Fit(args) => fit::run(&args),
        Command::Flags(args) => flags::run(&args),
        Command::Convert(args) => convert::run(&args),
        Command::Pull(args) => pull::run(&args),
        Command::List(args) => list::run(&args),
        Command::Rm(args) => rm::run(&args),
        Command::Run(args) => run::run(&args),
        Command::Serve(args) => serve::run(args),
        Command::Bench(args) => bench::run(args),
        Command::Eval(args) => eval::run(&args),
        Command::Inspect(args) => inspect::run(&args),
        Command::Gpus(args) => gpus::run(&args),
        Command::Models(args) => models::run(&args),
        Command::Doctor(args) => doctor::run(&args),
        Command::Completions(args) => completions::run(&args, Command::command()),
        Command::Man(args) => man::run(&args, Command::command()),
    };
    ExitCode::from(match outcome {
        Ok(Outcome::Yes) => 0,
        Ok(Outcome::DoesNotFit) => 1,
        Ok(Outcome::Interrupted) => interrupt::EXIT_CODE,
        Err(error) => failure::fatal(&error, as_json),
    })
}
