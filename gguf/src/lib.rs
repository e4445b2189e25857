//! The GGUF file format: its header, shards and block layouts, and a writer. It knows no model.
//!
//! [`Gguf::open`] maps a model from disk. [`Header::parse`] reads a header from bytes of any
//! origin. Either one checks all that it is given against [`limits`] before it allocates.
//!
//! ```
//! use lodger_gguf::{GgmlType, Gguf, Metadata, TensorInfo, Writer};
//!
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("model.gguf");
//! let mut metadata = Metadata::new();
//! metadata.insert("general.name", "Example");
//! let table = [TensorInfo::new("scale", [1], GgmlType::F32)];
//! let mut writer = Writer::new(std::fs::File::create(&path)?, &metadata, &table)?;
//! writer.write(&0.5f32.to_le_bytes())?;
//! writer.finish()?;
//!
//! let file = Gguf::open(&path)?;
//! assert_eq!(file.metadata().string("general.name")?, Some("Example"));
//! assert_eq!(file.data(&file.tensors()[0]), 0.5f32.to_le_bytes());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub mod blocks;
mod bus_error;
mod bytes;
pub mod codebooks;
mod cursor;
mod encoding;
mod error;
mod file;
mod foreign;
mod ggml_type;
mod header;
pub mod limits;
mod mapping;
mod metadata;
mod naming;
mod opening;
mod revision;
mod role;
mod shard;
mod strings;
mod tensor;
mod token;
mod value;
mod writer;

pub use bus_error::explain_bus_errors;
pub use bytes::Bytes;
pub use error::{Error, Fault};
pub use file::Gguf;
pub use foreign::Foreign;
pub use ggml_type::GgmlType;
pub use header::{Header, Parsed};
pub use metadata::Metadata;
pub use naming::{QuantName, ShardName};
pub use revision::Revision;
pub use role::{Role, median_bits};
pub use strings::Strings;
pub use tensor::TensorInfo;
pub use token::TokenId;
pub use value::{Array, Value};
pub use writer::Writer;
