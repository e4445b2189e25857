//! SHA-256, in hexadecimal.

use std::io::{self, Write};

use ring::digest::{Context, SHA256};

/// The digest of `parts`, one after another.
pub fn of(parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> String {
    let mut hash = Sha256::default();
    parts.into_iter().for_each(|part| hash.0.update(part.as_ref()));
    hash.hex()
}

/// Its first 16 digits, as a name for a long text.
pub fn short(parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> String {
    of(parts)[..16].to_owned()
}

/// A digest of all that has been written to it.
#[derive(Clone)]
pub struct Sha256(Context);

impl Sha256 {
    /// The digest so far.
    pub fn hex(&self) -> String {
        self.0.clone().finish().as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
    }
}

impl Default for Sha256 {
    fn default() -> Self {
        Self(Context::new(&SHA256))
    }
}

impl Write for Sha256 {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
