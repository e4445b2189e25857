//! One model on this machine.

use std::path::PathBuf;

use lodger_gguf::{Bytes, Gguf, Role};
use lodger_hub::Downloaded;
use lodger_stores::{Modelfile, Program, Stored};

/// A model's file with its other shards, a folder of safetensors, or a part of either.
#[derive(Clone, Debug)]
pub struct DiskModel {
    /// The name that stands for it, and for nothing else, in every command.
    pub name: String,
    /// Who put it there.
    pub kind: Kind,
    /// Its file, its first shard or its folder.
    pub path: PathBuf,
    /// What it takes on the disk.
    pub bytes: Bytes,
    /// False if lodger's download or write of it broke off, or is still under way.
    pub is_whole: bool,
    /// What Ollama keeps beside the weights.
    pub modelfile: Option<Modelfile>,
    /// The other names that it answers to.
    pub(super) aliases: Vec<String>,
}

/// Who stored a model.
#[derive(Clone, Debug)]
pub enum Kind {
    /// lodger downloaded it.
    Download(Box<Downloaded>),
    /// lodger wrote it: a dummy model, a converted copy or the demo's model.
    Written,
    /// Another program did.
    Other {
        /// Which.
        program: Program,
        /// Its command to remove the model, or no words if it has none.
        removal: Vec<String>,
    },
}

impl DiskModel {
    /// The program that stored it, unless that is lodger.
    pub fn program(&self) -> Option<Program> {
        match self.kind {
            Kind::Other { program, .. } => Some(program),
            _ => None,
        }
    }

    /// That program's name in JSON, or `lodger`.
    pub fn source(&self) -> &'static str {
        self.program().map_or("lodger", Program::id)
    }

    /// Whether its header shows a projector, a draft model or the like.
    pub fn is_accessory(&self) -> bool {
        Gguf::open(&self.path).is_ok_and(|it| Role::of(it.metadata(), it.tensors()) != Role::Model)
    }
}

impl From<Stored> for DiskModel {
    fn from(Stored { program, name, path, bytes, removal, modelfile }: Stored) -> Self {
        let kind = Kind::Other { program, removal };
        Self { name, kind, path, bytes, is_whole: true, modelfile, aliases: Vec::new() }
    }
}
