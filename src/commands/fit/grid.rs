//! A model's quants against contexts or machines.

use anyhow::Result;
use lodger::{Query, Surroundings};
use lodger_hardware_db::{Description, GpuChoice};
use lodger_planner::units::parse_size;
use lodger_planner::{Assumption, Machine, PlanRequest, Slowdown, Tokens, Verdict};
use serde_json::{Value, json};

use super::files::{Files, are_one_model, short_names};
use crate::report::named;
use crate::report::sheet::{Entry, Sheet, add_new};
use crate::report::speed;
use crate::report::trial::{self, Trial};

/// The contexts that are compared unless others are named, as far as the model goes.
const USUAL_CONTEXTS: [Tokens; 3] = [Tokens(8 << 10), Tokens(32 << 10), Tokens(128 << 10)];
/// A smaller file is marked where a larger one is this many times as fast.
const NOTABLY_FASTER: f64 = 1.02;
const SLOWDOWNS: [(char, Slowdown); 4] = [
    ('†', Slowdown::Unpacking),
    ('‡', Slowdown::Reading),
    ('§', Slowdown::Engine),
    ('¶', Slowdown::Placement),
];

/// A machine and a context.
pub struct Column {
    pub name: String,
    pub machine: Machine,
    pub context: Option<Tokens>,
}

/// One file under one column.
struct Fit<'a> {
    trial: Trial<'a>,
    /// The longest context that fits that machine.
    longest: Option<Tokens>,
    /// Why a larger file is faster, if one is.
    slowdown: Vec<Slowdown>,
}

/// Plans each of `files` for each of `cards`, or if there are none for each of `contexts`.
pub fn sheet(files: &Files, query: &Query, cards: &[String], contexts: &[Tokens]) -> Result<Sheet> {
    let ((models, warnings), Query { request, depth, .. }) = (files.all()?, query);
    let longest = models.iter().map(|model| &model.spec).max_by_key(|spec| spec.context_limit);
    let limit = longest.map(|spec| spec.context_limit).unwrap_or_default();
    let (columns, assumptions) = columns(query, cards, contexts, limit)?;
    let asked = |column: &Column| PlanRequest { context: column.context, ..*request };
    // A context that none of the files has is a mistake.
    for (column, spec) in columns.iter().zip(longest.iter().cycle()) {
        if column.context > Some(limit) {
            asked(column).usual_workload(spec, &column.machine)?;
        }
    }

    let (compares_gpus, unbounded) = (!cards.is_empty(), PlanRequest { context: None, ..*request });
    let mut rows = Vec::new();
    for &model in &models {
        let mut fits: Vec<Fit> = Vec::new();
        for column in &columns {
            let trial = Trial::of(model, &column.machine, &asked(column), *depth)?;
            let longest = match fits.first().filter(|_| !compares_gpus) {
                Some(same_machine) => same_machine.longest,
                None => unbounded.longest_context(&model.spec, &column.machine, Verdict::Cpu),
            };
            fits.push(Fit { trial, longest, slowdown: Vec::new() });
        }
        rows.push(fits);
    }
    for (row, column) in (0..rows.len()).flat_map(|row| (0..columns.len()).map(move |it| (row, it)))
    {
        let others = rows.iter().map(|fits| &fits[column].trial);
        rows[row][column].slowdown = slowdown(&rows[row][column].trial, others).unwrap_or_default();
    }

    let (subject, first) = match are_one_model(&models) {
        true => (models[0].spec.name.as_str(), "Quant"),
        false => ("Several models", "File"),
    };
    let context = rows.iter().map(|fits| fits[0].trial.plan.workload.context).max();
    let title = match context.filter(|_| compares_gpus) {
        Some(context) => format!("{subject} at {context}"),
        None => format!("{subject} on {}", named(&columns[0].machine)),
    };
    let names = || columns.iter().map(|column| column.name.as_str());
    let header = [first, "Size"].into_iter().chain(names());
    let header = header.chain((!compares_gpus).then_some("Longest")).map(String::from).collect();
    let entries = short_names(&models).into_iter().zip(&rows);
    let json_rows = Value::from_iter(rows.iter().map(|fits| row_json(fits, &columns)));
    Ok(Sheet {
        title,
        header,
        rows: entries.map(|(name, fits)| row(name, fits, compares_gpus)).collect(),
        legend: legend(&rows, compares_gpus),
        assumptions,
        warnings,
        json: json!({ "columns": Value::from_iter(names()), "rows": json_rows }),
        fits: rows.iter().flatten().any(|fit| fit.trial.plan.fits()),
    })
}

