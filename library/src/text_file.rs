//! Text files as editors save them.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use lodger_gguf::Bytes;

/// Far more than any text to score, and little enough to refuse a model given by mistake.
const LONGEST: Bytes = Bytes::mib(16);

/// Reads UTF-8, or UTF-16 with a byte-order mark, and gives it plain line ends and no mark.
pub fn read(path: &Path) -> Result<String> {
    let read = || read_all(File::open(path)?);
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// Whether `path` stands for standard input.
pub fn is_stdin(path: &Path) -> bool {
    ["-", "/dev/stdin"].map(Path::new).contains(&path)
}

/// As [`read`], where `-` is standard input.
pub fn read_input(path: &Path) -> Result<String> {
    if is_stdin(path) { read_all(io::stdin()).context("cannot read stdin") } else { read(path) }
}

fn read_all(source: impl Read) -> Result<String> {
    let mut bytes = Vec::new();
    source.take(LONGEST.0 + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= LONGEST.0, "a text file may have at most {LONGEST}");
    decode(&bytes)
}

/// As [`read`], for a chat template, which people confuse with the JSON files that hold one.
pub fn read_template(path: &Path) -> Result<String> {
    let source = read(path)?;
    let is_json = serde_json::from_str::<serde_json::Value>(&source).is_ok();
    ensure!(
        !is_json && !source.trim().is_empty(),
        "{} is empty or JSON; give a file of Jinja alone, such as chat_template.jinja",
        path.display()
    );
    Ok(source)
}

/// As [`read`], for bytes that are at hand.
pub fn decode(bytes: &[u8]) -> Result<String> {
    try_decode(bytes).context("it is not text; save it as UTF-8")
}

fn try_decode(bytes: &[u8]) -> Option<String> {
    let utf16 = |unit: fn([u8; 2]) -> u16| match bytes.as_chunks() {
        (pairs, []) => {
            char::decode_utf16(pairs.iter().copied().map(unit)).map(Result::ok).collect()
        }
        _ => None,
    };
    let text: String = match bytes {
        [0xff, 0xfe, ..] => utf16(u16::from_le_bytes)?,
        [0xfe, 0xff, ..] => utf16(u16::from_be_bytes)?,
        _ => str::from_utf8(bytes).ok()?.to_owned(),
    };
    // UTF-16 without its mark would pass for UTF-8 that is half zeros.
    (!text.contains('\0')).then(|| text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}

#[cfg(test)]
mod tests {
    use super::try_decode;

    #[test]
    fn every_way_of_saving_gives_the_same_text() {
        let saved = "\u{feff}Grüße\r\n🍀";
        let little: Vec<u8> = saved.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big: Vec<u8> = saved.encode_utf16().flat_map(u16::to_be_bytes).collect();
        for bytes in [saved.as_bytes(), &little, &big] {
            assert_eq!(try_decode(bytes).as_deref(), Some("Grüße\n🍀"));
        }
        for bytes in [&b"Gr\xfc\xdfe"[..], &little[..little.len() - 1], b"H\0i\0"] {
            assert_eq!(try_decode(bytes), None);
        }
    }
}
