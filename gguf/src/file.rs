//! A model on disk, in one file or several.

use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use crate::mapping::Mapping;
use crate::shard::Shard;
use crate::{Bytes, Error, Fault, Metadata, Revision, TensorInfo, limits};

/// A mapped model. Split or whole, it has one set of metadata and one tensor table.
#[derive(Debug)]
pub struct Gguf {
    path: PathBuf,
    version: u32,
    metadata: Metadata,
    tensors: Vec<TensorInfo>,
    by_name: HashMap<String, usize>,
    shards: Vec<Mapping>,
}

impl Gguf {
    /// Opens a model by any one of its shards.
    pub(crate) fn open_shards(path: &Path) -> Result<Self, Error> {
        let named = Shard::open(path)?;
        let Some(split) = named.split else { return Self::starting_with(named) };

        let first = if split.index == 0 { named } else { Shard::open_sibling(path, split, 0)? };
        let mut model = Self::starting_with(first)?;
        for index in 1..split.count {
            let shard = Shard::open_sibling(path, split, index)?;
            model.append(&shard.path, shard.mapping, shard.header.tensors)?;
        }
        // A download may have given its files their names between the first shard and the last.
        if let Some(path) = model.shards.iter().find_map(Mapping::replaced) {
            return Err(Error::Replaced(path.to_owned()));
        }
        let found = model.tensors.len() as u64;
        if let Some(declared) = split.tensors.filter(|&declared| declared != found) {
            let difference = format!("it expects {declared} tensors, and they hold {found}");
            return Err(Fault::StrayShard(difference).of(model.path));
        }
        Ok(model)
    }

    /// Copies a whole model that is held in memory. `name` stands for its path in messages.
    pub fn from_bytes(name: &str, bytes: &[u8]) -> Result<Self, Error> {
        let mapping =
            Mapping::copy_of(bytes).map_err(|cause| Error::Open { path: name.into(), cause })?;
        Self::starting_with(Shard::read(Path::new(name), mapping)?)
    }

    fn starting_with(first: Shard) -> Result<Self, Error> {
        let mut model = Self {
            path: first.path.clone(),
            version: first.header.version,
            metadata: first.header.metadata,
            tensors: Vec::new(),
            by_name: HashMap::new(),
            shards: Vec::new(),
        };
        model.append(&first.path, first.mapping, first.header.tensors)?;
        Ok(model)
    }

    fn append(&mut self, path: &Path, data: Mapping, table: Vec<TensorInfo>) -> Result<(), Error> {
        let total = (self.tensors.len() + table.len()) as u64;
        Fault::check_limit("tensors", total, limits::TENSORS).map_err(|fault| fault.of(path))?;
        for tensor in table {
            if self.by_name.insert(tensor.name.clone(), self.tensors.len()).is_some() {
                let difference = format!("it repeats the tensor {:?}", tensor.name);
                return Err(Fault::StrayShard(difference).of(path));
            }
            self.tensors.push(TensorInfo { shard: self.shards.len(), ..tensor });
        }
        self.shards.push(data);
        Ok(())
    }

    /// The file, or the first shard, whichever one was opened.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The version of the format.
    pub fn version(&self) -> u32 {
        self.version
    }

    /// The number of files.
    pub fn shard_count(&self) -> usize {
        self.shards.len()
    }

    /// The size of all the files together.
    pub fn file_bytes(&self) -> Bytes {
        self.shards.iter().map(|shard| Bytes(shard.bytes().len() as u64)).sum()
    }

    /// The state of each file when it was opened.
    pub fn revisions(&self) -> Vec<Revision> {
        self.shards.iter().filter_map(Mapping::revision).collect()
    }

    /// A file that has been written to or truncated since then. Its tensors must not be read any
    /// more. One that was only deleted, or replaced by a rename, keeps its contents.
    pub fn rewritten(&self) -> Option<&Path> {
        self.shards.iter().find_map(Mapping::rewritten)
    }

    /// The model's keys and values, without the `split.*` keys that describe single files.
    pub fn metadata(&self) -> &Metadata {
        &self.metadata
    }

    /// The tensors of all shards, in order.
    pub fn tensors(&self) -> &[TensorInfo] {
        &self.tensors
    }

    /// The tensor of this name.
    pub fn tensor(&self, name: &str) -> Option<&TensorInfo> {
        self.by_name.get(name).map(|&index| &self.tensors[index])
    }

    /// A tensor's bytes, aligned to at least 4. They are read from disk when first touched.
    ///
    /// # Panics
    ///
    /// It may if `tensor` is not from this model's table. No content of a file can cause that.
    pub fn data(&self, tensor: &TensorInfo) -> &[u8] {
        &self.shards[tensor.shard].bytes()[tensor.span.start as usize..tensor.span.end as usize]
    }

    /// Has the system start to read `part` of a tensor from disk, and does not wait for it.
    pub fn request(&self, tensor: &TensorInfo, part: Range<usize>) {
        self.shards[tensor.shard].request(tensor.span.start as usize + part.start, part.len());
    }

    /// Fills `out` from `offset` within a tensor. Unlike [`data`](Self::data), it adds no page to
    /// this process's resident set, which suits scattered rows of a table that is larger than RAM.
    pub fn read(&self, tensor: &TensorInfo, offset: usize, out: &mut [u8]) -> Result<(), Error> {
        self.read_shard(tensor.shard, tensor.span.start as usize + offset, out)
    }

    /// The length of each of its files.
    pub fn shard_lengths(&self) -> impl Iterator<Item = usize> {
        self.shards.iter().map(|shard| shard.bytes().len())
    }

    /// As [`read`](Self::read), from `offset` within one of those.
    pub fn read_shard(&self, shard: usize, offset: usize, out: &mut [u8]) -> Result<(), Error> {
        self.shards[shard].read(offset, out)
    }

    /// Asks for huge pages, which are quicker to map and to stream. It suits a model that stays in
    /// RAM whole: a huge page is read and [released](Self::release) all at once.
    pub fn prefer_huge_pages(&self) {
        self.shards.iter().for_each(Mapping::prefer_huge_pages);
    }

    /// Drops the pages under `part`, a piece of [`data`](Self::data), from this process's resident
    /// set: for weights that now live elsewhere. They can still be read. Any other slice is ignored.
    pub fn release(&self, part: &[u8]) {
        for shard in &self.shards {
            shard.release(part);
        }
    }
}
