//! Tells whether a file is the one that a plan was made for.

use lodger_files::sha256;
use lodger_gguf::{Bytes, TensorInfo};

/// What is known of the file behind a shape. Saved plans store it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identity {
    /// The [`digest`](Self::digest) of its tensor table, unless the table is only an estimate.
    pub tensors: Option<String>,
    /// Its size, unless any file with that table will do.
    pub bytes: Option<Bytes>,
}

impl Identity {
    /// SHA-256 in hex over the names, types and shapes, whatever their order.
    ///
    /// Saved plans hold this value, so the text that is hashed must never change.
    pub fn digest(tensors: &[TensorInfo]) -> String {
        let mut lines: Vec<_> = tensors.iter().map(line).collect();
        lines.sort_unstable();
        sha256::of(lines)
    }

    /// How `file` differs in something that `self` knows, if it does.
    pub fn difference(&self, file: &Self) -> Option<String> {
        if self.tensors.is_some() && self.tensors != file.tensors {
            return Some("its tensors differ".to_owned());
        }
        let (expected, found) = self.bytes.zip(file.bytes)?;
        (expected != found).then(|| format!("it has {} bytes in place of {}", found.0, expected.0))
    }
}

/// Axes of length 1 are left out, as writers differ on them.
fn line(tensor: &TensorInfo) -> String {
    let axes: String = tensor.dims.iter().filter(|&&n| n != 1).map(|n| format!(" {n}")).collect();
    format!("{} {}{axes}\n", tensor.name, tensor.ty.id())
}
