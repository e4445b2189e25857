//! What the tables of measurements have in common.

use comfy_table::{Cell, CellAlignment};
use lodger_planner::Bandwidth;

use crate::report::screen::faint;

/// The heads of columns of figures.
pub fn heads<const N: usize>(labels: [&str; N]) -> [Cell; N] {
    labels.map(|label| faint(label).set_alignment(CellAlignment::Right))
}

/// GB/s without the unit, or a dash.
pub fn rate(rate: Option<Bandwidth>) -> String {
    match rate {
        None => "-".to_owned(),
        Some(Bandwidth(rate @ ..99.95)) => format!("{rate:.1}"),
        Some(Bandwidth(rate)) => format!("{rate:.0}"),
    }
}
