//! Small models to open.

use lodger_gguf::{GgmlType, Metadata, TensorInfo, Writer};
use tempfile::NamedTempFile;

pub fn metadata() -> Metadata {
    let mut metadata = Metadata::new();
    metadata.insert("general.name", "Sample");
    metadata.insert("sample.block_count", 2u32);
    metadata.insert("sample.heads", vec![4i32, 0]);
    metadata.insert("tokenizer.ggml.tokens", vec!["a", "bc", "é"]);
    metadata
}

/// The last tensor fills its alignment, so no byte at the end of a file is spare.
pub fn tensors() -> Vec<TensorInfo> {
    vec![
        TensorInfo::new("embedding", [32, 3], GgmlType::Q8_0),
        TensorInfo::new("experts", [256, 1, 2], GgmlType::Q6_K),
        TensorInfo::new("norm", [8], GgmlType::F32),
    ]
}

/// Bytes that tell one tensor from another.
pub fn data(tensor: &TensorInfo) -> Vec<u8> {
    tensor.name.bytes().cycle().take(tensor.bytes().0 as usize).collect()
}

pub fn encode(metadata: &Metadata, tensors: &[TensorInfo]) -> Vec<u8> {
    let mut writer = Writer::new(Vec::new(), metadata, tensors).unwrap();
    for tensor in tensors {
        writer.write(&data(tensor)).unwrap();
    }
    writer.finish().unwrap()
}

pub fn saved(bytes: &[u8]) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    file
}
