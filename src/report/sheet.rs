//! A table with its title and notes, for a terminal and for Markdown.

use comfy_table::{Cell, CellAlignment, Table};
use lodger::printable;
use lodger_planner::{Assumption, Verdict};
use serde_json::Value;

use super::narrow::{fitted, is_too_wide};
use super::screen::{self, bold, right};
use super::text::assumed;

/// What a question about several models, files or machines came to.
#[derive(Default)]
pub struct Sheet {
    pub title: String,
    pub header: Vec<String>,
    pub rows: Vec<Vec<Entry>>,
    /// Sentences that explain the table.
    pub legend: Vec<String>,
    pub assumptions: Vec<Assumption>,
    pub warnings: Vec<String>,
    /// The same for scripts, without the assumptions and warnings.
    pub json: Value,
    /// Whether anything in it fits.
    pub fits: bool,
}

/// A cell.
pub enum Entry {
    Name(String),
    Figure(String),
    /// A figure whose column is left out of a terminal that has room for all the others.
    Aside(String),
    /// Text in the colour of a verdict.
    Judged(Verdict, String),
}

impl Entry {
    /// The same text, as an [`Entry::Aside`].
    pub fn aside(self) -> Self {
        Self::Aside(self.text().to_owned())
    }

    fn text(&self) -> &str {
        let (Self::Name(text) | Self::Figure(text) | Self::Aside(text) | Self::Judged(_, text)) =
            self;
        text
    }

    fn cell(&self) -> Cell {
        let text = printable(self.text());
        match self {
            Self::Name(_) => Cell::new(text),
            Self::Figure(_) | Self::Aside(_) => right(text),
            Self::Judged(verdict, _) => Cell::new(text).fg(screen::verdict_colour(*verdict)),
        }
    }
}

impl Sheet {
    pub fn text(&self) -> String {
        let [whole, brief] = [true, false].map(|has_asides| self.table(has_asides));
        let table = if is_too_wide(&whole) && !is_too_wide(&brief) { brief } else { whole };
        let legend = self.legend.iter().map(|it| screen::paragraph(printable(it)));
        let lines = [screen::title(&printable(&self.title)), fitted(table)].into_iter();
        let sections = [Vec::from_iter(lines.chain(legend)).join("\n")].into_iter();
        Vec::from_iter(sections.chain(assumed(&self.assumptions))).join("\n\n")
    }

    fn table(&self, has_asides: bool) -> Table {
        let is_shown = |entry: &Entry| has_asides || !matches!(entry, Entry::Aside(_));
        let head = |(text, below): (&String, &Entry)| match below {
            Entry::Name(_) | Entry::Judged(..) => bold(printable(text)),
            _ => bold(printable(text)).set_alignment(CellAlignment::Right),
        };
        let heads = self.header.iter().zip(self.rows.iter().flatten());
        let mut table = screen::table();
        table.set_header(heads.filter(|(_, below)| is_shown(below)).map(head));
        for row in &self.rows {
            table.add_row(row.iter().filter(|it| is_shown(it)).map(Entry::cell));
        }
        table.column_iter_mut().for_each(|column| _ = column.set_padding((1, 0)));
        table
    }

    pub fn markdown(&self) -> String {
        let rule = format!("|{}", "---|".repeat(self.header.len()));
        let rows = self.rows.iter().map(|row| line(row.iter().map(Entry::text)));
        let start = [line(self.header.iter().map(String::as_str)), rule];
        let table = Vec::from_iter(start.into_iter().chain(rows)).join("\n");
        let assumed =
            self.assumptions.iter().map(|it| escaped(&format!("{} {}", it.option, it.value)));
        let assumed = Vec::from_iter(assumed).join(", ");
        let assumed = if assumed.is_empty() { assumed } else { format!(" Assumed: {assumed}.") };
        format!("{table}\n\n{}. {}{assumed}", escaped(&self.title), self.legend.join(" "))
    }

    pub fn json(&self) -> Value {
        let mut json = self.json.clone();
        json["assumptions"] = serde_json::json!(self.assumptions);
        json["warnings"] = serde_json::json!(self.warnings);
        json
    }
}

/// Adds those of `more` that are not there yet.
pub fn add_new<T: PartialEq>(all: &mut Vec<T>, more: impl IntoIterator<Item = T>) {
    for item in more {
        if !all.contains(&item) {
            all.push(item);
        }
    }
}

fn line<'a>(cells: impl Iterator<Item = &'a str>) -> String {
    format!("| {} |", Vec::from_iter(cells.map(escaped)).join(" | "))
}

/// Names come from files and repositories, and must stay text in a page.
fn escaped(text: &str) -> String {
    let escape = |c: char| match c {
        '\n' => " ".to_owned(),
        '\\' | '|' | '<' | '>' | '[' | ']' | '*' | '`' | '&' => format!("\\{c}"),
        c => c.to_string(),
    };
    printable(text).chars().map(escape).collect()
}
