//! `lodger convert`: a copy of an official Clover file that mainline llama.cpp loads.

use std::fs::File;
use std::io::BufWriter;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use lodger::{disk, printable};
use lodger_chat::ChatTemplate;
use lodger_files::{text_file, whole_file};
use lodger_gguf::{Gguf, TensorInfo};
use lodger_model::{MainlineCopy, Spec};
use serde_json::json;

use super::Outcome;
use crate::interrupt::{self, Stoppable};
use crate::{output, progress};

/// The arguments of `lodger convert`.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// A Clover GGUF file, or its name in `lodger list`; it is left as it is
    file: PathBuf,

    /// The copy, which must not exist yet
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,

    /// The chat template to embed [default: the file's, or else lodger's own]
    #[arg(long, value_name = "FILE")]
    chat_template_file: Option<PathBuf>,

    /// Print what was changed as JSON
    #[arg(long)]
    json: bool,
}

/// Writes the copy, and says how it differs.
pub fn run(args: &Args) -> Result<Outcome> {
    let (name, target) = (args.file.display(), args.output.display());
    let original = Gguf::open(disk::path_of(&args.file)?)?;
    let mut copy = MainlineCopy::of(&original)?.with_context(|| {
        format!("{name} is not a Clover file, and llama.cpp needs no copy of it")
    })?;
    let template = match (&args.chat_template_file, ChatTemplate::embedded(&copy.metadata)?) {
        (Some(path), _) => Some(text_file::read_template(path)?),
        (None, Some(_)) => None,
        (None, None) => Some(ChatTemplate::BUILT_IN.to_owned()),
    };
    let is_refused = Spec::read(original.metadata(), original.tensors())?.needs_conversion;
    ensure!(
        is_refused || copy.rewrites_rates || template.is_some(),
        "mainline llama.cpp already loads {name}; give it that file"
    );
    if let Some(source) = &template {
        ChatTemplate::for_model(&copy.metadata, Some(source))
            .context("cannot embed the template")?;
        copy.metadata.insert("tokenizer.chat_template", source.as_str());
    }
    ensure!(
        args.output.symlink_metadata().is_err(),
        "{target} exists, and is never overwritten; give another name, or remove it"
    );
    if !write(&copy, args).with_context(|| format!("cannot write {target}"))? {
        return Ok(Outcome::Interrupted);
    }

    let dropped = original.tensors().len() - copy.tensors.len();
    if args.json {
        output::print_json(&json!({
            "path": args.output.to_string_lossy(),
            "rates_rewritten": copy.rewrites_rates,
            "tensors_dropped": dropped,
            "template_added": template.is_some(),
        }))?;
        return Ok(Outcome::Yes);
    }
    let changes = [
        copy.rewrites_rates.then(|| "ssm_a rewritten".to_owned()),
        (dropped > 0).then(|| format!("{dropped} diffusion tensors dropped")),
        template.map(|_| "a chat template added".to_owned()),
        Some("keys as llama.cpp expects them".to_owned()),
    ];
    let changes: Vec<_> = changes.into_iter().flatten().collect();
    output::print(printable(&format!("Wrote {target}: {}.", changes.join(", "))))?;
    Ok(Outcome::Yes)
}

/// Ctrl-C is caught, so that it leaves no part of a large file behind.
fn write(copy: &MainlineCopy, args: &Args) -> Result<bool> {
    interrupt::listen()?;
    let bar = progress::bar("Converting {wide_bar} {binary_bytes} of {binary_total_bytes}");
    bar.set_length(copy.tensors.iter().map(TensorInfo::bytes).map(|size| size.0).sum());
    let fill = |file: &File| Ok(copy.write(BufWriter::new(Stoppable(file)), |it| bar.inc(it.0))?);
    match interrupt::during(|| whole_file::write_new(&args.output, fill)) {
        (Err(_), true) => Ok(false),
        (outcome, _) => outcome.map(|()| true),
    }
}
