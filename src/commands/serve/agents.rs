//! The commands that point coding agents at the server.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};

use lodger::{CommandLine, printable};
use lodger_hardware_db::Os;
use lodger_planner::{EngineKind, Plan, Tokens};
use serde_json::{Map, Value, json};

use crate::output;
use crate::report::screen;
use crate::shell::Shell;

/// The real key is never printed, as this output may go to a log.
const YOUR_KEY: &str = "YOUR_KEY";
/// A CPU can take this long over a full context.
const PATIENCE_MS: u32 = 3_600_000;

/// What clients need to know.
pub struct Directions {
    pub address: SocketAddr,
    pub model: String,
    pub needs_key: bool,
    pub as_json: bool,
}

impl Directions {
    pub fn print(&self, plan: &Plan) -> io::Result<()> {
        let (url, context, shell) =
            (self.url(), plan.workload.context, Shell::usual_on(Os::current()));
        let agents = [
            ("Claude Code", vec![self.claude_code(context)]),
            ("Codex", vec![self.codex(context)]),
            ("Hermes Agent", self.hermes()),
        ];
        if self.as_json {
            let lines = |commands: Vec<CommandLine>| {
                Value::from_iter(commands.iter().map(|it| shell.line(it)))
            };
            let agents =
                Map::from_iter(agents.map(|(name, commands)| (name.to_owned(), lines(commands))));
            let all = json!({"url": url, "model": self.model, "engine": plan.engine().to_string(), "plan": lodger_server::plan_view(plan), "agents": agents});
            return output::print_json_text(&all.to_string());
        }
        let mut text = match plan.engine() {
            EngineKind::Lodger => {
                format!("Listening on {url}; open that in a browser for a chat and live figures.")
            }
            EngineKind::LlamaCpp => format!("Listening on {url}, with llama-server."),
        };
        for (name, commands) in agents {
            let lines =
                commands.iter().flat_map(|it| shell.lines(it, usize::from(screen::width()) - 2));
            let lines: String = lines.map(|line| format!("\n  {}", printable(&line))).collect();
            text += &format!("\n\n{}{lines}", screen::title(name));
        }
        output::print(text + "\n")
    }

    fn url(&self) -> String {
        let mut address = self.address;
        if address.ip().is_unspecified() {
            let [v4, v6] = [Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()];
            address.set_ip(if address.is_ipv4() { v4 } else { v6 });
        }
        format!("http://{address}")
    }

    /// Agents want some key even where the server does not.
    fn key(&self) -> String {
        if self.needs_key { YOUR_KEY } else { "none" }.to_owned()
    }

    /// Unless it is told the context, it compacts too late.
    fn claude_code(&self, Tokens(context): Tokens) -> CommandLine {
        let variables = vec![
            ("ANTHROPIC_BASE_URL", self.url()),
            ("ANTHROPIC_AUTH_TOKEN", self.key()),
            ("ANTHROPIC_MODEL", self.model.clone()),
            ("CLAUDE_CODE_MAX_CONTEXT_TOKENS", context.to_string()),
            ("API_TIMEOUT_MS", PATIENCE_MS.to_string()),
            // It does not count keep-alives, and would drop a stream during a long prefill.
            ("CLAUDE_STREAM_IDLE_TIMEOUT_MS", PATIENCE_MS.to_string()),
        ];
        CommandLine { variables, words: vec!["claude".into()] }
    }

    fn codex(&self, Tokens(context): Tokens) -> CommandLine {
        let provider = "model_providers.lodger";
        let settings = [
            format!("model_context_window={context}"),
            "model_provider=lodger".into(),
            format!("{provider}.name=lodger"),
            format!("{provider}.base_url={}/v1", self.url()),
        ];
        let key_setting = self.needs_key.then(|| format!("{provider}.env_key=LODGER_API_KEY"));
        let settings =
            settings.into_iter().chain(key_setting).flat_map(|setting| ["-c".into(), setting]);
        let mut codex = CommandLine::of(&["codex", "-m", &self.model]);
        codex.words.extend(settings);
        codex.variables.extend(self.needs_key.then(|| ("LODGER_API_KEY", self.key())));
        codex
    }

    /// It reads the context from `/v1/models`.
    fn hermes(&self) -> Vec<CommandLine> {
        let settings = [
            ("provider", "custom".into()),
            ("base_url", self.url() + "/v1"),
            ("default", self.model.clone()),
        ];
        let set = |(name, value): (&str, String)| {
            CommandLine::of(&["hermes", "config", "set", &format!("model.{name}"), &value])
        };
        let key = self.needs_key.then(|| ("api_key", self.key()));
        settings.into_iter().chain(key).map(set).collect()
    }
}
