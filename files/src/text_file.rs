//! Text files as editors save them.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Error, Read};
use std::path::Path;

/// Far more than any text to score, and little enough to refuse a model given by mistake.
const LONGEST: u64 = 16 << 20;

/// Reads UTF-8, or UTF-16 with a byte-order mark, and gives it plain line ends and no mark.
pub fn read(path: &Path) -> io::Result<String> {
    read_all(File::open(path), path.display())
}

/// Whether `path` stands for standard input.
pub fn is_stdin(path: &Path) -> bool {
    ["-", "/dev/stdin"].map(Path::new).contains(&path)
}

/// As [`read`], where `-` is standard input.
pub fn read_input(path: &Path) -> io::Result<String> {
    if is_stdin(path) { read_all(Ok(io::stdin()), "stdin") } else { read(path) }
}

fn read_all(source: io::Result<impl Read>, name: impl Display) -> io::Result<String> {
    let read = || {
        let mut bytes = Vec::new();
        if source?.take(LONGEST + 1).read_to_end(&mut bytes)? as u64 > LONGEST {
            return Err(Error::other(format!(
                "a text file may have at most {} MiB",
                LONGEST >> 20
            )));
        }
        decode(&bytes)
    };
    read().map_err(|why| Error::new(why.kind(), format!("cannot read {name}: {why}")))
}

/// As [`read`], for a chat template, which people confuse with the JSON files that hold one.
pub fn read_template(path: &Path) -> io::Result<String> {
    let source = read(path)?;
    if source.trim().is_empty() || serde_json::from_str::<serde_json::Value>(&source).is_ok() {
        return Err(Error::other(format!(
            "{} is empty or JSON; give a file of Jinja alone, such as chat_template.jinja",
            path.display()
        )));
    }
    Ok(source)
}

/// As [`read`], for bytes that are at hand.
pub fn decode(bytes: &[u8]) -> io::Result<String> {
    match encoding_rs::UTF_8.decode(bytes) {
        // UTF-16 without its mark would pass for UTF-8 that is half zeros.
        (text, _, false) if !text.contains('\0') => Ok(text.replace("\r\n", "\n")),
        _ => Err(Error::other("it is not text; save it as UTF-8")),
    }
}

#[cfg(test)]
mod tests {
    use super::decode;

    #[test]
    fn every_way_of_saving_gives_the_same_text() {
        let saved = "\u{feff}Grüße\r\n🍀";
        let little: Vec<u8> = saved.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big: Vec<u8> = saved.encode_utf16().flat_map(u16::to_be_bytes).collect();
        for bytes in [saved.as_bytes(), &little, &big] {
            assert_eq!(decode(bytes).unwrap(), "Grüße\n🍀");
        }
        for bytes in [&b"Gr\xfc\xdfe"[..], &little[..little.len() - 1], b"H\0i\0"] {
            assert!(decode(bytes).is_err());
        }
    }
}
