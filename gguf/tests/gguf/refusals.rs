//! Files that are damaged, or are something else: each is refused with its cause.

use std::path::Path;

use lodger_gguf::{Array, GgmlType, Gguf, Header, Parsed, TensorInfo, Value, Writer, limits};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use tempfile::TempDir;

use crate::sample::{encode, metadata, saved, tensors};

fn sample() -> Vec<u8> {
    encode(&metadata(), &tensors())
}

/// `bytes` with `patch` laid over them, `skip` bytes after the first `landmark` starts.
fn patched(mut bytes: Vec<u8>, landmark: &str, skip: usize, patch: &[u8]) -> Vec<u8> {
    let at = bytes.windows(landmark.len()).position(|w| w == landmark.as_bytes()).unwrap() + skip;
    bytes[at..at + patch.len()].copy_from_slice(patch);
    bytes
}

/// The sample with a number changed, `skip` bytes after the end of `landmark`.
fn with_number<const N: usize>(landmark: &str, skip: usize, number: [u8; N]) -> Vec<u8> {
    patched(sample(), landmark, landmark.len() + skip, &number)
}

#[track_caller]
fn assert_path_refused(path: &Path, cause: &str) {
    let message = Gguf::open(path).unwrap_err().to_string();
    assert!(message.contains(cause), "{message}");
    assert!(message.contains(path.to_str().unwrap()) && !message.contains('\n'), "{message}");
}

#[track_caller]
fn assert_refused(bytes: &[u8], cause: &str) {
    assert_path_refused(saved(bytes).path(), cause);
}

