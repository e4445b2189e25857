//! Models that are split over several files.

use std::fs;
use std::path::PathBuf;

use lodger_gguf::{Bytes, Gguf, Metadata, TensorInfo};
use tempfile::TempDir;

use crate::sample::{data, encode, metadata, tensors};

fn shard(index: u16, count: u16, tensor_count: i32, table: &[TensorInfo]) -> Vec<u8> {
    let mut keys = if index == 0 { metadata() } else { Metadata::new() };
    keys.insert("split.no", index);
    keys.insert("split.count", count);
    keys.insert("split.tensors.count", tensor_count);
    encode(&keys, table)
}

/// Three shards, of which the first holds metadata alone.
fn split_model() -> (TempDir, [PathBuf; 3]) {
    let folder = TempDir::new().unwrap();
    let paths = [1, 2, 3].map(|n| folder.path().join(format!("my model-0000{n}-of-00003.gguf")));
    for (index, part) in (0..).zip([0..0, 0..2, 2..3]) {
        fs::write(&paths[usize::from(index)], shard(index, 3, 3, &tensors()[part])).unwrap();
    }
    (folder, paths)
}

#[test]
fn any_shard_opens_the_whole_model() {
    let (_folder, paths) = split_model();
    let size = paths.iter().map(|path| Bytes(path.metadata().unwrap().len())).sum();
    for path in &paths {
        let file = Gguf::open(path).unwrap();
        assert_eq!((file.metadata(), file.tensors()), (&metadata(), &tensors()[..]));
        assert_eq!((file.path(), file.shard_count(), file.file_bytes()), (&*paths[0], 3, size));
        for tensor in tensors() {
            assert_eq!(file.data(file.tensor(&tensor.name).unwrap()), data(&tensor));
        }
    }
}

#[test]
fn a_missing_shard_is_named() {
    for (missing, opened) in [(0, 1), (1, 2), (2, 0)] {
        let (_folder, paths) = split_model();
        fs::remove_file(&paths[missing]).unwrap();
        let message = Gguf::open(&paths[opened]).unwrap_err().to_string();
        assert!(message.starts_with(&format!("{} is missing", paths[missing].display())));
    }
}

#[test]
fn a_shard_that_does_not_fit_the_others_is_named() {
    let last = &tensors()[2..];
    let mut truncated = shard(2, 3, 3, last);
    truncated.pop();
    for (bytes, named, cause) in [
        (truncated, 2, "is cut short, with 1 B of"),
        (shard(1, 3, 3, last), 2, "it calls itself shard 2 of 3"),
        (shard(2, 3, 4, last), 2, "they disagree on the number of tensors"),
        (encode(&metadata(), last), 2, "it is a whole model"),
        (shard(2, 3, 3, &tensors()[..1]), 2, "it repeats the tensor \"embedding\""),
        (shard(2, 3, 3, &[]), 0, "it expects 3 tensors, and they hold 2"),
        (shard(3, 3, 3, last), 2, "split.no does not name one of its 3 shards"),
        (shard(2, u16::MAX, 3, last), 2, "claims 65535 shards"),
    ] {
        let (_folder, paths) = split_model();
        fs::write(&paths[2], bytes).unwrap();
        let message = Gguf::open(&paths[0]).unwrap_err().to_string();
        assert!(message.starts_with(paths[named].to_str().unwrap()), "{message}");
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn a_renamed_shard_is_told_its_name() {
    let (folder, paths) = split_model();
    let renamed = folder.path().join("model.gguf");
    fs::rename(&paths[1], &renamed).unwrap();
    let message = Gguf::open(renamed).unwrap_err().to_string();
    assert!(message.ends_with("end in -00002-of-00003.gguf"), "{message}");
}

#[test]
fn a_merged_file_is_whole_despite_its_split_keys() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("merged.gguf");
    fs::write(&path, shard(0, 0, 3, &tensors())).unwrap();
    let file = Gguf::open(path).unwrap();
    assert_eq!((file.metadata(), file.shard_count()), (&metadata(), 1));
}

#[cfg(unix)]
#[test]
fn shards_that_are_replaced_meanwhile_never_open_as_two_versions() {
    let (folder, paths) = split_model();
    // As a download does it: the first shard goes first, and comes back last.
    let publish = |version: u8| {
        let staged = [0..1, 1..2, 2..3].map(|part| {
            let mut bytes = shard(part.start as u16, 3, 3, &tensors()[part.clone()]);
            let content = data(&tensors()[part.start]);
            let start = bytes.windows(content.len()).position(|it| it == content).unwrap();
            bytes[start] = version;
            let path = folder.path().join(part.start.to_string());
            fs::write(&path, bytes).map(|()| path).unwrap()
        });
        fs::remove_file(&paths[0]).unwrap();
        staged.iter().zip(&paths).rev().for_each(|(new, old)| fs::rename(new, old).unwrap());
    };
    publish(0);
    std::thread::scope(|scope| {
        let publisher = scope.spawn(|| (1..=u8::MAX).cycle().take(3000).for_each(publish));
        while !publisher.is_finished() {
            if let Ok(file) = Gguf::open(&paths[0]) {
                let versions = Vec::from_iter(file.tensors().iter().map(|it| file.data(it)[0]));
                assert_eq!(versions, [versions[0]; 3]);
            }
        }
    });
    Gguf::open(&paths[0]).unwrap();
}
