//! Operating systems, which differ in how much memory they keep.

use std::str::FromStr;

use serde::Deserialize;

use crate::Error;

/// An operating system.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, strum::Display)]
#[strum(serialize_all = "lowercase")]
#[serde(rename_all = "lowercase")]
pub enum Os {
    /// Linux, and anything like it.
    Linux,
    /// Windows.
    Windows,
    /// macOS.
    Macos,
}

impl Os {
    /// The one that this program was built for.
    pub fn current() -> Self {
        std::env::consts::OS.parse().unwrap_or(Self::Linux)
    }
}

impl FromStr for Os {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        match name.trim().to_lowercase().as_str() {
            "linux" => Ok(Self::Linux),
            "windows" | "win" => Ok(Self::Windows),
            "macos" | "mac" => Ok(Self::Macos),
            _ => Err(Error::UnknownOs),
        }
    }
}
