//! Deciding whether a twin stands in for the model, and which.

use anyhow::{Context, Result, ensure};
use lodger::{ModelSource, home, misfit};
use lodger_bench::Trial;
use lodger_model::Spec;
use lodger_model::dummy::{Skew, TwinOptions};
use lodger_planner::Situation;

use super::{context, twin_file};
use crate::commands::Outcome;
use crate::options::LoadArgs;
use crate::{listener, output};

/// Any of these asks for a twin, even of a preset that is on disk.
#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Dummy model")]
#[group(multiple = true, conflicts_with = "plan")]
pub struct TwinArgs {
    /// The share of uses that go to the busiest fifth of the experts; 20% is even [default: 60%]
    #[arg(long, value_name = "SHARE")]
    skew: Option<Skew>,

    /// Keep only the first N layers, for a quick test
    #[arg(long, value_name = "N")]
    twin_layers: Option<usize>,

    /// Keep only N routed experts in a layer
    #[arg(long, value_name = "N")]
    twin_experts: Option<usize>,

    /// Keep only N tokens of the vocabulary
    #[arg(long, value_name = "N")]
    twin_vocabulary: Option<usize>,
}

impl TwinArgs {
    /// `None` if none was given.
    fn options(&self) -> Option<TwinOptions> {
        let Self { skew, twin_layers: layers, twin_experts: experts, twin_vocabulary: vocabulary } =
            *self;
        let options =
            TwinOptions { layers, experts, vocabulary, skew: skew.unwrap_or_default(), seed: 0 };
        (skew.is_some() || options != TwinOptions::default()).then_some(options)
    }

    /// If the model is a preset that is not on disk, replaces it by the path of its twin.
    pub fn stand_in(&self, load: &mut LoadArgs, trial: &Trial) -> Result<Outcome> {
        let (presets, options) = (home::presets()?, self.options());
        let Some(name) = load.model.as_deref().filter(|_| load.plan.is_none()) else {
            return Ok(Outcome::Yes);
        };
        let is_preset = !name.is_file() && presets.find(&name.to_string_lossy())?.is_some();
        if !is_preset && options.is_none() {
            return Ok(Outcome::Yes);
        }
        // A mistyped name has a better message.
        let source = ModelSource::resolve(name, &listener::showing())?;
        ensure!(
            is_preset,
            "a dummy model is made from a preset, and {} is none; leave out --skew and the --twin options",
            name.display()
        );

        let asked = load.request()?;
        let (machine, request) = (asked.machine_here()?, asked.plan_request());
        let model = source.best(&machine, &request)?;
        let Some(preset) =
            source.preset(model).filter(|_| model.file.is_none() || options.is_some())
        else {
            return Ok(Outcome::Yes);
        };
        let twin = preset
            .twin(options.unwrap_or_default())
            .with_context(|| format!("cannot use {}", model.label))?;

        let spec = &Spec::read(&twin.model.metadata, &twin.model.network.tensors)?;
        let plan = &request.plan(spec, &machine).map_err(lodger::Error::Plan)?;
        context::check(trial, plan.workload.context)?;
        if !plan.fits() {
            let situation =
                Situation { spec, machine: &machine, request, plan, depth: trial.depth };
            let misfit = misfit::explain(&model.label, plan, &situation.remedies());
            output::note(format!("{misfit} A dummy model with fewer --twin-layers is smaller."));
            return Ok(Outcome::DoesNotFit);
        }
        if self.skew.is_some_and(|asked| asked != twin.label.skew) {
            output::warn([format!("so few experts reach a skew of only {}", twin.label.skew)]);
        }
        let Some(path) = twin_file::provide(&twin)? else { return Ok(Outcome::Interrupted) };
        load.model = Some(path);
        Ok(Outcome::Yes)
    }
}
