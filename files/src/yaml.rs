//! YAML, within limits, and with help for what people mistype.

use std::io;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_saphyr::{
    DuplicateKeyPolicy, Error, NonFiniteFloatPolicy, UserMessageFormatter, budget, options,
};

/// The longest built-in preset or list of cards has a tenth of this.
const MOST_KIB: usize = 256;
/// Aliases repeat what they name, so a short file can stand for billions of values.
const MOST_VALUES: usize = 200_000;
/// How alike two keys must be, from 0 to 1, for one to be suggested for the other.
const SIMILAR: f64 = 0.75;

/// The value that `text` holds. A key that is given twice is refused.
pub fn parse<T: DeserializeOwned>(text: &str) -> io::Result<T> {
    parse_with(text, DuplicateKeyPolicy::Error)
}

/// The same for presets, where a map's repeated key overrides the earlier one.
pub fn parse_overriding<T: DeserializeOwned>(text: &str) -> io::Result<T> {
    parse_with(text, DuplicateKeyPolicy::PassThrough)
}

fn parse_with<T: DeserializeOwned>(text: &str, repeats: DuplicateKeyPolicy) -> io::Result<T> {
    if text.len() > MOST_KIB << 10 {
        return Err(io::Error::other(format!("a YAML file may have at most {MOST_KIB} KiB")));
    }
    let options = options! {
        budget: budget! { max_nodes: MOST_VALUES, enforce_alias_anchor_ratio: false },
        duplicate_keys: repeats,
        strict_booleans: true,
        // People leave keys such as `aliases:` with nothing after them.
        null_as_string: true,
        non_finite_float_policy: NonFiniteFloatPolicy::PassThrough,
        with_snippet: false,
    };
    serde_saphyr::from_str_with_options(text, options)
        .map_err(|error| io::Error::other(pasting_slip(text).unwrap_or_else(|| explain(&error))))
}

/// `value` as text.
pub fn to_string(value: &impl Serialize) -> io::Result<String> {
    serde_saphyr::to_string(value).map_err(io::Error::other)
}

/// What cannot be seen in an editor, or came along from a web page, and the parser does not name.
fn pasting_slip(text: &str) -> Option<String> {
    text.lines().zip(1..).find_map(|(line, number)| {
        let slip = match line.trim_start_matches(' ') {
            rest if rest.starts_with('\t') => "is indented with a tab, where YAML takes spaces",
            rest if rest.starts_with("```") => "is a Markdown fence, which is not part of the YAML",
            rest if rest.contains(":\u{a0}") => "has a no-break space after its colon",
            _ => return None,
        };
        Some(format!("line {number} {slip}"))
    })
}

/// The parser lists every key that there is, where one near miss says more.
fn explain(error: &Error) -> String {
    if let Error::SerdeUnknownField { field, expected, location } = error {
        let likeness = |key: &&&str| strsim::jaro_winkler(&field.to_lowercase(), key);
        let nearest = expected.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
        if let Some(meant) = nearest.filter(|key| likeness(key) >= SIMILAR) {
            return format!(
                "unknown key `{field}` at line {} (did you mean `{meant}`?)",
                location.line()
            );
        }
    }
    let message = error.render_with_formatter(&UserMessageFormatter);
    match error {
        Error::InvalidScalar { .. } => format!("{message}: write a value, with no quotes or unit"),
        _ => message,
    }
}