#[test]
fn other_kinds_of_file_are_called_by_their_names() {
    assert_refused(b"", "is empty");
    assert_refused(b"\xef\xbb\xbf\r\n<!DOCTYPE html><html>", "is a web page");
    assert_refused(br#"{"error":"Repository not found"}"#, "is JSON");
    assert_refused(b"Entry not found", "is text");
    assert_refused(b"version https://git-lfs.github.com/spec/v1\noid sha256:", "git lfs pull");
    assert_refused(b"\x3c\x01\0\0\0\0\0\0{\"__metadata__\"", "is a safetensors file");
    assert_refused(b"PK\x03\x04\0\0", "is a zip archive");
    assert_refused(b"\x1f\x8b\x08\0", "is compressed");
    assert_refused(b"\x80\x02\x8a\x0a", "is a Python pickle");
    assert_refused(b"tjgg\x03\0\0\0", "old ggml format");
    assert_refused(&[0; 4096], "starts with zeros");
    assert_refused(b"\x7fELF\x02\x01", "is not a GGUF file");
}

#[test]
fn paths_that_are_not_files_are_refused() {
    let folder = TempDir::new().unwrap();
    assert_path_refused(folder.path(), "is a folder");
    assert_path_refused(&folder.path().join("absent.gguf"), "cannot open");
}

#[cfg(unix)]
#[test]
fn a_pipe_is_refused_without_waiting_for_its_writer() {
    let folder = TempDir::new().unwrap();
    let pipe = folder.path().join("pipe.gguf");
    assert!(std::process::Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    assert_path_refused(&pipe, "is a pipe");
}

#[test]
fn a_download_cut_at_any_byte_is_called_short() {
    let bytes = sample();
    for length in 1..bytes.len() {
        assert_refused(&bytes[..length], "is cut short");
    }
    assert_refused(&bytes[..bytes.len() - 100], "with 100 B of");
}

#[test]
fn other_versions_and_types_are_named() {
    assert_refused(&with_number("GGUF", 0, 1u32.to_le_bytes()), "version 1");
    assert_refused(&with_number("GGUF", 0, 4u32.to_le_bytes()), "version 4");
    assert_refused(&with_number("GGUF", 0, 3u32.to_be_bytes()), "big-endian");
    assert_refused(&with_number("general.name", 0, [13]), "unknown value type 13");
    assert_refused(&with_number("sample.heads", 4, [13]), "unknown value type 13");
    assert_refused(&with_number("norm", 12, [144]), "\"norm\" in type 144");
}

#[test]
fn absurd_counts_are_refused_before_anything_is_allocated() {
    let absurd = (u64::MAX / 3).to_le_bytes();
    assert_refused(&with_number("GGUF", 4, absurd), "tensors, where the limit is 65536");
    assert_refused(&with_number("GGUF", 12, absurd), "metadata keys");
    assert_refused(&with_number("GGUF", 20, absurd), "bytes in a name");
    assert_refused(&with_number("general.name", 4, absurd), "bytes of header");
    assert_refused(&with_number("sample.heads", 8, absurd), "bytes of header");
    assert_refused(&with_number("ggml.tokens", 8, absurd), "bytes of header");
    assert_refused(&with_number("norm", 0, [5]), "5 dimensions");
    assert_refused(&with_number("experts", 12, absurd), "absurd shape");
    assert_refused(&with_number("norm", 16, u64::MAX.to_le_bytes()), "bytes of tensor data");
}

#[test]
fn a_dimension_of_zero_does_not_excuse_the_others() {
    let zero_rows = with_number("experts", 12, [0]);
    assert_refused(&patched(zero_rows, "experts", 27, &[0xff; 8]), "absurd shape");
}

#[test]
fn arrays_within_arrays_are_limited() {
    let refusal = |array| {
        let mut metadata = metadata();
        metadata.insert("nested", Value::Array(array));
        Writer::new(Vec::new(), &metadata, &[]).unwrap_err().to_string()
    };
    let leaf = Array::U8(Vec::new());
    let deep = (0..limits::ARRAY_DEPTH).fold(leaf.clone(), |inner, _| Array::Nested(vec![inner]));
    assert!(refusal(deep).contains("5 levels of nested arrays"));
    let wide = Array::Nested(vec![leaf; limits::INNER_ARRAYS as usize + 1]);
    assert!(refusal(wide).contains("arrays within arrays"));
}

#[test]
fn a_header_that_contradicts_itself_is_damaged() {
    assert_refused(&patched(sample(), "sample.heads", 0, b"general.name"), "appears twice");
    assert_refused(&patched(sample(), "norm", 0, b"\xff"), "there should be a name at byte");
    assert_refused(&with_number("embedding", 4, [31]), "rows of 31 values");
    assert_refused(&with_number("norm", 16, [0x48]), "a multiple of 32 bytes");
    assert_refused(&with_number("norm", 16, 32u64.to_le_bytes()), "overlap");

    let table = ["up", "UP"].map(|name| TensorInfo::new(name, [1], GgmlType::F32));
    let twins = patched(encode(&metadata(), &table), "UP", 0, b"up");
    assert_refused(&twins, "the tensor \"up\" appears twice");
}

#[test]
fn an_alignment_that_would_misplace_floats_is_refused() {
    let with_alignment = |alignment: u32| {
        let mut metadata = metadata();
        metadata.insert("general.alignment", 32u32);
        patched(encode(&metadata, &tensors()), "alignment", 13, &alignment.to_le_bytes())
    };
    assert_refused(&with_alignment(0), "not a power of two");
    assert_refused(&with_alignment(48), "not a power of two");
    assert_refused(&with_alignment(1 << 31), "bytes of alignment");
    assert_refused(&with_alignment(1), "a multiple of 4 bytes");
}

#[test]
fn broken_text_is_repaired_up_to_a_limit() {
    let mut long = metadata();
    long.insert("general.name", "Sample".repeat(200_000));
    assert_refused(&patched(encode(&long, &[]), "Sample", 1, b"\xff"), "bytes of broken text");

    let saved = saved(&patched(sample(), "Sample", 1, b"\xff"));
    let file = Gguf::open(&saved).unwrap();
    assert_eq!(file.metadata().string("general.name").unwrap(), Some("S\u{fffd}mple"));
}

/// What breaks parsers: single bytes, small numbers, and numbers at the edges of their types.
fn damage() -> impl Strategy<Value = Vec<u8>> {
    prop_oneof![
        any::<u8>().prop_map(|byte| vec![byte]),
        (0..48u32).prop_map(|small| small.to_le_bytes().to_vec()),
        (0..64u32).prop_map(|bit| (1u64 << bit).to_le_bytes().to_vec()),
        (0..64u32).prop_map(|bit| (u64::MAX >> bit).to_le_bytes().to_vec()),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 4000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_mutated_file_is_refused_in_one_line_or_wholly_readable(
        edits in prop::collection::vec((any::<Index>(), damage(), 0..9usize), 1..4),
    ) {
        let mut bytes = sample();
        for (at, patch, replaced) in edits {
            // Mostly in the header, and mostly in place; sometimes what follows is shifted.
            let at = at.index(bytes.len() / 2);
            let replaced = if replaced < 7 { patch.len() } else { replaced };
            bytes.splice(at..at + replaced, patch);
        }
        let saved = saved(&bytes);
        match Gguf::open(&saved) {
            Err(error) => prop_assert!(!error.to_string().contains(char::is_control)),
            Ok(file) => {
                prop_assert!(matches!(Header::parse(&bytes), Ok(Parsed::Complete(_))));
                for tensor in file.tensors() {
                    let data = file.data(tensor);
                    prop_assert_eq!(data.len() as u64, tensor.bytes().0);
                    prop_assert_eq!(data.as_ptr().addr() % 4, 0);
                }
            }
        }
    }
}
