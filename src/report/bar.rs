//! Draws what fills a device.

use console::style;
use lodger::parts::{PLANNED, Part, SHORT, SPARE, WITHHELD};
use lodger_planner::{Bytes, Ledger};

/// A bar of `width` cells: the plan, then what is spare, then what is withheld.
///
/// A plan that is too big is drawn whole, and the cells beyond the usable memory are crossed out.
pub fn draw(device: &Ledger, width: usize) -> String {
    let parts = || PLANNED.iter().chain([&SPARE]).chain(&WITHHELD);
    let whole: Bytes = parts().map(|part| (part.size)(device)).sum();
    let cell_at =
        |offset: Bytes| (offset.0 as f64 / whole.0 as f64 * width as f64).round() as usize;

    let mut cells: Vec<&Part> = Vec::new();
    let mut end = Bytes::ZERO;
    for part in parts() {
        end += (part.size)(device);
        cells.resize(cell_at(end), part);
    }
    if !device.fits() {
        // However small the excess, one cell shows it.
        let last = cell_at(device.total).saturating_sub(1);
        let excess = cells.iter_mut().take(last + 1).skip(cell_at(device.usable).min(last));
        excess.for_each(|cell| *cell = &SHORT);
    }
    cells.chunk_by(|a, b| a.label == b.label).map(paint).collect()
}

fn paint(run: &[&Part]) -> String {
    let glyphs: String = run.iter().map(|part| part.glyph).collect();
    style(glyphs).color256(run[0].colour).to_string()
}
