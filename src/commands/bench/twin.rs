//! Deciding whether a twin stands in for the model, and which.

use anyhow::{Context, Result, bail};
use lodger_model::Spec;
use lodger_planner::Situation;
use lodger_presets::Named;
use lodger_runtime::Trial;
use lodger_twin::{Options, Skew, Twin};

use super::{Args, check_context, twin_file};
use crate::commands::Outcome;
use crate::model::Shelf;
use crate::report::misfit;
use crate::{home, output};

/// Any of these asks for a twin, even of a preset that is on disk.
#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Twin")]
#[group(multiple = true, conflicts_with = "plan")]
pub struct TwinArgs {
    /// The share of uses that go to the busiest fifth of the experts; 20% is even [default: 60%]
    #[arg(long, value_name = "SHARE", allow_negative_numbers = true)]
    skew: Option<Skew>,

    /// Keep only the first N layers, for a quick twin
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    twin_layers: Option<usize>,

    /// Keep only N routed experts in a layer
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    twin_experts: Option<usize>,

    /// Keep only N tokens of the vocabulary
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    twin_vocabulary: Option<usize>,
}

impl TwinArgs {
    /// `None` if none was given.
    fn options(&self) -> Option<Options> {
        let Self { skew, twin_layers: layers, twin_experts: experts, twin_vocabulary: vocabulary } =
            *self;
        let options =
            Options { layers, experts, vocabulary, skew: skew.unwrap_or_default(), seed: 0 };
        (skew.is_some() || options != Options::default()).then_some(options)
    }
}

/// If the model is a preset that is not on disk, replaces it by the path of its twin.
pub fn stand_in(args: &mut Args, trial: &Trial) -> Result<Outcome> {
    let (library, options) = (home::library()?, args.twin.options());
    let Some(name) = args.load.model.as_deref().filter(|_| args.load.plan.is_none()) else {
        return Ok(Outcome::Yes);
    };
    if name.is_file() || library.find(&name.to_string_lossy())?.is_none() {
        if options.is_some() {
            // A mistyped name has a better message.
            Shelf::of(name, &library)?;
            bail!(
                "a twin is made from a preset, and {} is none; \
                 leave out --skew and the --twin options",
                name.display()
            );
        }
        return Ok(Outcome::Yes);
    }

    let (machine, request) = (args.load.machine_here()?, args.load.request());
    let shelf = Shelf::of(name, &library)?;
    let model = shelf.model(shelf.choose(&machine, &request)?.0)?;
    let preset = match library.find(&model.label)? {
        Some(Named::Preset(preset)) if model.file.is_none() || options.is_some() => preset,
        _ => return Ok(Outcome::Yes),
    };
    let twin = Twin::of(preset, options.unwrap_or_default())
        .with_context(|| format!("cannot use {}", model.label))?;

    let shape = &Spec::read(&twin.metadata, &twin.blueprint.tensors)?;
    let plan = &request.plan(shape, &machine)?;
    check_context(trial, plan.workload.context)?;
    if !plan.fits() {
        let situation =
            Situation { spec: shape, machine: &machine, request, plan, depth: trial.depth };
        output::note(format!(
            "{} does not fit: {}\n{} A twin with fewer --twin-layers is smaller.",
            model.label,
            misfit::shortage(plan),
            misfit::advice(&situation.remedies())
        ));
        return Ok(Outcome::DoesNotFit);
    }
    if args.twin.skew.is_some_and(|asked| asked != twin.label.skew) {
        output::warn(&[format!("so few experts reach a skew of only {}", twin.label.skew)]);
    }
    let Some(path) = twin_file::provide(&twin)? else { return Ok(Outcome::Interrupted) };
    args.load.model = Some(path);
    Ok(Outcome::Yes)
}
