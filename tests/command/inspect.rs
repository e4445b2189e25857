//! `lodger inspect`, through the built command.

use std::fs;
use std::path::{Path, PathBuf};

use assert_cmd::assert::Assert;
use assert_cmd::cargo::cargo_bin_cmd;
use lodger_gguf::{GgmlType, Metadata, TensorInfo, Writer};
use serde_json::json;
use tempfile::TempDir;

use crate::support::fixture;

fn inspect(file: impl AsRef<Path>, options: &[&str]) -> Assert {
    cargo_bin_cmd!("lodger").arg("inspect").arg(file.as_ref()).args(options).assert()
}

fn text(file: impl AsRef<Path>, options: &[&str]) -> String {
    String::from_utf8(inspect(file, options).success().get_output().stdout.clone()).unwrap()
}

fn report(file: impl AsRef<Path>, options: &[&str]) -> serde_json::Value {
    serde_json::from_str(&text(file, &[options, &["--json"]].concat())).unwrap()
}

#[track_caller]
fn assert_has_line(text: &str, line: &str) {
    let same_words = |found: &str| found.split_whitespace().eq(line.split_whitespace());
    assert!(text.lines().any(same_words), "no line {line:?} in\n{text}");
}

#[track_caller]
fn assert_refused(file: &Path, cause: &str) {
    let result = inspect(file, &[]).code(2).stdout("");
    let message = String::from_utf8_lossy(&result.get_output().stderr);
    assert!(message.contains(cause) && message.lines().count() <= 2, "{message}");
}

fn metadata() -> Metadata {
    let mut metadata = Metadata::new();
    metadata.insert("general.architecture", "sample");
    metadata.insert("general.name", "A sample");
    metadata.insert("sample.epsilon", 1e-6f32);
    metadata.insert("sample.heads", Vec::from_iter(0..100u32));
    metadata.insert("tokenizer.chat_template", "{{ x }}\n".repeat(100));
    metadata
}

fn tensors() -> [TensorInfo; 3] {
    [
        TensorInfo::new("norm", [256], GgmlType::F32),
        TensorInfo::new("up", [256, 1024, 4], GgmlType::Q4_K),
        TensorInfo::new("down", [1024, 256, 4], GgmlType::Q4_K),
    ]
}

fn write(folder: &TempDir, name: &str, metadata: &Metadata, tensors: &[TensorInfo]) -> PathBuf {
    let path = folder.path().join(name);
    let mut writer = Writer::new(std::fs::File::create(&path).unwrap(), metadata, tensors).unwrap();
    for tensor in tensors {
        writer.write(&vec![0; tensor.bytes().0 as usize]).unwrap();
    }
    writer.finish().unwrap();
    path
}

#[test]
fn the_summary_describes_the_model() {
    let folder = TempDir::new().unwrap();
    let summary = text(write(&folder, "model.gguf", &metadata(), &tensors()), &[]);
    for line in [
        "Name A sample",
        "Architecture sample",
        "GGUF version 3",
        "Size 1.1 MiB",
        "Parameters 2.1M",
        "Chat template yes",
        "Q4_K 2 2.1M 1.1 MiB",
        "F32 1 256 1 KiB",
    ] {
        assert_has_line(&summary, line);
    }
    assert!(!summary.contains("sample.heads") && !summary.contains("norm"), "{summary}");
}

#[test]
fn metadata_and_tensors_are_listed_on_request_with_long_values_cut() {
    let folder = TempDir::new().unwrap();
    let file = write(&folder, "model.gguf", &metadata(), &tensors());
    let listing = text(file, &["--metadata", "--tensors"]);
    assert_has_line(&listing, "sample.epsilon f32 1e-6");
    assert_has_line(&listing, "sample.heads [u32; 100] [0, 1, 2, 3, 4, 5, …]");
    assert_has_line(&listing, "up Q4_K [256, 1024, 4] 576 KiB");
    assert_eq!(listing.matches("{{ x }}\\n").count(), 7, "{listing}");
}

