//! What a line of a chat asks for: an answer, or one of the commands.

use anyhow::{Result, bail};
use lodger_chat::EFFORT_LEVELS;

/// Opens and closes a text of several lines.
pub const FENCE: &str = "\"\"\"";

pub const HELP: &str = r#"  /system TEXT   Set the system prompt; alone, show it; with "", remove it
  /think         Switch reasoning on or off; or give on, off, low, high...
  /retry         Answer the last message again
  /clear         Forget the conversation, but not the system prompt
  /save NAME     Save the chat, under a name or as a file such as ./chat.json
  /load NAME     Go on with a saved chat. Alone it lists them
  /bye           Leave, as Ctrl-D does
  """            Begin and end a message of several lines
  Ctrl-C         Stop an answer
"#;

#[derive(Debug, PartialEq, Eq)]
pub enum Line<'a> {
    Blank,
    Message(&'a str),
    Help,
    Bye,
    Clear,
    Retry,
    System(Option<&'a str>),
    Think(Thinking<'a>),
    Save(Option<&'a str>),
    Load(Option<&'a str>),
}

#[derive(Debug, PartialEq, Eq)]
pub enum Thinking<'a> {
    Toggle,
    On,
    Off,
    Effort(&'a str),
}

impl<'a> Line<'a> {
    /// What starts with a slash is a command, unless it starts as a path or a comment in code does.
    pub fn parse(text: &'a str) -> Result<Self> {
        let text = trimmed(text);
        let (word, rest) = first_word(text);
        let Some(command) = word.strip_prefix('/').filter(|it| !it.contains(['/', '*'])) else {
            let message = unfenced(text);
            return Ok(if message.is_empty() { Self::Blank } else { Self::Message(message) });
        };
        // Ollama's `/set system` and `/set nothink`.
        let is_set = command.eq_ignore_ascii_case("set");
        let (name, rest) = if is_set { first_word(rest) } else { (command, rest) };
        let argument = (!rest.is_empty()).then(|| unquoted(rest));
        Ok(match (name.to_lowercase().as_str(), argument) {
            ("help" | "?", _) => Self::Help,
            ("bye" | "exit" | "quit", None) => Self::Bye,
            ("clear", None) => Self::Clear,
            ("retry", None) => Self::Retry,
            ("nothink" | "no_think", None) => Self::Think(Thinking::Off),
            ("bye" | "exit" | "quit" | "clear" | "retry" | "nothink" | "no_think", _) => {
                bail!("/{name} takes nothing after it")
            }
            ("system", text) => Self::System(text),
            ("think", None) if is_set => Self::Think(Thinking::On),
            ("think", word) => Self::Think(word.map_or(Ok(Thinking::Toggle), Thinking::parse)?),
            ("save", name) => Self::Save(name.filter(|it| !it.is_empty())),
            ("load", name) => Self::Load(name.filter(|it| !it.is_empty())),
            _ if is_set => bail!(
                "/set takes system, think or nothink; sampling and the context are options of \
                 `lodger run`, such as --temp and --ctx"
            ),
            _ => bail!(
                "{word} is no command, and was not sent to the model; /help lists the commands, \
                 and {FENCE} around a text sends it as it is"
            ),
        })
    }
}

impl Thinking<'_> {
    fn parse(word: &str) -> Result<Self> {
        let word = word.to_lowercase();
        Ok(match (word.as_str(), EFFORT_LEVELS.iter().find(|level| **level == word)) {
            ("on" | "true" | "yes", _) => Self::On,
            ("off" | "false" | "no", _) => Self::Off,
            (_, Some(level)) => Self::Effort(level),
            _ => bail!("/think takes on, off, or one of {}", EFFORT_LEVELS.join(", ")),
        })
    }
}

/// Whether `text` opens a message or a command's text with a fence, and has yet to close it.
pub fn is_unfinished(text: &str) -> bool {
    let Some((before, inner)) = trimmed(text).split_once(FENCE) else { return false };
    let closes_at_once = inner.lines().next().is_some_and(|line| line.contains(FENCE));
    let takes_text = matches!(Line::parse(before), Ok(Line::Blank | Line::System(None)));
    takes_text && !inner.ends_with(FENCE) && !closes_at_once
}

/// A piped file may start with a byte-order mark.
fn trimmed(text: &str) -> &str {
    text.trim_start_matches('\u{feff}').trim()
}

fn first_word(text: &str) -> (&str, &str) {
    text.split_once(char::is_whitespace)
        .map_or((text, ""), |(word, rest)| (word, rest.trim_start()))
}

fn within<'a>(text: &'a str, mark: &str) -> Option<&'a str> {
    text.strip_prefix(mark)?.strip_suffix(mark)
}

fn unfenced(text: &str) -> &str {
    within(text, FENCE).map_or(text, |inner| inner.trim_matches('\n'))
}

fn unquoted(text: &str) -> &str {
    let quoted = |mark| within(text, mark).filter(|inner| !inner.contains(mark));
    quoted("\"").or(quoted("'")).unwrap_or(unfenced(text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_read_as_it_is_typed_here_or_in_ollama() {
        for (text, line) in [
            (" /BYE ", Line::Bye),
            ("\u{feff}/retry", Line::Retry),
            ("/system  Be \"brief\".", Line::System(Some("Be \"brief\"."))),
            ("/set system \"\"\"One.\nTwo.\"\"\"", Line::System(Some("One.\nTwo."))),
            ("/system \"\"", Line::System(Some(""))),
            ("/set think", Line::Think(Thinking::On)),
            ("/set nothink", Line::Think(Thinking::Off)),
            ("/think High", Line::Think(Thinking::Effort("high"))),
            ("/save 'my chat'", Line::Save(Some("my chat"))),
            ("/etc/fstab is what?", Line::Message("/etc/fstab is what?")),
            ("// a comment", Line::Message("// a comment")),
            ("\"\"\"\n  /bye\n\"\"\"", Line::Message("  /bye")),
            ("\"quoted\"", Line::Message("\"quoted\"")),
        ] {
            assert_eq!(Line::parse(text).unwrap(), line);
        }
        for text in ["/", "/nonsense", "/set parameter x 1", "/clear it", "/think hard", "/é"] {
            assert!(Line::parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn only_an_opening_fence_waits_for_more() {
        for before in ["", "\u{feff}", "/system ", "/System ", "/SET  system "] {
            assert!(
                ["", "a", "a\nb"].iter().all(|it| is_unfinished(&format!("{before}{FENCE}{it}")))
            );
        }
        assert!(
            !["a \"\"\" b", "\"\"\"a\"\"\" b", "\"\"\"a\"\"\"", "\"\"\"\n\"\"\" "]
                .into_iter()
                .any(is_unfinished)
        );
    }
}
