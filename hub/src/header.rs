//! Reads a model's header from the hub, and none of its weights.

use std::fs;
use std::io::Read;

use lodger_files::{sha256, whole_file};
use lodger_gguf::{Bytes, Fault, Header, Metadata, Parsed, TensorInfo, Value, Writer};

use crate::client::bad_answer;
use crate::{Entry, Error, Hub, RemoteModel, Result};

/// Enough for a shard that has no vocabulary.
const FIRST_RANGE: Bytes = Bytes(256 << 10);
/// A vocabulary takes two to four of these.
const FURTHER_RANGE: Bytes = Bytes::mib(4);
/// Longer lists are the tokenizer's, which no plan reads.
const LONGEST_LIST: usize = 4096;

/// What a model's files say about it, without the vocabulary.
#[derive(Clone, Debug)]
pub struct RemoteHeader {
    /// Its keys and values.
    pub metadata: Metadata,
    /// The tensors of all its shards.
    pub tensors: Vec<TensorInfo>,
}

impl Hub {
    /// The header of `model`. One that has been read before needs no network.
    pub fn header(&self, model: &RemoteModel) -> Result<RemoteHeader> {
        if let Some(name) = &model.missing {
            return Err(Error::MissingShard(name.clone()));
        }
        let Header { metadata, mut tensors, .. } = self.shard_header(&model.shards[0])?;
        for shard in &model.shards[1..] {
            tensors.extend(self.shard_header(shard)?.tensors);
        }
        match metadata.uint("split.tensors.count").ok().flatten() {
            Some(declared) if declared > 0 && declared != tensors.len() as u64 => {
                let found =
                    format!("it expects {declared} tensors, and they hold {}", tensors.len());
                Err(invalid(&model.shards[0], Fault::StrayShard(found)))
            }
            _ => Ok(RemoteHeader { metadata, tensors }),
        }
    }

    fn shard_header(&self, entry: &Entry) -> Result<Header> {
        // The name stands for the content, as publishers replace files.
        let key = format!("{}\n{}\n{}", entry.file, entry.bytes.0, entry.version);
        let kept = self.settings.home.join("headers").join(sha256::of([key]));
        if let Ok(Ok(Parsed::Complete(header))) = fs::read(&kept).map(|bytes| Header::parse(&bytes))
        {
            return Ok(header);
        }
        let mut header = self.fetch_header(entry)?;
        if entry.bytes < header.file_bytes {
            let (size, needed) = (entry.bytes, header.file_bytes);
            return Err(invalid(entry, Fault::TruncatedData { size, needed }));
        }
        header.metadata.retain(|it| !matches!(it, Value::Array(list) if list.len() > LONGEST_LIST));
        let mut bytes = Vec::new();
        if Writer::new(&mut bytes, &header.metadata, &header.tensors).is_ok() {
            // A cache that cannot be written only costs time.
            let _ = whole_file::store(&kept, &bytes);
        }
        Ok(header)
    }

    /// A header does not state its length, so ranges are read until it is whole.
    fn fetch_header(&self, entry: &Entry) -> Result<Header> {
        let (mut prefix, mut wanted) = (Vec::new(), FIRST_RANGE);
        while (prefix.len() as u64) < entry.bytes.0 {
            let (before, end) = (prefix.len(), wanted.min(entry.bytes).0);
            let content = self.patiently(|| self.client.fetch(&entry.file, before as u64..end))?;
            if content.size.is_some_and(|size| size != entry.bytes.0) {
                return Err(bad_answer(&entry.file, "a file of another size than is listed"));
            }
            prefix.truncate(content.start as usize);
            // What arrived before a connection broke still counts.
            let _ = content.reader.take(end - content.start).read_to_end(&mut prefix);
            if prefix.len() <= before {
                return Err(bad_answer(&entry.file, "a header that breaks off"));
            }
            wanted = match Header::parse(&prefix).map_err(|fault| invalid(entry, fault))? {
                Parsed::Complete(header) => return Ok(header),
                Parsed::NeedsMore { at_least } => {
                    at_least.max(Bytes(prefix.len() as u64) + FURTHER_RANGE)
                }
            };
        }
        Err(invalid(entry, Fault::TruncatedHeader { size: entry.bytes }))
    }
}

fn invalid(entry: &Entry, fault: Fault) -> Error {
    Error::Invalid { file: entry.file.clone(), fault }
}
