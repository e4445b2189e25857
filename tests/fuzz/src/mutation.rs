//! Small damage to a sound input.

use fastrand::Rng;

/// What breaks text: numbers at the edges of their types, and the marks that give it structure.
const WORDS: [&str; 16] = [
    "0",
    "-1",
    "65535",
    "4294967296",
    "1e308",
    ".nan",
    "null",
    "\n",
    "[",
    "{",
    "\"",
    "*a",
    ": ",
    "<",
    "é",
    "\u{1b}[2J",
];

/// `sample` with one to three changes.
pub fn mutated(sample: &[u8], rng: &mut Rng) -> Vec<u8> {
    let (mut bytes, is_text) = (sample.to_vec(), str::from_utf8(sample).is_ok());
    for _ in 0..rng.u8(1..4) {
        let at = rng.usize(..=bytes.len());
        let digit = bytes[at..].iter().position(u8::is_ascii_digit).map_or(at, |ahead| at + ahead);
        let (at, replaced, patch) = match (rng.u8(..8), is_text) {
            (0, _) => (at, rng.usize(..40), Vec::new()),
            (1, _) => {
                (at, 0, sample.iter().skip(rng.usize(..sample.len())).take(30).copied().collect())
            }
            (2..5, true) => (digit, 1, WORDS[rng.usize(..7)].into()),
            (_, true) => (at, rng.usize(..3), WORDS[rng.usize(..WORDS.len())].into()),
            (2..5, false) => (at, 4, (u32::MAX >> rng.u32(..32)).to_le_bytes().into()),
            (_, false) => (at, 1, vec![rng.u8(..)]),
        };
        bytes.splice(at..bytes.len().min(at + replaced), patch);
    }
    bytes
}
