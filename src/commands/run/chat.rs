//! A conversation, a line at a time.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail, ensure};
use lodger::Input;
use lodger::home::saved_chat;
use lodger_chat::{Conversation, EFFORT, Message};
use lodger_runtime::Error::ContextFull;
use lodger_runtime::Finish;

use super::generator::Generator;
use super::keyboard::Keyboard;
use super::line::{HELP, Line, Thinking};
use crate::commands::Outcome;
use crate::{failure, output};

const BROKEN_DOWN: &str =
    "The model can answer no more. /save NAME keeps the chat, and /bye leaves.";

struct Chat {
    conversation: Conversation,
    generator: Generator,
    /// Where it was last saved or loaded from.
    file: Option<PathBuf>,
    /// What that held then. Another lodger may have saved more there since.
    saved: Vec<Message>,
    /// Another chat's file, which the last /save did not replace.
    spared: Option<PathBuf>,
}

/// Answers each line of the terminal, or of whatever is piped in, until there are no more.
pub fn hold(conversation: Conversation, generator: Generator) -> Result<Outcome> {
    let (mut keyboard, as_json) = (Keyboard::new()?, generator.as_json);
    let mut chat = Chat { conversation, generator, file: None, saved: Vec::new(), spared: None };
    if keyboard.is_typed {
        output::aside("Type a message. /help lists the commands, and /bye leaves.\n");
    }
    let mut breakdown = None;
    while let Some(text) = keyboard.read().inspect_err(|it| failure::after_results(it, as_json))? {
        let line = match Line::parse(&text) {
            Ok(line) => line,
            Err(slip) => {
                failure::in_passing(&slip, as_json);
                continue;
            }
        };
        let is_about_a_file = matches!(line, Line::Save(_) | Line::Load(_));
        let error = match chat.obey(line) {
            Ok(Next::Read) => continue,
            Ok(Next::Leave) => break,
            Ok(Next::Answer(_)) if breakdown.is_some() => {
                output::note(BROKEN_DOWN);
                continue;
            }
            Ok(Next::Answer(messages)) => match chat.answer(messages) {
                Ok(()) => continue,
                Err(error) => error,
            },
            // A script's later lines count on that file.
            Err(error) if is_about_a_file && !keyboard.is_typed => error,
            Err(slip) => {
                failure::in_passing(&slip, as_json);
                continue;
            }
        };
        if !keyboard.is_typed || failure::is_closed_pipe(&error) {
            failure::after_results(&error, as_json);
            return Err(error);
        }
        // The conversation so far is worth keeping.
        match error.downcast_ref() {
            Some(lodger::Error::Runtime(ContextFull { .. })) => {
                failure::in_passing(&anyhow!("{error}; /clear starts afresh"), as_json);
            }
            Some(lodger::Error::Chat(_)) => failure::in_passing(&error, as_json),
            _ => {
                failure::in_passing(&error, as_json);
                output::note(BROKEN_DOWN);
                breakdown = Some(error);
            }
        }
    }
    breakdown.map_or(Ok(Outcome::Yes), Err)
}

enum Next {
    Read,
    /// These messages, which then replace the conversation's.
    Answer(Vec<Message>),
    Leave,
}

impl Chat {
    fn obey(&mut self, line: Line) -> Result<Next> {
        let messages = &mut self.conversation.messages;
        let said = match line {
            Line::Blank => return Ok(Next::Read),
            Line::Bye => return Ok(Next::Leave),
            Line::Message(text) => {
                return Ok(Next::Answer([messages, &[Message::user(text)][..]].concat()));
            }
            Line::Retry => {
                let last = messages.iter().rposition(|it| matches!(it, Message::User { .. }));
                let last = last.context("there is no message to answer again")?;
                return Ok(Next::Answer(messages[..=last].to_vec()));
            }
            Line::Help => HELP.trim_end().to_owned(),
            Line::Clear => {
                messages.retain(is_system);
                self.file = None;
                "The conversation is cleared.".to_owned()
            }
            Line::System(text) => self.system(text),
            Line::Think(thinking) => self.think(thinking),
            Line::Save(name) => self.save(name)?,
            Line::Load(name) => self.load(name)?,
        };
        output::aside(&format!("{said}\n"));
        Ok(Next::Read)
    }

