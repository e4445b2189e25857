//! A safetensors or MLX model against contexts or machines.

use std::cmp::Reverse;

use anyhow::Result;
use lodger::safetensors::{Error, Plan, Request, capabilities};
use lodger::{Query, TensorFolder, home};
use lodger_hardware_db::Catalog;
use lodger_planner::{Assumption, Machine, PlanRequest, Tokens, Verdict};
use serde_json::{Value, json};

use super::{cards, grid};
use crate::report::named;
use crate::report::sheet::{Entry, Sheet, add_new};
use crate::safetensors::{Subject, assumptions};

/// The model on one machine at one context.
struct Row {
    name: String,
    /// There is none for MLX's weights on a machine that is no Mac.
    plan: Option<Plan>,
    /// The longest context that fits that machine.
    longest: Option<Tokens>,
}

/// A row for each of `cards`, or if there are none for each of `contexts`.
pub fn grid(
    folder: &TensorFolder,
    query: &Query,
    cards: &[String],
    contexts: &[Tokens],
) -> Result<Sheet> {
    let (subject, catalog) = (Subject::read(folder)?, home::catalog()?);
    let unusable = |why| subject.unusable(why);
    let limit = Plan::context_limit(&subject.model).map_err(unusable)?;
    let (columns, assumed) =
        grid::columns(query, cards, contexts, limit.unwrap_or(Tokens(u32::MAX)))?;
    let mut rows = Vec::new();
    for grid::Column { name, machine, context, .. } in &columns {
        let request = PlanRequest { context: *context, ..query.request };
        let row = Row::of(name, &subject, &request, machine, &catalog);
        rows.push(row.map_err(|why| {
            if cards.is_empty() {
                unusable(why)
            } else {
                unusable(why).context(format!("for {name}"))
            }
        })?);
    }
    if rows.iter().all(|row| row.plan.is_none()) {
        return Err(unusable(Error::NeedsMac));
    }
    let mut json = file_json(&subject, json!({}));
    json["cells"] = rows.iter().map(|row| row.json(json!({ "column": row.name }))).collect();
    let names = Value::from_iter(rows.iter().map(|row| row.name.as_str()));
    let place = cards.is_empty().then(|| format!(" on {}", named(&columns[0].machine)));
    let json = json!({ "columns": names, "rows": [json] });
    Ok(sheet(&subject, place, &rows, &assumed, json))
}

/// A row for each known GPU that can load it, the best verdict first and then the least memory.
pub fn on_every_card(folder: &TensorFolder, query: &Query) -> Result<Sheet> {
    let (subject, catalog) = (Subject::read(folder)?, home::catalog()?);
    let (mut all, mut assumed) = (Vec::new(), Vec::new());
    for (product, resolved) in cards::machines(&query.machine)? {
        let row = Row::of(&product.name, &subject, &query.request, &resolved.machine, &catalog);
        let row = row.map_err(|why| subject.unusable(why))?;
        if row.plan.is_none() {
            continue;
        }
        add_new(&mut assumed, resolved.assumptions.into_iter().filter(|_| !product.is_unified));
        all.push((row, (product.memory(), product.is_unified)));
    }
    if all.is_empty() {
        return Err(subject.unusable(Error::NeedsMac));
    }
    all.sort_by_key(|(row, (memory, _))| {
        (Reverse(row.plan.as_ref().map(|it| it.verdict)), *memory)
    });
    let entry = |(row, (memory, is_unified)): &(Row, _)| {
        row.json(file_json(
            &subject,
            json!({ "gpu": row.name, "memory": memory, "unified": is_unified }),
        ))
    };
    let json = json!({ "rows": Value::from_iter(all.iter().map(entry)) });
    let rows = Vec::from_iter(all.into_iter().map(|(row, _)| row));
    Ok(sheet(&subject, None, &rows, &cards::merged(assumed), json))
}

impl Row {
    fn of(
        name: &str,
        subject: &Subject,
        request: &PlanRequest,
        machine: &Machine,
        catalog: &Catalog,
    ) -> Result<Self, Error> {
        let request = Request::new(request, machine, capabilities(catalog))?;
        let (plan, longest) = match Plan::new(&subject.model, &request) {
            Err(Error::NeedsMac) => (None, None),
            plan => (Some(plan?), Plan::longest_context(&subject.model, &request)?),
        };
        Ok(Self { name: name.to_owned(), plan, longest })
    }

    /// Its fields, after those of `start`.
    fn json(&self, mut start: Value) -> Value {
        let plan = self.plan.as_ref();
        start["verdict"] = json!(plan.map(|it| it.verdict));
        start["engine"] = json!(plan.map(|it| it.engine.to_string()));
        start["context"] = json!(plan.map(|it| it.workload.context));
        start["kv"] = json!(plan.map(|it| it.workload.kv));
        start["forecast"] = Value::Null;
        start["longest_context"] = json!(self.longest);
        start
    }
}

fn file_json(subject: &Subject, mut start: Value) -> Value {
    start["model"] = json!(subject.folder.to_string());
    start["bytes"] = json!(subject.model.bytes());
    start["estimated"] = json!(false);
    start
}

/// The `rows` are contexts if they share a `place`, and else machines.
fn sheet(
    subject: &Subject,
    place: Option<String>,
    rows: &[Row],
    assumed: &[Assumption],
    json: Value,
) -> Sheet {
    let entries = |Row { name, plan, longest }: &Row| {
        let longest = Entry::Figure(longest.map_or("-".to_owned(), |it| it.to_string()));
        let (context, verdict, judged, engine) = match plan {
            Some(Plan { workload, verdict, engine, .. }) => {
                (workload.context.to_string(), *verdict, verdict.to_string(), engine.to_string())
            }
            None => ("-".to_owned(), Verdict::TooBig, "needs a Mac".to_owned(), "-".to_owned()),
        };
        let outcome =
            [Entry::Figure(context), Entry::Judged(verdict, judged), Entry::Name(engine), longest];
        place.is_none().then(|| Entry::Name(name.clone())).into_iter().chain(outcome).collect()
    };
    let header = place
        .is_none()
        .then_some("GPU")
        .into_iter()
        .chain(["Context", "Verdict", "With", "Longest"]);
    let mut legend = vec!["There is no forecast of speed for weights in this format.".to_owned()];
    let plans = || rows.iter().filter_map(|row| row.plan.as_ref());
    if plans().count() < rows.len() {
        legend.push("Other machines need a GGUF or the original safetensors.".to_owned());
    }
    if plans().any(|plan| plan.verdict == Verdict::Offload) {
        legend.push("Offloaded layers cross PCIe for every token, which is slow.".to_owned());
    }
    let mut warnings = Vec::new();
    add_new(&mut warnings, plans().flat_map(|plan| plan.warnings.clone()));
    let (name, bytes) = (subject.name(), subject.model.bytes());
    Sheet {
        title: format!("{name} ({bytes}){}", place.as_deref().unwrap_or_default()),
        header: header.map(String::from).collect(),
        rows: rows.iter().map(entries).collect(),
        legend,
        assumptions: assumptions(&[], assumed),
        warnings,
        json,
        fits: plans().any(Plan::fits),
    }
}
