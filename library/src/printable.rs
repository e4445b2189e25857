//! Text that a file or a model has supplied, made harmless for a terminal.

/// `text` with its control characters spelt out, so that a file or a model cannot drive the terminal.
pub fn printable(text: &str) -> String {
    spelling_out(text, |character| character.escape_default().collect())
}

/// JSON may leave the control characters above 0x7e as they are, and terminals obey some of them.
pub fn printable_json(json: &str) -> String {
    spelling_out(json, |character| format!("\\u{:04x}", u32::from(character)))
}

fn spelling_out(text: &str, spell: impl Fn(char) -> String) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() && !matches!(character, '\n' | '\t') {
            safe += &spell(character);
        } else {
            safe.push(character);
        }
    }
    safe
}
