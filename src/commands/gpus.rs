//! `lodger gpus`: the cards that `--gpu` can name.

use anyhow::Result;
use comfy_table::Cell;
use lodger::{Gpus, home, printable};
use lodger_hardware_db::{CardSpec, Catalog, Kind, Os, SeenGpu};
use lodger_planner::Backend;
use serde_json::{Value, json};

use super::Outcome;
use crate::output;
use crate::report::fitted;
use crate::report::screen::{self, right};

/// The arguments of `lodger gpus`.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// List only the cards whose names contain this
    filter: Option<String>,

    /// Print JSON, with sizes in bytes
    #[arg(long)]
    json: bool,
}

/// Prints the catalog, then the cards that are here.
pub fn run(args: &Args) -> Result<Outcome> {
    let (catalog, here) = (home::catalog()?, Gpus::find(None).present);
    let cards = catalog.containing(args.filter.as_deref().unwrap_or_default());
    if args.json {
        let known: Value = cards.iter().map(|card| known_json(card, &catalog)).collect();
        let present: Value = here.iter().flatten().map(present_json).collect();
        output::print_json(&json!({ "known": known, "present": present }))?;
        return Ok(Outcome::Yes);
    }
    let mut table = screen::table();
    table.set_header(["GPU", "Free", "On Windows", "GB/s", "TFLOPS", "Bus"]);
    table.add_rows(cards.iter().map(|card| row(card, &catalog)));
    output::print(fitted(table))?;
    output::print(screen::paragraph(
        "Free memory is an idle card's on Linux or macOS, and on Windows beside the desktop. \
         Figures with ~ are estimated, and the others are from published logs. \
         Those for unified memory are for the first of its sizes in GB.\n",
    ))?;
    let lines = match here {
        Ok(cards) => cards.iter().map(present_line).collect(),
        Err(reason) => vec![reason],
    };
    for line in lines {
        output::print(screen::paragraph(format!("In this machine: {line}.")))?;
    }
    Ok(Outcome::Yes)
}

fn systems(card: &CardSpec) -> &'static [Os] {
    match card.backend {
        Backend::Metal => &[Os::Macos],
        _ => &[Os::Linux, Os::Windows],
    }
}

fn row(card: &CardSpec, catalog: &Catalog) -> [Cell; 6] {
    let free = |index: usize| {
        let size = |&os: &Os| {
            format!("{}{}", if card.is_measured(os) { "" } else { "~" }, card.memory(os).usable())
        };
        right(systems(card).get(index).map_or("-".to_owned(), size))
    };
    let sizes = Vec::from_iter(card.sizes().iter().map(f64::to_string)).join("/");
    [
        Cell::new(printable(&catalog.full_name(card))),
        free(0),
        free(1),
        right(format!("{:.0}", card.speed().bandwidth.0)),
        right(format!("{:.0}", card.speed().teraflops)),
        Cell::new(card.pcie().map_or(format!("unified {sizes}"), |link| format!("PCIe {link}"))),
    ]
}

/// A GPU that is here, in one line.
pub fn present_line(gpu: &SeenGpu) -> String {
    let device = gpu.device.as_ref().map(|device| format!(" ({device})")).unwrap_or_default();
    let memory = match gpu.memory {
        Some(memory) => format!("with {} of {} free", memory.usable(), memory.capacity),
        None => "which reports no memory of its own".to_owned(),
    };
    let parts = [vec![printable(&gpu.name).to_string() + &device], gpu.traits(), vec![memory]];
    let reach = gpu.api.map(|api| format!("; lodger uses {api}")).unwrap_or_default();
    parts.concat().join(", ") + &reach
}

fn known_json(card: &CardSpec, catalog: &Catalog) -> Value {
    let number = |&gib: &f64| if gib.fract() == 0.0 { json!(gib as u64) } else { json!(gib) };
    let mut entry = json!({
        "name": catalog.full_name(card),
        "capacity": card.memory(systems(card)[0]).capacity,
        "sizes_gib": Value::from_iter(card.sizes().iter().map(number)),
        "unified": card.is_unified(),
        "backend": card.backend,
        "runs_lodger": card.api(None).is_some(),
        "lodger_backend": card.api(None),
        "bandwidth_gbs": card.speed().bandwidth.0,
        "teraflops": card.speed().teraflops,
        "pcie": card.pcie(),
        "sources": card.sources,
    });
    for &os in systems(card) {
        entry[os.to_string()] =
            json!({ "free": card.memory(os).usable(), "measured": card.is_measured(os) });
    }
    entry
}

/// The same for scripts, without the UUID, which is as telling as a serial number.
pub fn anonymous_json(gpu: &SeenGpu) -> Value {
    let (capacity, free) = gpu.memory.map(|memory| (memory.capacity, memory.usable())).unzip();
    json!({
        "name": gpu.name,
        "device": gpu.device,
        "backend": gpu.backend,
        "integrated": gpu.kind != Kind::Card,
        "slice_of": gpu.part.slice.as_ref().map(|slice| &slice.whole),
        "capacity": capacity,
        "free": free,
        "runs_lodger": gpu.api.is_some(),
        "lodger_backend": gpu.api,
    })
}

fn present_json(gpu: &SeenGpu) -> Value {
    let mut fields = anonymous_json(gpu);
    fields["uuid"] = json!(gpu.uuid);
    fields
}