#[test]
fn json_has_exact_sizes_and_whole_values() {
    let folder = TempDir::new().unwrap();
    let file = write(&folder, "model.gguf", &metadata(), &tensors());
    let report = report(&file, &["--metadata", "--tensors"]);
    assert_eq!(report["file_bytes"], file.metadata().unwrap().len());
    assert_eq!(report["parameters"], 2_097_408);
    assert_eq!(
        report["types"][0],
        json!({"type": "Q4_K", "tensors": 2, "parameters": 2_097_152, "bytes": 1_179_648})
    );
    assert_eq!(
        report["tensors"][0],
        json!({"name": "norm", "type": "F32", "dims": [256], "bytes": 1024})
    );
    assert_eq!(report["metadata"]["sample.heads"][99], 99);
    assert_eq!(report["metadata"]["tokenizer.chat_template"], "{{ x }}\n".repeat(100));
}

#[test]
fn the_tiny_clover_is_described() {
    let report = report(fixture("clover-tiny/model.gguf"), &[]);
    assert_eq!(report["architecture"], "clover_moe");
    assert_eq!(report["chat_template"], false);
    assert_eq!(report["dialect"], "preview");
}

#[test]
fn either_shard_describes_the_whole_model_and_a_missing_one_is_named() {
    let folder = TempDir::new().unwrap();
    let shard = |index: u16, mut keys: Metadata, tensors: &[TensorInfo]| {
        keys.insert("split.no", index);
        keys.insert("split.count", 2u16);
        write(&folder, &format!("m-0000{}-of-00002.gguf", index + 1), &keys, tensors)
    };
    let (first, second) = (shard(0, metadata(), &[]), shard(1, Metadata::new(), &tensors()));
    let whole = report(&first, &[]);
    assert_eq!((&whole["shards"], &whole["parameters"]), (&json!(2), &json!(2_097_408)));
    assert_eq!(report(&second, &[]), whole);

    fs::remove_file(second).unwrap();
    assert_refused(&first, "m-00002-of-00002.gguf is missing");
}

#[test]
fn a_file_cannot_send_control_characters_to_the_terminal() {
    let folder = TempDir::new().unwrap();
    let mut metadata = metadata();
    metadata.insert("general.name", "\x1b[2Jname");
    metadata.insert("key\x07", vec!["\u{9b}31m"]);
    let tensors = [TensorInfo::new("tensor\r", [1], GgmlType::F32)];
    let file = write(&folder, "model.gguf", &metadata, &tensors);
    let listing = text(file, &["--metadata", "--tensors"]);
    assert!(!listing.contains(|c: char| c.is_control() && c != '\n'), "{listing:?}");
}

#[test]
fn a_file_with_odd_keys_and_no_tensors_can_still_be_looked_at() {
    let folder = TempDir::new().unwrap();
    let mut metadata = Metadata::new();
    metadata.insert("general.name", 7u8);
    let listing = text(write(&folder, "odd.gguf", &metadata, &[]), &["--metadata"]);
    assert_has_line(&listing, "Name not stated");
    assert_has_line(&listing, "general.name u8 7");
}

#[test]
fn a_failed_download_is_an_error_that_says_what_the_file_is() {
    let folder = TempDir::new().unwrap();
    let file = write(&folder, "model.gguf", &metadata(), &tensors());
    let whole = fs::read(&file).unwrap();
    for (content, cause) in [
        (&whole[..whole.len() - 20_480], "with 20 KiB of 1.1 MiB missing"),
        (b"<!doctype html>", "is a web page"),
        (b"version https://git-lfs.github.com/spec/v1\n", "is a Git LFS pointer"),
    ] {
        fs::write(&file, content).unwrap();
        assert_refused(&file, cause);
    }
    assert_refused(TempDir::new().unwrap().path(), "is a folder");
}
