//! Recognises the things that people take for a GGUF file.

/// Enough of a file's start to tell what it is.
pub(crate) const TELLING_BYTES: usize = 256;

/// Something that is not a GGUF file. Each message continues a sentence that starts with its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Foreign {
    /// A file of no length.
    #[error("is empty: download it again")]
    Empty,
    /// A folder.
    #[error("is a folder with no model in it: name a .gguf file")]
    Folder,
    /// A pipe, socket or device.
    #[error("is a pipe or a device, which cannot be mapped: save the model as an ordinary file")]
    Special,
    /// HTML or XML.
    #[error(
        "is a web page (HTML or XML), not a model: download it again by its direct link, which on \
         Hugging Face has /resolve/ in place of /blob/"
    )]
    WebPage,
    /// JSON.
    #[error(
        "is JSON, not a model: if a download left it, read the server's message in it and try again"
    )]
    Json,
    /// The stand-in that Git keeps for a large file.
    #[error("is a Git LFS pointer, not the model itself: run `git lfs pull` in its repository")]
    LfsPointer,
    /// Any other text.
    #[error(
        "is text, not a model: if a download left it, read the server's message in it and try again"
    )]
    Text,
    /// Weights in Hugging Face's format.
    #[error(
        "is a safetensors file, not GGUF: download a GGUF version of the model, or make one with \
         llama.cpp's convert_hf_to_gguf.py"
    )]
    Safetensors,
    /// A zip archive, as PyTorch checkpoints are.
    #[error(
        "is a zip archive or a PyTorch checkpoint, not GGUF: unpack it, or download a GGUF version \
         of the model"
    )]
    Zip,
    /// A gzip, xz or zstd stream.
    #[error("is compressed: unpack it first")]
    Compressed,
    /// A Python pickle, as old PyTorch checkpoints are.
    #[error("is a Python pickle, not GGUF: download a GGUF version of the model")]
    Pickle,
    /// One of the formats that GGUF replaced.
    #[error("is in an old ggml format that GGUF replaced: download a GGUF version of the model")]
    OldGgml,
    /// Space that a download manager set aside and has not filled.
    #[error("starts with zeros, as an unfinished download does: let it finish, or start it again")]
    Zeros,
    /// None of the above.
    #[error("is not a GGUF file, since it does not start with \"GGUF\": check the name")]
    Unknown,
}

impl Foreign {
    /// What a file that does not start with GGUF's magic number is.
    pub(crate) fn identify(file: &[u8]) -> Self {
        let start = &file[..file.len().min(TELLING_BYTES)];
        match start {
            [] => Self::Empty,
            // A 64-bit length, and then that much JSON.
            [_, _, _, _, 0, 0, 0, 0, b'{', ..] => Self::Safetensors,
            [b'P', b'K', 3, 4, ..] => Self::Zip,
            [0x1f, 0x8b, ..] | [0xfd, b'7', b'z', ..] | [0x28, 0xb5, 0x2f, 0xfd, ..] => {
                Self::Compressed
            }
            [0x80, 2..=5, ..] => Self::Pickle,
            // Each is stored as a little-endian number.
            &[d, c, b, a, ..] if matches!(&[a, b, c, d], b"ggml" | b"ggmf" | b"ggjt" | b"ggla") => {
                Self::OldGgml
            }
            _ if start.iter().all(|&byte| byte == 0) => Self::Zeros,
            _ if start.iter().all(|b| !b.is_ascii_control() || b.is_ascii_whitespace()) => {
                Self::identify_text(start)
            }
            _ => Self::Unknown,
        }
    }

    fn identify_text(text: &[u8]) -> Self {
        let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
        match text.trim_ascii_start() {
            [b'<', ..] => Self::WebPage,
            [b'{' | b'[', ..] => Self::Json,
            text if text.starts_with(b"version https://git-lfs") => Self::LfsPointer,
            _ => Self::Text,
        }
    }
}
