//! The least VRAM and RAM that the model needs.

use std::fmt::Display;

use comfy_table::Cell;
use lodger_planner::{Bytes, Need, Needs, Tokens, Verdict, Workload};
use serde_json::{Value, json};

use super::narrow::tabled;
use super::screen::{self, faint, right, verdict_cell};

/// The section on the `needs` of a model with this `engine` and `context`, if it has any.
pub fn text(needs: &Needs, engine: impl Display, context: Tokens) -> Option<String> {
    let Needs { resident, offload_experts, offload, cpu } = needs;
    let rows = [
        (Verdict::Resident, resident),
        (Verdict::Offload, offload_experts),
        (Verdict::Offload, offload),
        (Verdict::Cpu, cpu),
    ];
    let mut list = screen::list();
    let [vram, ram] = screen::heads(["VRAM", "RAM"]);
    list.add_row([Cell::new(""), vram, ram, faint("With")]);
    for (verdict, need) in rows {
        let Some(Need { vram, ram, workload, spills_layers }) = *need else { continue };
        let how = match verdict {
            Verdict::Resident if vram.is_none() => "unified memory, ",
            Verdict::Offload if spills_layers => "whole layers in RAM, ",
            Verdict::Offload => "experts in RAM, ",
            _ => "",
        };
        list.add_row([
            verdict_cell(verdict),
            right(vram.map_or("-".to_owned(), gib)),
            right(gib(ram)),
            faint(format!("{how}{} KV, batch {}", workload.kv, workload.batch)),
        ]);
    }
    if list.row_count() == 1 {
        return None;
    }
    screen::keep_whole(&mut list, 3);
    let title = format!("The least memory that it needs, with {engine} at {context}");
    let note = "Compare with advertised sizes: driver, system and headroom are included.";
    let note = screen::list().add_row([faint(note)]).trim_fmt();
    Some(format!("{}\n{note}", tabled(&title, list)))
}

/// The same for scripts.
pub fn json(needs: &Needs) -> Value {
    let Needs { resident, offload_experts, offload, cpu } = needs;
    let entry = |need: &Option<Need>| {
        let Need { vram, ram, workload: Workload { kv, batch, .. }, .. } = (*need)?;
        Some(json!({ "vram": vram, "ram": ram, "kv": kv, "batch": batch }))
    };
    json!({
        "resident": entry(resident),
        "offload_experts": entry(offload_experts),
        "offload": entry(offload),
        "cpu": entry(cpu),
    })
}

/// In one unit, however small, as memory is sold.
fn gib(size: Bytes) -> String {
    format!("{:.2} GiB", size.0 as f64 / Bytes::gib(1).0 as f64)
}
