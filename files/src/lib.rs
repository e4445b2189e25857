//! The plumbing of files, each piece in one place. It knows no model.

pub mod sha256;
pub mod sysroot;
pub mod text_file;
pub mod whole_file;
pub mod windows_name;
pub mod yaml;
