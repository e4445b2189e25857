//! `lodger eval`: how well a model predicts a text.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use clap::ArgGroup;
use lodger::{PlannedModel, is_model_file};
use lodger_bench::{Score, evaluate};
use lodger_chat::Tokenizer;
use lodger_files::{text_file, whole_file};
use lodger_gguf::TokenId;
use serde_json::json;

use super::Outcome;
use crate::options::{LoadArgs, TokenList};
use crate::{listener, output, progress};

/// The arguments of `lodger eval`.
#[derive(Debug, clap::Args)]
#[command(group(ArgGroup::new("input").args(["text", "tokens"]).required(true)))]
pub struct Args {
    /// A text file, or - for stdin. One that is longer than the context is scored a context at a time
    #[arg(long, value_name = "FILE")]
    text: Option<PathBuf>,

    /// Token ids, such as 1,2,3
    #[arg(long, value_name = "IDS")]
    tokens: Option<TokenList>,

    /// Write the logits here: little-endian f32, one row of the vocabulary for each token
    #[arg(long, value_name = "OUT")]
    logits: Option<PathBuf>,

    /// Print JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    load: LoadArgs,
}

/// Scores each token by those before it.
pub fn run(args: &Args) -> Result<Outcome> {
    let mut planned = args.load.planned(&listener::asking())?;
    let tokens = match (&args.tokens, &args.text) {
        (Some(TokenList(tokens)), _) => tokens.clone(),
        (None, Some(path)) => Tokenizer::from_metadata(planned.file.metadata())?
            .encode_prompt(&text_file::read_input(path)?),
        (None, None) => bail!("give --text or --tokens"),
    };
    ensure!(
        tokens.len() > 1 || (args.logits.is_some() && !tokens.is_empty()),
        "a perplexity takes at least two tokens"
    );
    for window in tokens.chunks(planned.plan.workload.context.get()) {
        lodger_runtime::check_prompt(window, &planned.network, &planned.plan.workload)?;
    }
    let scored = match &args.logits {
        None => score(&mut planned, &tokens, |_| Ok(()))?,
        Some(path) => score_into(path, args, &mut planned, &tokens)?,
    };

    let perplexity = scored.perplexity();
    if args.json {
        output::print_json(&json!({
            "perplexity": perplexity,
            "tokens": tokens.len(),
            "predicted": scored.predicted,
            "cache_hit_rate": scored.experts.hit_rate(),
        }))?;
    } else if let Some(perplexity) = perplexity {
        output::print(format!(
            "Perplexity {perplexity:.4}, over {} predicted tokens",
            scored.predicted
        ))?;
    }
    Ok(Outcome::Yes)
}

fn score(
    planned: &mut PlannedModel,
    tokens: &[TokenId],
    mut keep: impl FnMut(&[f32]) -> Result<()>,
) -> Result<Score> {
    let mut engine = planned.load_engine()?;
    let bar = progress::bar("Scoring {wide_bar} {pos} of {len} tokens");
    bar.set_length(tokens.len() as u64);
    let scored = evaluate(&mut engine, tokens, |row| {
        bar.inc(1);
        keep(row)
    })?;
    drop(bar);
    output::warn(engine.take_warnings());
    Ok(scored)
}

/// Refuses a path that holds a model or another input, which a slip of the hand would destroy.
fn score_into(
    path: &Path,
    args: &Args,
    planned: &mut PlannedModel,
    tokens: &[TokenId],
) -> Result<Score> {
    let existing = fs::canonicalize(path).ok();
    let mut inputs = args.text.iter().chain(&args.load.plan).flat_map(fs::canonicalize);
    let is_input = inputs.any(|input| Some(input) == existing) || is_model_file(path)?;
    ensure!(!is_input, "{} is an input; give --logits another path", path.display());

    let mut fill = |mut file: &File| {
        let write = |row: &[f32]| {
            let bytes = Vec::from_iter(row.iter().flat_map(|logit| logit.to_le_bytes()));
            Ok(file.write_all(&bytes)?)
        };
        score(planned, tokens, write)
    };
    // A pipe or a device cannot be replaced.
    let written = match path.exists() && !path.is_file() {
        true => File::create(path).map_err(Into::into).and_then(|file| fill(&file)),
        false => whole_file::write(existing.as_deref().unwrap_or(path), fill),
    };
    // A failure to score names its own cause.
    let cannot = format!("cannot write {}", path.display());
    written.map_err(|error| if error.is::<io::Error>() { error.context(cannot) } else { error })
}
