//! Commands as a shell reads them.

use lodger::CommandLine;
use lodger_hardware_db::Os;

/// What PowerShell takes for a single quote.
const POWERSHELL_QUOTES: [char; 5] = ['\'', '‘', '’', '‚', '‛'];

/// A shell.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Shell {
    /// Also sh and zsh
    #[value(alias = "sh", alias = "zsh")]
    Bash,
    /// Windows's
    #[value(alias = "pwsh")]
    Powershell,
}

impl Shell {
    /// The one that `os` comes with.
    pub fn usual_on(os: Os) -> Self {
        if os == Os::Windows { Self::Powershell } else { Self::Bash }
    }

    /// `command` on one line.
    pub fn line(self, command: &CommandLine) -> String {
        self.phrases(command).join(" ")
    }

    /// `command` on lines of at most `width`, where its words allow that.
    pub fn lines(self, command: &CommandLine, width: usize) -> Vec<String> {
        let mark = if self == Self::Bash { " \\" } else { " `" };
        let mut lines: Vec<String> = Vec::new();
        for phrase in self.phrases(command) {
            match lines.last_mut() {
                Some(line) if line.len() + 1 + phrase.len() + mark.len() <= width => {
                    *line += &format!(" {phrase}");
                }
                Some(line) => {
                    *line += mark;
                    lines.push(format!("  {phrase}"));
                }
                None => lines.push(phrase),
            }
        }
        lines
    }

    /// The quoted words, each flag joined to its value.
    fn phrases(self, command: &CommandLine) -> Vec<String> {
        let setting = command.variables.iter().map(|(name, value)| match self {
            Self::Bash => format!("{name}={}", self.word(value)),
            Self::Powershell => format!("$env:{name} = {};", self.quoted(value)),
        });
        let pairs = command.words.chunk_by(|a, b| a.starts_with('-') && !b.starts_with('-'));
        let quoted =
            |words: &[String]| Vec::from_iter(words.iter().map(|it| self.word(it))).join(" ");
        setting.chain(pairs.map(quoted)).collect()
    }

    /// `text`, in quotes unless it needs none. To PowerShell, a comma makes a list.
    fn word(self, text: &str) -> String {
        let plain = if self == Self::Bash { "_-+=:./,@" } else { "_-=:./\\" };
        let is_plain = |c: char| c.is_ascii_alphanumeric() || plain.contains(c);
        if !text.is_empty() && text.chars().all(is_plain) {
            text.to_owned()
        } else {
            self.quoted(text)
        }
    }

    fn quoted(self, text: &str) -> String {
        let escape = |c: char| match self {
            Self::Bash if c == '\'' => r"'\''".to_owned(),
            Self::Powershell if POWERSHELL_QUOTES.contains(&c) => format!("{c}{c}"),
            _ => c.to_string(),
        };
        format!("'{}'", text.chars().map(escape).collect::<String>())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn powershell_gets_its_own_quotes_lists_and_variables() {
        let words = ["llama-server", "-m", r"C:\Ann’s $models\it's.gguf", "-ts", "20,21"];
        let variables = vec![("CUDA_VISIBLE_DEVICES", "GPU-1".to_owned())];
        let command = CommandLine { variables, words: words.map(String::from).into() };
        assert_eq!(
            Shell::Powershell.lines(&command, 50),
            [
                "$env:CUDA_VISIBLE_DEVICES = 'GPU-1'; `",
                "  llama-server `",
                r"  -m 'C:\Ann’’s $models\it''s.gguf' `",
                "  -ts '20,21'"
            ]
        );
    }
}
