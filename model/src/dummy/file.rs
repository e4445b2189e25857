//! A header, and the weights that are drawn for it as it is written.

use std::io::{BufWriter, Write};

use lodger_gguf::{Bytes, Error, Gguf, Metadata, TensorInfo, Writer};

use super::weights::Draw;
use crate::Network;

/// A dummy model that is ready to be written. It costs the memory and arithmetic of a real one of its
/// sizes, and its text is noise.
#[derive(Clone, Debug)]
pub struct Dummy {
    /// Its header's keys.
    pub metadata: Metadata,
    /// Its sizes and its tensor table.
    pub network: Network,
    pub(super) draw: Draw,
}

impl Dummy {
    /// The size of its weights.
    pub fn bytes(&self) -> Bytes {
        self.network.tensors.iter().map(TensorInfo::bytes).sum()
    }

    /// Whether `file` has this model's header.
    pub fn is(&self, file: &Gguf) -> bool {
        *file.metadata() == self.metadata && file.tensors() == self.network.tensors
    }

    /// Writes the GGUF file, and tells `watcher` how many of its [`Self::bytes`] are written so far.
    pub fn write(&self, out: impl Write, mut watcher: impl FnMut(Bytes)) -> Result<(), Error> {
        let mut writer = Writer::new(BufWriter::new(out), &self.metadata, &self.network.tensors)?;
        let mut written = Bytes::ZERO;
        self.draw.generate(&self.network, &mut |piece| {
            writer.write(piece)?;
            written += Bytes(piece.len() as u64);
            watcher(written);
            Ok(())
        })?;
        writer.finish().map(drop)
    }

    /// The model as an engine takes it, in memory.
    pub fn open(&self) -> Result<Gguf, Error> {
        let mut bytes = Vec::new();
        self.write(&mut bytes, |_| {})?;
        Gguf::from_bytes("a dummy model", &bytes)
    }
}
