//! The keys by which a twin is known, wherever its file has been moved.

use lodger_gguf::Metadata;
use serde::Serialize;

use super::Skew;

/// Raised whenever the same options would give other weights, so that kept twins are written anew.
const VERSION: u32 = 1;
const VERSION_KEY: &str = "lodger.twin.version";
const PRESET_KEY: &str = "lodger.twin.preset";
const SKEW_KEY: &str = "lodger.twin.skew_percent";
const SEED_KEY: &str = "lodger.twin.seed";

/// What a twin's header says of it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Label {
    /// The preset that it stands in for.
    pub preset: String,
    /// The skew that its routers have: the one that was asked for, or the most that they can.
    pub skew: Skew,
    /// The seed of its weights.
    pub seed: u32,
}

impl Label {
    /// The label in a file's `metadata`, if the file is a twin.
    pub fn read(metadata: &Metadata) -> Option<Self> {
        let number = |key| u32::try_from(metadata.uint(key).ok()??).ok();
        Some(Self {
            preset: metadata.string(PRESET_KEY).ok()??.to_owned(),
            skew: Skew::from_percent(number(SKEW_KEY)?)?,
            seed: number(SEED_KEY)?,
        })
    }

    pub(crate) fn write(&self, metadata: &mut Metadata) {
        metadata.insert("general.name", format!("Twin of {} (random weights)", self.preset));
        metadata.insert(VERSION_KEY, VERSION);
        metadata.insert(PRESET_KEY, self.preset.as_str());
        metadata.insert(SKEW_KEY, self.skew.percent());
        metadata.insert(SEED_KEY, self.seed);
    }
}
