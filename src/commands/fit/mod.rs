//! `lodger fit`: a model's quants against contexts or GPUs.

mod grid;

use anyhow::Result;
use lodger::{Query, Surroundings};
use lodger_hardware_db::{Description, GpuChoice};
use lodger_planner::units::parse_size;
use lodger_planner::{Assumption, Forecast, PlanRequest, Tokens, Verdict};

use super::Outcome;
use crate::options::Question;
use crate::output;
use grid::{Column, Fit, Grid};

/// The contexts that are compared unless others are named, as far as the model goes.
const USUAL_CONTEXTS: [Tokens; 3] = [Tokens(8 << 10), Tokens(32 << 10), Tokens(128 << 10)];

/// The arguments of `lodger fit`.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Compare these machines, such as 3060,5070ti,2x3090,3090+4090,16GB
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
pub fn run(args: &Args) -> Result<Outcome> {
    let source = args.question.source()?;
    let (models, mut warnings) = (source.asked_for()?, source.warnings());
    let query @ Query { request, depth, .. } = &args.question.query(None)?;
    let limit = models.iter().map(|model| model.spec.context_limit).min().unwrap_or_default();

    let mut assumptions = Vec::new();
    let columns = columns(args, query, limit, &mut assumptions)?;
    let compares_gpus = !args.cards.is_empty();
    let (mut rows, unbounded) = (Vec::new(), PlanRequest { context: None, ..*request });
    for model in models {
        let mut fits: Vec<Fit> = Vec::new();
        for Column { machine, context, .. } in &columns {
            let plan = PlanRequest { context: *context, ..*request }.plan(&model.spec, machine)?;
            let depth = (*depth).min(plan.workload.context);
            let longest = match fits.first().filter(|_| !compares_gpus) {
                Some(same_machine) => same_machine.longest,
                None => unbounded.longest_context(&model.spec, machine, Verdict::Cpu),
            };
            let forecast = Forecast::of(&plan, &model.spec, machine, depth)?;
            fits.push(Fit { plan, forecast, longest });
        }
        add_new(&mut warnings, model.spec.guesses.iter().cloned());
        rows.push((model, fits));
    }

    let grid = Grid { compares_gpus, columns, rows, assumptions };
    output::even_if_unread(match (args.json, args.markdown) {
        (true, _) => output::print_json(&grid.json(&warnings)),
        (_, true) => output::print(grid.markdown()),
        _ => output::print(grid.text()),
    })?;
    output::warn(&warnings);
    Ok(Outcome::fitting(grid.rows.iter().flat_map(|(_, fits)| fits).any(|fit| fit.plan.fits())))
}

fn columns(
    args: &Args,
    Query { machine: said, request, .. }: &Query,
    limit: Tokens,
    assumptions: &mut Vec<Assumption>,
) -> Result<Vec<Column>> {
    let surroundings = Surroundings::probe(&said.gpu)?;
    let mut resolve = |description: &Description| {
        let resolved = surroundings.resolve(description)?;
        add_new(assumptions, resolved.assumptions);
        Ok::<_, anyhow::Error>(resolved.machine)
    };
    if !args.cards.is_empty() {
        let column = |name: &String| {
            let machine = resolve(&described(name, said)?)?;
            Ok(Column { name: name.trim().to_owned(), machine, context: request.context })
        };
        return args.cards.iter().map(column).collect();
    }
    let mut contexts = match (request.context, args.contexts.as_slice()) {
        (Some(only), _) => vec![only],
        (None, []) => USUAL_CONTEXTS.map(|context| context.min(limit)).into(),
        (None, named) => named.to_vec(),
    };
    contexts.dedup();
    let machine = resolve(said)?;
    let column =
        |it: Tokens| Column { name: it.to_string(), machine: machine.clone(), context: Some(it) };
    Ok(contexts.into_iter().map(column).collect())
}

/// One of `--cards`: names joined by `+`, or a size with its unit.
fn described(name: &str, said: &Description) -> Result<Description> {
    let has_unit = name.trim().ends_with(['b', 'B']);
    Ok(match parse_size(name).ok().filter(|_| has_unit) {
        Some(size) => Description { vram: Some(size), ..said.clone() },
        None => Description { gpu: GpuChoice::parse(&[name])?, ..said.clone() },
    })
}

fn add_new<T: PartialEq>(all: &mut Vec<T>, more: impl IntoIterator<Item = T>) {
    for item in more {
        if !all.contains(&item) {
            all.push(item);
        }
    }
}
