//! A full-size model with no weights: its header, and then a hole.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::process::Command;

use lodger_gguf::{Header, Metadata, Parsed, TensorInfo, Writer};
use lodger_presets::{Library, Named};

#[derive(Clone, Default)]
pub struct Hollow {
    pub metadata: Metadata,
    pub tensors: Vec<TensorInfo>,
}

impl Hollow {
    pub fn of(preset: &str) -> Self {
        let library = Library::default();
        let Ok(Some(Named::Preset(preset))) = library.find(preset) else { panic!("no {preset}") };
        Self { metadata: preset.metadata(), tensors: preset.tensors() }
    }

    /// One shard with the metadata alone, and one with every tensor.
    pub fn shards(&self) -> [Self; 2] {
        let mut shards = [
            Self { metadata: self.metadata.clone(), ..Self::default() },
            Self { tensors: self.tensors.clone(), ..Self::default() },
        ];
        for (number, shard) in (0_u16..).zip(&mut shards) {
            shard.metadata.insert("split.no", number);
            shard.metadata.insert("split.count", 2_u16);
            shard.metadata.insert("split.tensors.count", self.tensors.len() as i32);
        }
        shards
    }

    /// The file's first bytes, and its size.
    pub fn encode(&self) -> (Vec<u8>, u64) {
        let mut start = Vec::new();
        Writer::new(&mut start, &self.metadata, &self.tensors).unwrap();
        let Ok(Parsed::Complete(header)) = Header::parse(&start) else { panic!("a torn header") };
        let size = header.file_bytes.0.max(start.len() as u64);
        (start, size)
    }

    pub fn write(&self, path: impl AsRef<Path>) {
        let ((start, size), mut file) = (self.encode(), File::create(&path).unwrap());
        // NTFS leaves no hole unless it is asked to. Wine, which lacks the command, always does.
        if cfg!(windows) {
            let _ = Command::new("fsutil").args(["sparse", "setflag"]).arg(path.as_ref()).output();
        }
        file.write_all(&start).unwrap();
        file.set_len(size).unwrap();
    }
}
