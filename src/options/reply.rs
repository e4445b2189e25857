//! The options that shape a reply to a conversation.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use lodger::companions::{self, TEMPLATE_FILE};
use lodger_chat::ChatTemplate;
use lodger_files::text_file;
use lodger_gguf::Gguf;
use lodger_planner::Tokens;

use crate::output;

/// For a server, these hold where a request does not say otherwise.
#[derive(Debug, clap::Args)]
pub struct ReplyArgs {
    /// The most tokens in a reply
    #[arg(short = 'n', long, value_name = "N", default_value_t = 24_576)]
    max_tokens: u32,

    /// Have the model answer without reasoning first
    #[arg(long)]
    no_think: bool,

    /// A Jinja chat template to use in place of the file's
    #[arg(long, value_name = "FILE")]
    chat_template_file: Option<PathBuf>,
}

impl ReplyArgs {
    /// The most tokens in a reply.
    pub fn limit(&self) -> Tokens {
        Tokens(self.max_tokens)
    }

    /// Whether the model reasons before it answers.
    pub fn thinking(&self) -> bool {
        !self.no_think
    }

    /// The template that was given, or else that of `file`, or else its companion.
    pub fn template(&self, file: &Gguf) -> Result<ChatTemplate> {
        let metadata = file.metadata();
        let read = |path: &Path| {
            let source = text_file::read_template(path)?;
            ChatTemplate::for_model(metadata, Some(&source))
                .with_context(|| format!("cannot use {}", path.display()))
        };
        if let Some(path) = &self.chat_template_file {
            return read(path);
        }
        if ChatTemplate::embedded(metadata)?.is_none()
            && let Some(path) = companions::find(file, TEMPLATE_FILE)
        {
            output::note(format!("the file has no chat template; using {}", path.display()));
            return read(&path).context("correct or remove that template");
        }
        let template = ChatTemplate::for_model(metadata, None)?;
        if template.is_built_in() {
            output::note(
                "the file has no chat template; using Clover's format (--chat-template-file gives another)",
            );
        }
        Ok(template)
    }
}
