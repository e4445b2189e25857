//! The options that shape a reply to a conversation.

use std::path::PathBuf;

use anyhow::Result;
use lodger::llama_cpp::{PlannedServer, ReplyDefaults};
use lodger::{PlannedModel, Prompter};
use lodger_chat::{ChatTemplate, EFFORT_LEVELS};
use lodger_planner::Tokens;

use super::{DecodingArgs, SamplingArgs};

/// For a server, these hold where a request does not say otherwise.
#[derive(Debug, clap::Args)]
pub struct ReplyArgs {
    /// The most tokens in a reply
    #[arg(short = 'n', long, value_name = "N", default_value_t = 24_576)]
    max_tokens: u32,

    /// Have the model answer without reasoning first
    #[arg(long)]
    pub no_think: bool,

    /// How hard the model is to reason, if its template has such levels
    #[arg(long, value_name = "LEVEL", value_parser = EFFORT_LEVELS, conflicts_with = "no_think")]
    reasoning_effort: Option<String>,

    /// A Jinja chat template to use in place of the file's
    #[arg(long, value_name = "FILE")]
    chat_template_file: Option<PathBuf>,
}

impl ReplyArgs {
    /// One that llama.cpp cannot honour: it always generates a token.
    pub fn lodger_option(&self) -> Option<&'static str> {
        (self.max_tokens == 0).then_some("-n 0")
    }

    /// What llama-server does with the `planned` model, under these options.
    pub fn defaults(
        &self,
        planned: &PlannedServer,
        sampling: &SamplingArgs,
        is_raw: bool,
    ) -> ReplyDefaults {
        ReplyDefaults {
            sampling: sampling.over(planned.sampling),
            limit: Tokens(self.max_tokens),
            thinking: !self.no_think,
            effort: self.reasoning_effort.clone(),
            template: self.chat_template_file.clone(),
            is_raw,
        }
    }

    /// The text side of the `planned` model, under these options. A `raw` prompt needs no template.
    pub fn prompter(
        &self,
        planned: &PlannedModel,
        sampling: &SamplingArgs,
        decoding: &DecodingArgs,
        is_raw: bool,
    ) -> Result<Prompter> {
        let metadata = planned.file.metadata();
        let template = match is_raw {
            true => ChatTemplate::for_model(metadata, Some(ChatTemplate::BUILT_IN))?,
            false => planned.template(self.chat_template_file.as_deref())?,
        };
        let usual = Prompter::new(metadata, template.with_effort(self.reasoning_effort.clone()))?;
        Ok(Prompter {
            sampling: sampling.over(planned.sampling()?),
            decoding: decoding.under(&planned.request)?,
            limit: Tokens(self.max_tokens),
            thinking: !self.no_think,
            ..usual
        })
    }
}
