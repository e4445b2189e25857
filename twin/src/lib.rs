//! A twin has a preset's tensors, types and sizes, and random weights. It costs the same memory and
//! arithmetic as the real file, and its text is noise.
//!
//! ```
//! use lodger_presets::{Library, Named};
//! use lodger_twin::{Options, Twin};
//!
//! let library = Library::default();
//! let Some(Named::Preset(preset)) = library.find("clover:q4_0")? else { unreachable!() };
//! let small = Options { layers: Some(4), experts: Some(8), vocabulary: Some(512), ..Options::default() };
//! let twin = Twin::of(preset, small)?;
//! twin.write(std::io::sink(), |_written| {})?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod header;
mod label;
mod skew;
mod vocabulary;
mod weights;

use std::io::{BufWriter, Write};
use std::ops::RangeInclusive;

use lodger_gguf::{Bytes, Gguf, Metadata, TensorInfo, Writer};
use lodger_model::{Network, SpecError};
use lodger_presets::Preset;

pub use label::Label;
pub use skew::Skew;

use crate::skew::Routers;

/// How a twin differs from its preset. Widths and head sizes never do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Options {
    /// Keeps only this many of the first layers.
    pub layers: Option<usize>,
    /// Keeps only this many routed experts in each layer.
    pub experts: Option<usize>,
    /// Keeps only this many tokens.
    pub vocabulary: Option<usize>,
    /// How unevenly to route. A layer of few experts may not reach it: see [`Label::skew`].
    pub skew: Skew,
    /// The same seed gives the same weights.
    pub seed: u32,
}

/// A twin that is ready to be written.
#[derive(Clone, Debug)]
pub struct Twin {
    /// What its header says of it.
    pub label: Label,
    /// All of its header's keys.
    pub metadata: Metadata,
    /// Its sizes and its tensor table.
    pub blueprint: Network,
    routers: Routers,
}

/// Why a preset has no such twin.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// lodger cannot run the preset.
    #[error(transparent)]
    Unrunnable(#[from] SpecError),
    /// A size is more than the preset has, or too little to run.
    #[error("a twin of it has from {} to {} {what}, and not {asked}", possible.start(), possible.end())]
    Size {
        /// What was counted.
        what: &'static str,
        /// How many were asked for.
        asked: usize,
        /// How many there can be.
        possible: RangeInclusive<usize>,
    },
}

impl Twin {
    /// Works out the header. Nothing is written yet.
    pub fn of(preset: Preset, options: Options) -> Result<Self, Error> {
        let (mut metadata, blueprint) = header::cut_down(preset, options)?;
        let routers = Routers::fit(blueprint.geometry.experts, options.skew);
        let label = Label { preset: preset.name(), skew: routers.skew, seed: options.seed };
        label.write(&mut metadata);
        vocabulary::write(blueprint.geometry.vocabulary, &mut metadata);
        Ok(Self { label, metadata, blueprint, routers })
    }

    /// The size of its weights. The header adds a few megabytes.
    pub fn bytes(&self) -> Bytes {
        self.blueprint.tensors.iter().map(TensorInfo::bytes).sum()
    }

    /// Whether `file` is this twin, written by this version of the generator.
    pub fn is(&self, file: &Gguf) -> bool {
        *file.metadata() == self.metadata && file.tensors() == self.blueprint.tensors
    }

    /// Writes the GGUF file, and tells `watcher` how many of its [`Self::bytes`] are written so far.
    pub fn write(
        &self,
        out: impl Write,
        mut watcher: impl FnMut(Bytes),
    ) -> Result<(), lodger_gguf::Error> {
        let mut writer = Writer::new(BufWriter::new(out), &self.metadata, &self.blueprint.tensors)?;
        let mut written = Bytes::ZERO;
        weights::generate(&self.blueprint, &self.routers, self.label.seed, |piece| {
            writer.write(piece)?;
            written += Bytes(piece.len() as u64);
            watcher(written);
            Ok(())
        })?;
        writer.finish().map(drop)
    }
}
