//! Every known model on one machine, the best first.

use anyhow::Result;
use lodger::{ModelSource, Query, Surroundings};
use lodger_model::{Layer, Spec};
use lodger_planner::choice::SOUND_BITS;
use lodger_planner::{AGENT_CONTEXT, Machine, PlanRequest, Tokens};
use serde_json::{Value, json};

use crate::listener;
use crate::report::named;
use crate::report::sheet::{Entry, Sheet};
use crate::report::trial::{self, Trial};

/// Tokens a second at which a reply comes about as fast as it is read.
const READABLE: f64 = 10.0;

/// The groups of the ranking, the best first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Tier {
    Good,
    Compromised,
    TooBig,
}

/// Plans the best file of each preset.
pub fn sheet(query: &Query) -> Result<Sheet> {
    let resolved = Surroundings::probe(&query.machine)?.resolve(&query.machine)?;
    let sources = ModelSource::of_each_preset(&listener::showing())?;
    let (mut trials, mut left_out) = (Vec::new(), Vec::new());
    for (name, source) in &sources {
        match best(source, &resolved.machine, query) {
            Ok(trial) => trials.push(trial),
            Err(fault) => left_out.push((name, fault)),
        }
    }
    if trials.is_empty() {
        return Err(left_out.swap_remove(0).1);
    }
    let wanted = wanted(&query.request);
    let place = |trial: &Trial| place(trial, wanted);
    trials.sort_by(|a, b| place(a).partial_cmp(&place(b)).unwrap_or(std::cmp::Ordering::Equal));

    let left_out = left_out.iter().map(|(name, fault)| format!("{name} is left out: {fault}"));
    let guessed = trials.iter().map(|it| it.model).filter(|it| !it.spec.guesses.is_empty());
    let guessed = Vec::from_iter(guessed.map(|model| model.label.as_str())).join(", ");
    let guesses = (!guessed.is_empty())
        .then(|| format!("some sizes of {guessed} are assumed; `lodger plan MODEL` says which"));
    let context = trial::common_context(trials.iter());
    let (at, contexts_differ) =
        (context.map(|it| format!(", at {it}")).unwrap_or_default(), context.is_none());
    let header = ["Model", "Params", "Size", "Verdict", "Decode", "Prefill"].into_iter();
    let row = |trial: &Trial| {
        let params = Entry::Figure(billions(parameters(&trial.model.spec)));
        let start = [Entry::Name(trial.model.label.clone()), params, Entry::Aside(trial.size())]
            .into_iter();
        start.chain(trial.outcome()).chain(contexts_differ.then(|| trial.context())).collect()
    };
    let entry = |(index, trial): (usize, &Trial)| {
        let mut entry = trial.file_json(json!({ "rank": index + 1 }));
        entry["parameters"] = json!(parameters(&trial.model.spec));
        entry["bits"] = json!(trial.model.bits);
        trial.json(entry)
    };
    let with = wanted.map(|it| format!(", with {it} of context,")).unwrap_or_default();
    let rule = format!(
        "First come the models that fit in {SOUND_BITS} bits or more{with} and decode at least \
         {READABLE} tokens a second, by their parameters and then their speed; next the others that \
         fit, by speed. Parameters stand in for quality, which lodger does not measure."
    );
    let first = "Each has the file that `plan` takes, or a smaller one if only that is so fast. \
                 Speeds are forecast tokens a second.";
    Ok(Sheet {
        title: format!("Every known model on {}{at}", named(&resolved.machine)),
        header: header.chain(contexts_differ.then_some("Context")).map(String::from).collect(),
        rows: trials.iter().map(row).collect(),
        json: json!({ "rule": rule, "rows": Value::from_iter(trials.iter().enumerate().map(entry)) }),
        legend: [rule, first.to_owned()].into_iter().chain(trial::notes(trials.iter())).collect(),
        assumptions: resolved.assumptions,
        warnings: left_out.chain(guesses).collect(),
        fits: trials[0].plan.fits(),
    })
}

/// The file that `plan` takes, unless that is slow and a smaller one reaches the first group.
fn best<'a>(source: &'a ModelSource, machine: &Machine, query: &Query) -> Result<Trial<'a>> {
    let Query { request, depth, .. } = query;
    let model = source.best(machine, &trial::within(request, source.context_limit()?))?;
    let usual = Trial::of(model, machine, request, *depth)?;
    if !usual.plan.fits() || usual.decode() >= READABLE {
        return Ok(usual);
    }
    let smaller = source.asked_for()?.into_iter().rev();
    let smaller = smaller.filter(|it| it.bytes < model.bytes && it.bits >= SOUND_BITS);
    let mut trials = smaller.filter_map(|model| Trial::of(model, machine, request, *depth).ok());
    let loads = |it: &Trial| it.plan.setup().is_none() || it.model.spec.loads_in_llama_cpp();
    Ok(trials.find(|it| loads(it) && place(it, wanted(request)).0 == Tier::Good).unwrap_or(usual))
}

/// The least context that will do.
fn wanted(request: &PlanRequest) -> Option<Tokens> {
    request.context.or(request.serving.then_some(AGENT_CONTEXT))
}

/// The lower, the better.
fn place(trial: &Trial, wanted: Option<Tokens>) -> (Tier, f64, f64) {
    // Models that show the same size go by their speed.
    let size = shown(parameters(&trial.model.spec));
    if !trial.plan.fits() {
        (Tier::TooBig, trial.model.bytes.0 as f64, 0.0)
    } else if trial.model.bits >= SOUND_BITS
        && trial.decode() >= READABLE
        && Some(trial.plan.workload.context) >= wanted
    {
        (Tier::Good, -size, -trial.decode())
    } else {
        (Tier::Compromised, -trial.decode(), -size)
    }
}

/// The weights that a model's name counts: no draft layer, and no lookup table but the embedding.
fn parameters(spec: &Spec) -> u64 {
    let layer = |it: &Layer| it.dense.values + it.experts().map_or(0, |it| it.weights.values);
    let embedding = if spec.tied.0 == 0 { spec.width as u64 * spec.vocabulary as u64 } else { 0 };
    let distinct = spec.layers.iter().filter(|it| it.repeats.is_none());
    distinct.map(layer).sum::<u64>() + spec.output.values + embedding
}

/// In billions: whole ones from ten on, and else tenths.
fn shown(parameters: u64) -> f64 {
    let billions = parameters as f64 / 1e9;
    if billions < 10.0 { (billions * 10.0).round() / 10.0 } else { billions.round() }
}

fn billions(parameters: u64) -> String {
    format!("{}B", shown(parameters))
}
