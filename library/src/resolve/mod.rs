//! From a model's name to its header, and to its file on this machine.

pub mod companions;
mod folder;
mod hub;
mod identity;
mod info;
mod item;
mod local;
mod meaning;
pub mod pull;
pub mod safetensors;
mod source;
mod tensor_folder;

pub use folder::Folder;
pub use identity::Identity;
pub use info::ModelInfo;
pub(crate) use local::sampling_under;
pub use local::{MAGIC, is_model_file, projector};
pub use source::ModelSource;
pub use tensor_folder::TensorFolder;
