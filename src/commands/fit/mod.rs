//! `lodger fit`: which models, quants, contexts and GPUs go together.

mod cards;
mod files;
mod grid;
mod ranking;
mod safetensors;

use anyhow::{Result, ensure};
use lodger::Error::NotGguf;
use lodger_planner::Tokens;

use super::Outcome;
use crate::options::Question;
use crate::output;
use files::Files;

/// The arguments of `lodger fit`.
#[derive(Debug, clap::Args)]
#[command(mut_arg("model", |model| model.help(
    "A name from `lodger models` or `lodger list`, a GGUF file, a folder of quants, a safetensors or MLX folder, or hf:OWNER/REPO[:QUANT or /FILE]"
)))]
pub struct Args {
    /// Rank every known model for the machine, best first
    #[arg(long, conflicts_with_all = ["model", "cards", "contexts"])]
    all: bool,

    /// Compare these machines, such as 3060,5070ti,2x3090,3090+4090,16GB; or `all`, for every known GPU
    #[arg(long, value_name = "NAMES", value_delimiter = ',', conflicts_with_all = ["gpu", "contexts"])]
    cards: Vec<String>,

    /// Compare these contexts [default: 8k,32k,128k]
    #[arg(long, value_name = "TOKENS", value_delimiter = ',', conflicts_with = "ctx")]
    contexts: Vec<Tokens>,

    /// Print a Markdown table
    #[arg(long, conflicts_with = "json")]
    markdown: bool,

    /// Print JSON, with sizes in bytes
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    question: Question,
}

/// Prints the table. The answer is yes if anything in it fits.
pub fn run(Args { all, cards, contexts, markdown, json, question }: &Args) -> Result<Outcome> {
    let query = question.query(None)?;
    let sheet = if *all {
        ranking::sheet(&query)?
    } else {
        let is_every_card = cards.iter().any(|name| name.trim().eq_ignore_ascii_case("all"));
        ensure!(
            !is_every_card || cards.len() == 1,
            "--cards all stands for every known GPU; give it alone"
        );
        match Files::of(question) {
            Ok(files) if is_every_card => cards::sheet(&files, &query)?,
            Ok(files) => grid::sheet(&files, &query, cards, contexts)?,
            Err(error) => match error.downcast_ref() {
                Some(NotGguf(folder)) if is_every_card => {
                    safetensors::on_every_card(folder, &query)?
                }
                Some(NotGguf(folder)) => safetensors::grid(folder, &query, cards, contexts)?,
                _ => return Err(error),
            },
        }
    };
    output::even_if_unread(match (json, markdown) {
        (true, _) => output::print_json(&sheet.json()),
        (_, true) => output::print(sheet.markdown()),
        _ => output::print(sheet.text()),
    })?;
    output::warn(&sheet.warnings);
    Ok(Outcome::fitting(sheet.fits))
}
