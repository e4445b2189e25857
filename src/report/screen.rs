//! Fits text and tables to stdout: its width, and whether it wants colour.

use std::sync::OnceLock;

use comfy_table::{
    Attribute, Cell, CellAlignment, Color, ColumnConstraint, ContentArrangement, LineStyle, Table,
    presets,
};
use console::Term;
use lodger::parts::{GREEN, RED, YELLOW};
use lodger_planner::Verdict;

/// The width of prose in a pipe, and its most in a terminal.
const PAGE_WIDTH: u16 = 80;

/// The columns that prose and bars may fill.
pub fn width() -> u16 {
    terminal_width().map_or(PAGE_WIDTH, |columns| columns.min(PAGE_WIDTH))
}

/// A table in the house style with no lines between its rows, coloured only if colour is wanted.
pub fn table() -> Table {
    let mut table = Table::new();
    let style = presets::UTF8_HORIZONTAL_ONLY.row_separator(LineStyle::none());
    table.load_style(style).set_content_arrangement(ContentArrangement::Dynamic).force_no_tty();
    if let Some(columns) = terminal_width() {
        table.set_width(columns);
    }
    if console::colors_enabled() {
        table.enforce_styling().style_text_only();
    }
    table
}

/// A table with no lines at all, no wider than prose.
pub fn list() -> Table {
    let mut list = table();
    list.load_style(presets::NOTHING).set_width(width());
    list
}

/// `text` broken between words, indented as the tables are.
pub fn paragraph(text: impl ToString) -> String {
    list().add_row([text]).trim_fmt()
}

/// `text` after its `label`, and on a terminal wrapped so that it stays clear of it.
pub fn labelled(label: &str, text: &str) -> String {
    if terminal_width().is_none() {
        return format!("{label}{text}");
    }
    let mut line = table();
    line.load_style(presets::NOTHING).add_row([label, text]);
    line.column_iter_mut().for_each(|column| _ = column.set_padding((0, 0)));
    keep_whole(&mut line, 1);
    line.trim_fmt()
}

/// The first line of a section.
pub fn title(text: &str) -> String {
    list().add_row([bold(text)]).trim_fmt()
}

/// A section.
pub fn titled(text: &str, list: &Table) -> String {
    format!("{}\n{}", title(text), list.trim_fmt())
}

/// Keeps the first `columns` of `table` from being broken over lines.
pub fn keep_whole(table: &mut Table, columns: usize) {
    for column in table.column_iter_mut().take(columns) {
        column.set_constraint(ColumnConstraint::ContentWidth);
    }
}

/// A verdict, in its colour.
pub fn verdict_cell(verdict: Verdict) -> Cell {
    bold(verdict).fg(verdict_colour(verdict))
}

/// The colour of a verdict.
pub fn verdict_colour(verdict: Verdict) -> Color {
    Color::AnsiValue(match verdict {
        Verdict::Resident | Verdict::Offload => GREEN,
        Verdict::Cpu => YELLOW,
        Verdict::TooBig => RED,
    })
}

/// A cell that stands out.
pub fn bold(text: impl ToString) -> Cell {
    Cell::new(text).add_attribute(Attribute::Bold)
}

/// A cell that stands back.
pub fn faint(text: impl ToString) -> Cell {
    Cell::new(text).add_attribute(Attribute::Dim)
}

/// The heads of columns of figures.
pub fn heads<const N: usize>(labels: [&str; N]) -> [Cell; N] {
    labels.map(|label| faint(label).set_alignment(CellAlignment::Right))
}

/// A cell for a figure.
pub fn right(text: impl ToString) -> Cell {
    Cell::new(text).set_alignment(CellAlignment::Right)
}

fn terminal_width() -> Option<u16> {
    static WIDTH: OnceLock<Option<u16>> = OnceLock::new();
    *WIDTH.get_or_init(|| Term::stdout().size_checked().map(|(_, columns)| columns))
}