    fn answer(&mut self, messages: Vec<Message>) -> Result<()> {
        let mut next = Conversation { messages, ..self.conversation.clone() };
        let said = self.generator.answer(Input::Conversation(&next))?;
        let is_retry = self.conversation.messages.starts_with(&next.messages);
        if is_retry && said.text.is_empty() && said.reply.finish == Finish::Interrupted {
            return Ok(());
        }
        next.messages.push(Message::assistant(said.text, said.reasoning));
        if next == self.conversation {
            output::aside(
                "That is the same answer. With --temp 0.7 and no --seed, answers vary.\n",
            );
        }
        self.conversation = next;
        Ok(())
    }

    fn system(&mut self, text: Option<&str>) -> String {
        let messages = &mut self.conversation.messages;
        if let Some(text) = text {
            messages.retain(|message| !is_system(message));
            messages.splice(..0, (!text.is_empty()).then(|| Message::system(text)));
        }
        match messages.first() {
            Some(Message::System { content, .. }) => format!("The system prompt is: {content}"),
            _ => "There is no system prompt.".to_owned(),
        }
    }

    fn think(&mut self, how: Thinking) -> String {
        let Conversation { thinking, template_options, .. } = &mut self.conversation;
        *thinking = if how == Thinking::Toggle { !*thinking } else { how != Thinking::Off };
        let Thinking::Effort(level) = how else {
            template_options.remove(EFFORT);
            return format!("Reasoning is {}.", if *thinking { "on" } else { "off" });
        };
        template_options.insert(EFFORT.into(), level.into());
        format!("Reasoning is on, with {level} effort if the model has such levels.")
    }

    fn save(&mut self, name: Option<&str>) -> Result<String> {
        let path = name.map(saved_chat::place).transpose()?.or(self.file.clone());
        let path = path.context("give the chat a name, as in /save plans")?;
        let is_repeated = self.spared.take().as_ref() == Some(&path);
        let is_another = |Conversation { messages, .. }| {
            let is_ours = self.file.as_ref() == Some(&path) && messages == self.saved;
            !is_ours && !self.conversation.messages.starts_with(&messages)
        };
        if !is_repeated && path.is_file() && saved_chat::read(&path).is_ok_and(is_another) {
            let shown = self.spared.insert(path).display();
            bail!("{shown} holds another chat; give another name, or the same again to replace it");
        }
        saved_chat::write(&self.conversation, &path)?;
        self.saved.clone_from(&self.conversation.messages);
        Ok(format!("Saved as {}.", self.file.insert(path).display()))
    }

    fn load(&mut self, name: Option<&str>) -> Result<String> {
        let known = match saved_chat::names().join(", ") {
            names if names.is_empty() => "No chat has been saved under a name.".to_owned(),
            names => format!("The saved chats are: {names}."),
        };
        let Some(name) = name else { return Ok(known) };
        let path = saved_chat::place(name)?;
        ensure!(
            path.is_file(),
            "there is no saved chat {name:?}. {known} `lodger run MODEL` changes the model"
        );
        (self.conversation, self.file) = (saved_chat::read(&path)?, Some(path));
        let messages = &self.conversation.messages;
        self.saved.clone_from(messages);
        let last = match messages.last() {
            Some(Message::Assistant { content, .. }) => format!(" The last answer was:\n{content}"),
            _ => String::new(),
        };
        Ok(format!("Loaded {} messages.{last}", messages.len()))
    }
}

fn is_system(message: &Message) -> bool {
    matches!(message, Message::System { .. })
}