pub fn columns(
    Query { machine: said, request, .. }: &Query,
    cards: &[String],
    contexts: &[Tokens],
    limit: Tokens,
) -> Result<(Vec<Column>, Vec<Assumption>)> {
    let (surroundings, mut assumptions) = (Surroundings::probe(said)?, Vec::new());
    let mut resolve = |description: &Description| {
        let resolved = surroundings.resolve(description)?;
        add_new(&mut assumptions, resolved.assumptions);
        Ok::<_, anyhow::Error>(resolved.machine)
    };
    if !cards.is_empty() {
        let column = |name: &String| {
            let machine = resolve(&described(name, said)?)?;
            Ok(Column { name: name.trim().to_owned(), machine, context: request.context })
        };
        return Ok((cards.iter().map(column).collect::<Result<_>>()?, assumptions));
    }
    let mut contexts = match (request.context, contexts) {
        (Some(only), _) => vec![only],
        (None, []) => USUAL_CONTEXTS.map(|context| context.min(limit)).into(),
        (None, named) => named.to_vec(),
    };
    contexts.dedup();
    let machine = resolve(said)?;
    let column =
        |it: Tokens| Column { name: it.to_string(), machine: machine.clone(), context: Some(it) };
    Ok((contexts.into_iter().map(column).collect(), assumptions))
}

/// One of `--cards`: names joined by `+`, or a size with its unit.
fn described(name: &str, said: &Description) -> Result<Description> {
    let has_unit = name.trim().ends_with(['b', 'B']);
    Ok(match parse_size(name).ok().filter(|_| has_unit) {
        Some(size) => Description { vram: Some(size), ..said.clone() },
        None => Description { gpu: GpuChoice::parse(&[name])?, ..said.clone() },
    })
}

/// What holds `own` back beside the fastest of the larger files among `all`, if that is faster.
fn slowdown<'a>(own: &Trial, all: impl Iterator<Item = &'a Trial<'a>>) -> Option<Vec<Slowdown>> {
    let larger = all.filter(|it| it.model.bytes > own.model.bytes);
    let larger = larger.filter(|it| it.model.is_same_model(own.model));
    let fastest = larger.max_by(|a, b| a.decode().total_cmp(&b.decode()))?;
    (own.plan.fits() && fastest.decode() > NOTABLY_FASTER * own.decode()).then(|| {
        let larger = (&*fastest.model.spec, fastest.plan.engine());
        Slowdown::of((&own.model.spec, own.plan.engine()), larger)
    })
}

fn row(name: &str, fits: &[Fit], compares_gpus: bool) -> Vec<Entry> {
    let marks = |applies: &dyn Fn(&Slowdown) -> bool| {
        Vec::from_iter(SLOWDOWNS.iter().filter(|(_, why)| applies(why)).map(|&(mark, _)| mark))
    };
    // On one machine the causes hardly vary, and would only widen every column.
    let mut name = name.to_owned();
    name.extend(marks(&|why| !compares_gpus && fits.iter().any(|it| it.slowdown.contains(why))));
    let cell = |Fit { trial, longest, slowdown }: &Fit| {
        let rate = trial.forecast.map(|it| format!(" {}", speed(it.decode_tps)));
        let mut text = format!("{}{}", trial.plan.verdict, rate.unwrap_or_default());
        text += &trial.marks();
        text.extend(marks(&|why| compares_gpus && slowdown.contains(why)));
        text.extend(longest.filter(|_| compares_gpus).map(|longest| format!(", {longest}")));
        Entry::Judged(trial.plan.verdict, text)
    };
    let longest = fits[0].longest.as_ref().map_or("-".to_owned(), Tokens::to_string);
    let start = [Entry::Name(name), Entry::Figure(fits[0].trial.size())].into_iter();
    start
        .chain(fits.iter().map(cell))
        .chain((!compares_gpus).then_some(Entry::Figure(longest)))
        .collect()
}

fn row_json(fits: &[Fit], columns: &[Column]) -> Value {
    let cell = |(column, fit): (&Column, &Fit)| {
        let mut cell = fit.trial.json(json!({ "column": column.name }));
        cell["longest_context"] = json!(fit.longest);
        cell["slowdown"] = json!(fit.slowdown);
        cell
    };
    let mut row = fits[0].trial.file_json(json!({}));
    row["cells"] = columns.iter().zip(fits).map(cell).collect();
    row
}

fn legend(rows: &[Vec<Fit>], compares_gpus: bool) -> Vec<String> {
    let longest = if compares_gpus { ", then the longest context that fits" } else { "" };
    let first = format!("Figures are forecast tokens a second while decoding{longest}.");
    let fits = || rows.iter().flatten();
    let used = SLOWDOWNS.iter().filter(|(_, why)| fits().any(|fit| fit.slowdown.contains(why)));
    let slowdowns = used.map(|(mark, why)| format!("{mark} slower than a larger file: {why}."));
    [first].into_iter().chain(trial::notes(fits().map(|fit| &fit.trial))).chain(slowdowns).collect()
}
