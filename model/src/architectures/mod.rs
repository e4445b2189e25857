//! The architectures that lodger knows: a file for each that it runs, and a line for each other.

pub mod clover_moe;
mod granitemoe;
mod qwen35moe;
mod qwen3moe;

use lodger_gguf::Metadata;

use crate::Architecture;

static ALL: &[&Architecture] = &[
    &clover_moe::ARCHITECTURE,
    &qwen35moe::ARCHITECTURE,
    &granitemoe::ARCHITECTURE,
    &qwen3moe::ARCHITECTURE,
    &checked("deepseek2", None),
    &checked("gemma3", Some(6)),
    &checked("gpt-oss", Some(2)),
    &checked("lfm2", Some(usize::MAX)),
    &checked("lfm2moe", None),
    &checked("llama", None),
    &checked("qwen3", None),
    &windowed("afmoe", 4),
    &windowed("cohere2", 4),
    &windowed("exaone4", 4),
    &windowed("gemma2", 2),
    &windowed("gemma3n", 5),
    &windowed("olmo2", 4),
];

const fn checked(name: &'static str, window_period: Option<usize>) -> Architecture {
    Architecture { name, window_period, is_checked: true, ..Architecture::UNKNOWN }
}

const fn windowed(name: &'static str, period: usize) -> Architecture {
    Architecture { name, window_period: Some(period), ..Architecture::UNKNOWN }
}

/// The architecture of this `name`, or else [`Architecture::UNKNOWN`].
pub fn named(name: &str) -> &'static Architecture {
    ALL.iter().find(|known| known.name == name).unwrap_or(&&Architecture::UNKNOWN)
}

/// The one that a header names.
pub fn of(metadata: &Metadata) -> &'static Architecture {
    named(metadata.string("general.architecture").ok().flatten().unwrap_or_default())
}

/// The names of those that lodger's engine runs.
pub fn runnable() -> impl Iterator<Item = &'static str> {
    ALL.iter().filter(|known| known.runs).map(|known| known.name)
}
