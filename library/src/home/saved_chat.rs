//! Chats as JSON files.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use lodger_chat::{Conversation, Message};
use lodger_files::{text_file, whole_file, windows_name};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{Error, Result};

const VERSION: u32 = 1;
const EXTENSION: &str = "json";

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct SavedChat {
    version: u32,
    #[serde(default = "thinks")]
    thinking: bool,
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    template_options: Map<String, Value>,
    messages: Vec<Turn>,
}

fn thinks() -> bool {
    Conversation::default().thinking
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "role", rename_all = "lowercase", deny_unknown_fields)]
enum Turn {
    System {
        content: String,
    },
    User {
        content: String,
    },
    Assistant {
        content: String,
        #[serde(default, skip_serializing_if = "String::is_empty")]
        reasoning_content: String,
    },
}

/// The file that `name` stands for: itself if it has a folder or ends in `.json`, and else one in
/// `LODGER_HOME`.
pub fn place(name: &str) -> Result<PathBuf> {
    let path = lodger_hub::expand_home(name.into());
    let is_json = path.extension().is_some_and(|it| it.eq_ignore_ascii_case(EXTENSION));
    if is_json || name.contains(std::path::is_separator) {
        return Ok(path);
    }
    let name = format!("{name}.{EXTENSION}");
    Ok(folder()?.join(if cfg!(windows) { windows_name::escaped(&name) } else { name }))
}

/// The names of the chats in `LODGER_HOME`.
pub fn names() -> Vec<String> {
    let paths = folder().into_iter().flat_map(fs::read_dir).flatten().flatten().map(|it| it.path());
    let chats = paths.filter(|path| path.extension().is_some_and(|it| it == EXTENSION));
    let mut names =
        Vec::from_iter(chats.filter_map(|it| Some(it.file_stem()?.to_str()?.to_owned())));
    names.sort();
    names
}

/// Reads the chat at `path`.
pub fn read(path: &Path) -> Result<Conversation> {
    let text = text_file::read(path).map_err(|why| Error::file(why.into()))?;
    parse(&text).with_context(|| format!("cannot load {}", path.display())).map_err(Error::file)
}

/// Writes `conversation`, all of it or nothing, for its user alone to read. The only file that
/// it replaces is a saved chat.
pub fn write(conversation: &Conversation, path: &Path) -> Result<()> {
    let write = || {
        ensure!(
            !path.exists() || path.is_file() && read(path).is_ok(),
            "that would replace something else than a saved chat; give another name"
        );
        let Conversation { messages, thinking, template_options, .. } = conversation.clone();
        let messages = messages.into_iter().map(Turn::of).collect::<anyhow::Result<_>>()?;
        let saved = SavedChat { version: VERSION, thinking, template_options, messages };
        let text = serde_json::to_string_pretty(&saved)?;
        if let Some(folder) = folder().ok().filter(|folder| path.starts_with(folder)) {
            fs::create_dir_all(folder)?;
        }
        Ok(whole_file::write(&fs::canonicalize(path).unwrap_or(path.to_owned()), |mut file| {
            whole_file::keep_private(file)?;
            writeln!(file, "{text}")
        })?)
    };
    write()
        .with_context(|| format!("cannot save the chat as {}", path.display()))
        .map_err(Error::file)
}

fn folder() -> Result<PathBuf> {
    Ok(lodger_hub::home()?.join("chats"))
}

fn parse(text: &str) -> anyhow::Result<Conversation> {
    /// Read apart, because another version's keys are not mistakes.
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }
    const UNLIKE: &str = "it is not a chat as /save writes one";
    let Versioned { version } = serde_json::from_str(text).context(UNLIKE)?;
    ensure!(
        version == VERSION,
        "it has version {version} of the format, and this lodger reads version {VERSION}; upgrade lodger"
    );
    let SavedChat { thinking, template_options, messages, .. } =
        serde_json::from_str(text).context(UNLIKE)?;
    let messages = messages.into_iter().map(Turn::into_message).collect();
    Ok(Conversation { messages, thinking, template_options, ..Conversation::default() })
}

impl Turn {
    fn of(message: Message) -> anyhow::Result<Self> {
        Ok(match message {
            Message::System { content, .. } => Self::System { content },
            Message::User { content, .. } => Self::User { content },
            Message::Assistant { content, reasoning, tool_calls, .. } if tool_calls.is_empty() => {
                Self::Assistant { content, reasoning_content: reasoning }
            }
            _ => bail!("a saved chat cannot hold tool calls"),
        })
    }

    fn into_message(self) -> Message {
        match self {
            Self::System { content } => Message::system(content),
            Self::User { content } => Message::user(content),
            Self::Assistant { content, reasoning_content } => {
                Message::assistant(content, reasoning_content)
            }
        }
    }
}
