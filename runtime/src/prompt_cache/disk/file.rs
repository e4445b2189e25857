//! One file of the disk cache: its name and its format, which `docs/formats.md` describes.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::Path;

use lodger_buffers::PAGE;
use lodger_files::sha256;
use lodger_gguf::TokenId;
use lodger_model::Tokens;
use lodger_planner::StateSize;

/// It has the format's version, and is part of every key, so other versions' files are never opened.
pub(super) const MAGIC: &[u8; 12] = b"lodger kv 1\n";
const WORD: usize = size_of::<u32>();
const HEADER: usize = MAGIC.len() + 2 * WORD;
const KEY_DIGITS: usize = 32;
const WHOLE: &str = ".page";
const END: &str = ".end";

pub(super) fn key(parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> String {
    sha256::of(parts)[..KEY_DIGITS].to_owned()
}

/// The names of the files that hold `text`: one for each whole page, and then one for its end, which may
/// have no tokens. Each has the key of all the text before it, and then its own.
pub(super) fn names(root: &str, text: &[TokenId]) -> impl Iterator<Item = String> {
    let (pages, rest) = text.as_chunks::<PAGE>();
    let runs = pages.iter().map(|page| (&page[..], WHOLE)).chain([(rest, END)]);
    runs.scan(root.to_owned(), |before, (tokens, kind)| {
        let own = key([before.as_bytes(), &words(tokens)]);
        Some(format!("{}-{own}{kind}", std::mem::replace(before, own.clone())))
    })
}

/// The key of the text before it.
pub(super) fn parent(name: &str) -> &str {
    &name[..KEY_DIGITS]
}

pub(super) fn is_end(name: &str) -> bool {
    name.ends_with(END)
}

/// Whether it is the name of such a file, of any model.
pub(super) fn is_name(name: &str) -> bool {
    let keys = name.strip_suffix(WHOLE).or(name.strip_suffix(END));
    keys.is_some_and(|keys| keys.is_ascii() && keys.len() == 2 * KEY_DIGITS + 1)
}

/// The most bytes that one can have.
pub(super) fn longest(name: &str, size: StateSize) -> u64 {
    let recurrent = if is_end(name) { size.recurrent.0 } else { 0 };
    (HEADER + (PAGE + 1) * WORD) as u64 + size.kv(Tokens(PAGE as u32)).0 + recurrent
}

/// What one holds.
pub(super) struct Contents<B> {
    /// Those that the KV is of. They start with its tokens', and may go on.
    pub positions: usize,
    pub kv: B,
    pub recurrent: B,
}

pub(super) fn write(
    mut file: &File,
    name: &str,
    tokens: &[TokenId],
    contents: Contents<&[u8]>,
) -> io::Result<()> {
    let [count, positions] = [tokens.len(), contents.positions].map(|it| (it as u32).to_le_bytes());
    let parts = [MAGIC, &count[..], &positions, &words(tokens), contents.kv, contents.recurrent];
    parts.iter().try_for_each(|part| file.write_all(part))?;
    file.write_all(&checksum(name, &parts))
}

/// Only its tokens, which must be those that its name stands for.
pub(super) fn read_tokens(folder: &Path, name: &str) -> io::Result<Vec<TokenId>> {
    let mut file = File::open(folder.join(name))?;
    let mut bytes = vec![0; read_header(&mut file)?.1[0] * WORD];
    file.read_exact(&mut bytes)?;
    let tokens =
        Vec::from_iter(bytes.as_chunks().0.iter().map(|&word| TokenId(u32::from_le_bytes(word))));
    let is_sound = names(parent(name), &tokens).next().is_some_and(|own| own == name);
    is_sound.then_some(tokens).ok_or(ErrorKind::InvalidData.into())
}

pub(super) fn read(folder: &Path, name: &str, size: StateSize) -> io::Result<Contents<Vec<u8>>> {
    let mut file = File::open(folder.join(name))?;
    let (header, [count, positions]) = read_header(&mut file)?;
    let mut take = |length: u64| {
        let mut bytes = vec![0; length as usize];
        file.read_exact(&mut bytes).map(|()| bytes)
    };
    let (tokens, kv) = (take((count * WORD) as u64)?, take(size.kv(Tokens(positions as u32)).0)?);
    let recurrent = take(if is_end(name) { size.recurrent.0 } else { 0 })?;
    let is_sound = take(WORD as u64)? == checksum(name, &[&header, &tokens, &kv, &recurrent]);
    is_sound.then_some(Contents { positions, kv, recurrent }).ok_or(ErrorKind::InvalidData.into())
}

/// The names of those in `folder`.
pub(super) fn list(folder: &Path) -> impl Iterator<Item = String> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().into_string().ok()).filter(|name| is_name(name))
}

/// Its bytes, and its counts of tokens and of positions.
fn read_header(file: &mut File) -> io::Result<([u8; HEADER], [usize; 2])> {
    let mut header = [0; HEADER];
    file.read_exact(&mut header)?;
    let words = header[MAGIC.len()..].as_chunks().0;
    let [count, positions] = [0, 1].map(|index| u32::from_le_bytes(words[index]) as usize);
    let is_sound = header.starts_with(MAGIC) && count <= positions && positions <= PAGE;
    is_sound.then_some((header, [count, positions])).ok_or(ErrorKind::InvalidData.into())
}

/// It covers the name, so that a sound file in another's place is not taken for it.
fn checksum(name: &str, parts: &[&[u8]]) -> [u8; WORD] {
    let mut crc = crc32fast::Hasher::new();
    [name.as_bytes()].iter().chain(parts).for_each(|part| crc.update(part));
    crc.finalize().to_le_bytes()
}

fn words(tokens: &[TokenId]) -> Vec<u8> {
    tokens.iter().flat_map(|token| token.0.to_le_bytes()).collect()
}
