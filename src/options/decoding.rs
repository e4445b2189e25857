//! The options of drafts and diffusion that cost no memory.

use anyhow::{Result, ensure};
use lodger_planner::{Decode, PlanRequest};
use lodger_runtime::{Decoding, Leniency};

use super::given::first_given;
use super::range::within;
use crate::output;

/// The way itself is `--decode`, which is planned for.
#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Decoding")]
pub struct DecodingArgs {
    /// Diffusion fills every position whose token has a greater chance than this [default: 0.95]
    #[arg(long, value_name = "P", value_parser = within(0.0..=1.0))]
    threshold: Option<f32>,

    /// Lossy: a drafted token passes at this chance, even if it would not have been sampled [with --accept-delta: 0.9]
    #[arg(long, value_name = "P", value_parser = within(0.0..=1.0))]
    accept_ratio: Option<f32>,

    /// Lossy: it also passes at this times e^-entropy [with --accept-ratio: 0.6]
    #[arg(long, value_name = "X", value_parser = within(0.0..=100.0))]
    accept_delta: Option<f32>,

    /// Decay the recurrent state in masked-block passes, as Clover's first code and most ports do
    #[arg(long)]
    history_decay: bool,
}

impl DecodingArgs {
    /// One of these that was given. llama.cpp has none of them.
    pub fn lodger_option(&self) -> Option<&'static str> {
        first_given([
            ("--threshold", self.threshold.is_some()),
            ("--accept-ratio", self.accept_ratio.is_some()),
            ("--accept-delta", self.accept_delta.is_some()),
            ("--history-decay", self.history_decay),
        ])
    }

    /// These, for the way of decoding in `request`.
    pub fn under(&self, request: &PlanRequest) -> Result<Decoding> {
        let usual = Decoding::by(request.decode.unwrap_or_default());
        let leniency = self.accept_ratio.or(self.accept_delta).map(|_| Leniency {
            ratio: self.accept_ratio.unwrap_or(Leniency::USUAL.ratio),
            delta: self.accept_delta.unwrap_or(Leniency::USUAL.delta),
        });
        ensure!(
            leniency.is_none()
                || matches!(usual.method, Decode::Draft | Decode::Lookup | Decode::Mtp),
            "--accept-ratio and --accept-delta make drafts lossy, which --decode {} never is; give --decode draft, mtp or lookup",
            usual.method
        );
        if self.threshold.is_some() && usual.method != Decode::Diffusion {
            output::warn(["--threshold does nothing without --decode diffusion"]);
        }
        let threshold = self.threshold.unwrap_or(usual.threshold);
        Ok(Decoding { threshold, leniency, history_decay: self.history_decay, ..usual })
    }
}
