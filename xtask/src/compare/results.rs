//! What a comparison asks of the programs, and all that it has found.

use std::collections::BTreeMap;
use std::num::{NonZeroU32, NonZeroUsize};
use std::time::Duration;

use lodger_planner::{Bytes, Tokens};

use crate::sample::Sample;

/// Both sides keep their keys and values in this type.
pub const KV: &str = "f16";
/// The long prompt of [`Measure::Scaling`] is so many times the usual one.
pub const SCALE: u32 = 10;

/// In the order of the tables.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub enum Measure {
    /// Tokens decoded a second
    Decode,
    /// Tokens prefilled a second
    Prefill,
    /// Decode, after --depth tokens
    DeepDecode,
    /// Prefill, after --depth tokens
    DeepPrefill,
    /// Seconds from the start of the process to the first token
    Start,
    /// The peak resident set
    Memory,
    /// What ten times the prompt costs lodger, in attention and outside it
    Scaling,
}

/// What one process is asked to time, in llama-bench's terms. A test of no tokens is left out.
#[derive(Clone, Copy)]
pub struct Work {
    pub prompt: Tokens,
    pub answer: Tokens,
    pub depth: Tokens,
    pub repetitions: NonZeroU32,
}

impl Work {
    pub fn is_empty(self) -> bool {
        self.prompt.max(self.answer) == Tokens(0)
    }
}

pub struct Results {
    pub processor: String,
    pub threads: NonZeroUsize,
    /// The deep tests. The others have the same lengths.
    pub work: Work,
    pub peers: Vec<Entrant>,
    pub files: Vec<FileResults>,
}

/// What is known of a peer.
#[derive(Default)]
pub struct Entrant {
    pub name: String,
    pub arguments: String,
    pub build: Option<String>,
}

/// Whose figure it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Side {
    Lodger,
    /// By its place in [`Results::peers`].
    Peer(usize),
}

#[derive(Default)]
pub struct FileResults {
    pub name: String,
    /// In tokens a second, seconds or bytes.
    pub samples: BTreeMap<(Measure, Side), Sample>,
    /// What a token of each kind of decoding reads.
    pub token_bytes: BTreeMap<Measure, Bytes>,
    /// The GB/s that the threads could read, as each of lodger's runs measured it.
    pub bandwidth: Sample,
    /// The total of the plan whose peak was measured.
    pub planned: Option<Bytes>,
    /// The usual prompt, and the long one.
    pub scaling: Option<[PrefillTime; 2]>,
}

/// Tokens a second, in each repetition.
pub struct Speeds {
    pub prefill: Sample,
    pub decode: Sample,
}

/// The time of one prompt.
#[derive(Clone, Copy)]
pub struct PrefillTime {
    pub attention: Duration,
    pub rest: Duration,
}

impl Measure {
    /// What it is, with its unit.
    pub fn title(self, Work { prompt, answer, depth, .. }: Work) -> String {
        let (prompt, answer, depth) = (prompt.0, answer.0, depth.0);
        match self {
            Self::Decode => format!("Decode {answer}, tokens/s"),
            Self::Prefill => format!("Prefill {prompt}, tokens/s"),
            Self::DeepDecode => format!("Decode {answer} at depth {depth}, tokens/s"),
            Self::DeepPrefill => format!("Prefill {prompt} at depth {depth}, tokens/s"),
            Self::Start => "Start to first token, s".to_owned(),
            Self::Memory => "Peak memory, MiB".to_owned(),
            Self::Scaling => "Ten times the prompt, s".to_owned(),
        }
    }

    /// A value in the unit of the title.
    pub fn figure(self, value: f64) -> String {
        match self {
            Self::Memory => format!("{:.0}", value / Bytes::mib(1).0 as f64),
            Self::Start | Self::Scaling => format!("{value:.2}"),
            _ if value < 99.95 => format!("{value:.1}"),
            _ => format!("{value:.0}"),
        }
    }

    /// Above 1 where lodger does better.
    pub fn ratio(self, ours: f64, theirs: f64) -> f64 {
        if matches!(self, Self::Start | Self::Memory) { theirs / ours } else { ours / theirs }
    }
}

impl PrefillTime {
    pub fn total(self) -> Duration {
        self.attention + self.rest
    }
}
