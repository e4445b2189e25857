//! The models that other programs have downloaded, wherever their settings put them. Nothing here
//! writes a file, opens a model or asks a server.

pub mod environment;
mod file_set;
mod hugging_face;
mod llama_cpp;
mod lm_studio;
mod ollama;
mod stored;
mod stores;

pub use file_set::FileSet;

pub use stored::{Modelfile, Program, Stored};
pub use stores::Stores;
