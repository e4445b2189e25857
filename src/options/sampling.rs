//! The options that say how tokens are sampled.

use lodger_planner::Tokens;
use lodger_runtime::{Defaults, Sampling};

use super::given::first_given;
use super::range::within;

/// What is not given is what the model's authors recommend.
#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Sampling (with Clover's defaults shown)")]
pub struct SamplingArgs {
    /// The temperature; 0 always takes the best token [default: 0]
    #[arg(long, visible_alias = "temperature", value_name = "T", value_parser = within(0.0..=100.0))]
    temp: Option<f32>,

    /// Draw from only the K best tokens; 0 for all [default: 0]
    #[arg(long, value_name = "K")]
    top_k: Option<usize>,

    /// Draw from the fewest best tokens whose probabilities reach P [default: 1]
    #[arg(long, value_name = "P", value_parser = within(0.0..=1.0))]
    top_p: Option<f32>,

    /// Drop tokens less likely than this share of the best one [default: 0]
    #[arg(long, value_name = "P", value_parser = within(0.0..=1.0))]
    min_p: Option<f32>,

    /// Subtract this from the logit of a token that the reply has used [default: 0.9]
    #[arg(long, value_name = "X", value_parser = within(-100.0..=100.0))]
    presence_penalty: Option<f32>,

    /// Subtract this again for each use [default: 0]
    #[arg(long, value_name = "X", value_parser = within(-100.0..=100.0))]
    frequency_penalty: Option<f32>,

    /// Then divide that logit by this; 1 for no penalty [default: 1.05]
    #[arg(long, value_name = "X", value_parser = within(0.01..=100.0))]
    repeat_penalty: Option<f32>,

    /// Raise the stop tokens' logits by up to this in a long reply; 0 for no ramp [default: 10]
    #[arg(long, value_name = "X", value_parser = within(-100.0..=100.0))]
    length_bias: Option<f32>,

    /// The length of reply at which that begins [default: 8k]
    #[arg(long, value_name = "TOKENS")]
    length_start: Option<Tokens>,

    /// The tokens over which it grows [default: 8k]
    #[arg(long, value_name = "TOKENS")]
    length_window: Option<Tokens>,

    /// Raise the logit of `</think>` by up to this in long reasoning; 0 for no ramp [default: 10]
    #[arg(long, value_name = "X", value_parser = within(-100.0..=100.0))]
    think_bias: Option<f32>,

    /// The length of reasoning at which that begins [default: 4k]
    #[arg(long, value_name = "TOKENS")]
    think_start: Option<Tokens>,

    /// The tokens over which it grows [default: 4k]
    #[arg(long, value_name = "TOKENS")]
    think_window: Option<Tokens>,

    /// Make the draws repeatable
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
}

impl SamplingArgs {
    /// One that asks for a ramp, which llama.cpp lacks.
    pub fn lodger_option(&self) -> Option<&'static str> {
        first_given([
            ("--length-bias", self.length_bias.is_some_and(|bias| bias != 0.0)),
            ("--length-start", self.length_start.is_some()),
            ("--length-window", self.length_window.is_some()),
            ("--think-bias", self.think_bias.is_some_and(|bias| bias != 0.0)),
            ("--think-start", self.think_start.is_some()),
            ("--think-window", self.think_window.is_some()),
        ])
    }

    /// `defaults`, with whatever was given in their place.
    pub fn over(&self, defaults: Sampling) -> Sampling {
        let (length, think) = (defaults.length_ramp, defaults.think_ramp);
        Sampling {
            length_ramp: length.with(self.length_bias, self.length_start, self.length_window),
            think_ramp: think.with(self.think_bias, self.think_start, self.think_window),
            temperature: self.temp.unwrap_or(defaults.temperature),
            top_k: self.top_k.unwrap_or(defaults.top_k),
            top_p: self.top_p.unwrap_or(defaults.top_p),
            min_p: self.min_p.unwrap_or(defaults.min_p),
            frequency_penalty: self.frequency_penalty.unwrap_or(defaults.frequency_penalty),
            presence_penalty: self.presence_penalty.unwrap_or(defaults.presence_penalty),
            repeat_penalty: self.repeat_penalty.unwrap_or(defaults.repeat_penalty),
            seed: self.seed,
            defaults: Defaults {
                presence: defaults.defaults.presence && self.presence_penalty.is_none(),
                repeat: defaults.defaults.repeat && self.repeat_penalty.is_none(),
                length_ramp: defaults.defaults.length_ramp && self.length_bias.is_none(),
                think_ramp: defaults.defaults.think_ramp && self.think_bias.is_none(),
            },
        }
    }
}
