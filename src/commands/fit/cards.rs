//! One model on every known GPU.

use anyhow::{Result, ensure};
use lodger::{Query, Surroundings, home};
use lodger_hardware_db::{CardSpec, Catalog, Description, Error, GpuChoice, NamedGpu, Resolved};
use lodger_planner::{Assumption, Bytes, Verdict};
use serde_json::{Value, json};

use super::files::{Files, short_names};
use crate::report::sheet::{Entry, Sheet, add_new};
use crate::report::trial::{self, Trial};

/// A card, or a chip with unified memory in one of its sizes.
pub struct Product {
    /// As `--gpu` takes it.
    pub name: String,
    pub gib: f64,
    pub is_unified: bool,
}

impl Product {
    pub fn memory(&self) -> Bytes {
        Bytes::mib((self.gib * 1024.0).round() as u64)
    }
}

/// Plans the best of `files` for each GPU in the catalog that the system can drive.
pub fn sheet(files: &Files, Query { machine: said, request, depth, .. }: &Query) -> Result<Sheet> {
    let (models, warnings) = files.all()?;
    let (mut rows, mut assumptions, mut ram) = (Vec::new(), Vec::new(), None);
    for (product, resolved) in machines(said)? {
        let machine = &resolved.machine;
        let model = files.best(machine, request)?;
        // Unlike a trial, this refuses a context that the model does not have.
        request.usual_workload(&model.spec, machine)?;
        let trial = Trial::of(model, machine, request, *depth)?;
        if !product.is_unified {
            ram = Some(machine.host.memory.capacity);
            add_new(&mut assumptions, resolved.assumptions);
        }
        rows.push((product, trial));
    }
    ensure!(
        !rows.is_empty(),
        "--reserve leaves nothing of any GPU; a bare number means GiB, so write smaller sizes as 512MiB"
    );
    rows.sort_by(|(_, a), (_, b)| {
        b.plan.verdict.cmp(&a.plan.verdict).then(b.decode().total_cmp(&a.decode()))
    });

    let trials = || rows.iter().map(|(_, trial)| trial);
    let context = trial::common_context(trials());
    let (at, contexts_differ) =
        (context.map(|it| format!(", at {it}")).unwrap_or_default(), context.is_none());
    let (names, has_choice) = (short_names(&models), models.len() > 1);
    let row = |(product, trial): &(Product, Trial)| {
        let index = models.iter().position(|it| it.label == trial.model.label).unwrap_or(0);
        let estimated = if trial.model.is_estimated { "~" } else { "" };
        let quant = Entry::Name(format!("{estimated}{}", names[index]));
        let start = [Entry::Name(product.name.clone()), Entry::Figure(product.gib.to_string())];
        let cells = start.into_iter().chain(has_choice.then_some(quant)).chain(trial.outcome());
        cells.chain(contexts_differ.then(|| trial.context())).collect()
    };
    let entry = |(product, trial): &(Product, Trial)| {
        let memory = product.memory();
        let start = json!({ "gpu": product.name, "memory": memory, "unified": product.is_unified });
        trial.json(trial.file_json(start))
    };
    let header = ["GPU", "GB"].into_iter().chain(has_choice.then_some("Quant"));
    let header = header.chain(["Verdict", "Decode", "Prefill"]);
    let estimated = if models[0].is_estimated { "~" } else { "" };
    let subject = match has_choice {
        true => models[0].spec.name.clone(),
        false => format!("{} ({estimated}{})", models[0].label, models[0].bytes),
    };
    let beside = ram.map(|ram| format!(" with {ram} of RAM")).unwrap_or_default();
    let choice = if has_choice {
        " Each GPU has the best quant that it can take; name one to compare them all on it."
    } else {
        ""
    };
    let first = format!(
        "Speeds are forecast tokens a second, the fastest first within each verdict.{choice} \
         A chip with unified memory has a row for each size, which is its RAM too."
    );
    Ok(Sheet {
        title: format!("{subject} on every known GPU{beside}{at}"),
        header: header.chain(contexts_differ.then_some("Context")).map(String::from).collect(),
        rows: rows.iter().map(row).collect(),
        legend: [tally(trials()), first].into_iter().chain(trial::notes(trials())).collect(),
        assumptions: merged(assumptions),
        warnings,
        json: json!({ "rows": Value::from_iter(rows.iter().map(entry)) }),
        fits: trials().any(|trial| trial.plan.fits()),
    })
}

/// What was `said` of the machine, with each known GPU that its system and back end can drive.
pub fn machines(said: &Description) -> Result<Vec<(Product, Resolved)>> {
    ensure!(said.vram.is_none(), "--cards all takes each GPU at its own size; leave out --vram");
    let (surroundings, catalog) = (Surroundings::probe(said)?, home::catalog()?);
    let mut all = Vec::new();
    for product in catalog.all().flat_map(|card| products(card, &catalog)) {
        let gpu = GpuChoice::Named(vec![NamedGpu { name: product.name.clone(), address: None }]);
        let mut description = Description { gpu, ..said.clone() };
        if product.is_unified {
            (description.ram, description.ram_speed, description.threads) = (None, None, None);
        }
        let resolved = match surroundings.resolve(&description) {
            Err(lodger::Error::Machine(Error::GpuOnMac | Error::AppleElsewhere)) => continue,
            Err(lodger::Error::Machine(Error::ReserveTooLarge { .. })) => continue,
            Err(lodger::Error::Machine(Error::NoSuchBackend { .. })) => continue,
            resolved => resolved?,
        };
        all.push((product, resolved));
    }
    Ok(all)
}

fn products(card: &CardSpec, catalog: &Catalog) -> Vec<Product> {
    let is_unified = card.is_unified();
    let name =
        |gib| if is_unified { format!("{} {gib} GB", card.name) } else { catalog.full_name(card) };
    card.sizes().iter().map(|&gib| Product { name: name(gib), gib, is_unified }).collect()
}

/// How many GPUs have each verdict.
fn tally<'a>(trials: impl Iterator<Item = &'a Trial<'a>>) -> String {
    let verdicts: Vec<Verdict> = trials.map(|trial| trial.plan.verdict).collect();
    let counts = verdicts.chunk_by(|a, b| a == b).map(|run| format!("{} {}", run.len(), run[0]));
    format!("Of {} GPUs: {}.", verdicts.len(), Vec::from_iter(counts).join(", "))
}

/// One line for what was assumed for one reason, though its value varies with the GPU.
pub fn merged(all: Vec<Assumption>) -> Vec<Assumption> {
    let mut lines: Vec<Assumption> = Vec::new();
    for new in all {
        match lines.iter_mut().find(|it| (it.option, &it.reason) == (new.option, &new.reason)) {
            Some(line) => line.value = "varies".to_owned(),
            None => lines.push(new),
        }
    }
    lines
}
