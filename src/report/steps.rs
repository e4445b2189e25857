//! What a person does next, to get from a plan to a running model.

use std::path::Path;

use lodger::companions::TEMPLATE_FILE;
use lodger::{CommandLine, Estimate, printable};
use lodger_planner::EngineKind;

use super::plan::Report;
use super::screen;
use crate::options::Question;
use crate::shell::Shell;

/// The room that a command's lines leave at their sides.
const INDENT: usize = 4;

/// `command`, indented and broken into lines that fit the screen.
pub fn to_type(command: &CommandLine, shell: Shell) -> String {
    let width = usize::from(screen::width()).saturating_sub(INDENT);
    printable(&format!("   {}", shell.lines(command, width).join("\n   ")))
}

enum Step {
    Do(String),
    Type(CommandLine),
}

impl Report<'_> {
    pub(super) fn steps(&self) -> Option<String> {
        self.estimate.forecast?;
        let steps = match self.estimate.plan.engine() {
            EngineKind::Lodger => self.steps_for_lodger(),
            EngineKind::LlamaCpp => self.steps_for_llama_cpp()?,
        };
        let shell = Shell::usual_on(self.estimate.resolved.os);
        let text = |step| match step {
            Step::Do(sentence) => screen::paragraph(printable(&sentence)),
            Step::Type(command) => to_type(&command, shell),
        };
        let steps: Vec<_> = steps.into_iter().map(text).collect();
        Some(format!("{}\n{}", screen::title("To run it"), steps.join("\n")))
    }

    fn steps_for_lodger(&self) -> Vec<Step> {
        let (Estimate { query, plan, model, gpus_here, resolved, .. }, question) =
            (self.estimate, self.question);
        let is_named = model.download.is_some() || model.file.is_some() && !question.model.exists();
        let name = if is_named { model.label.clone() } else { self.estimate.file_name() };
        let verb = if query.request.serving { "serve" } else { "run" };
        let mut run = CommandLine::of(&["lodger", verb, &name]);
        let mut machine = question.machine.given();
        // To these commands, a GPU that is not here is a cap on the one that is.
        if plan.gpus.is_empty() && gpus_here + resolved.machine.gpus.len() > 0 {
            machine.retain(|option| !["--gpu", "--vram"].contains(&option[0].as_str()));
            machine.insert(0, vec!["--gpu".to_owned(), "none".to_owned()]);
        } else if resolved.machine.gpus.iter().any(|gpu| gpu.address().is_some()) {
            machine.push(vec!["--engine".to_owned(), "lodger".to_owned()]);
        }
        run.words.extend([machine, question.workload.given()].concat().concat());
        let parallel =
            query.request.parallel.map(|count| ["--parallel".to_owned(), count.to_string()]);
        run.words.extend(parallel.into_iter().flatten());
        self.pull().into_iter().chain([run]).map(Step::Type).collect()
    }

    fn steps_for_llama_cpp(&self) -> Option<Vec<Step>> {
        let estimate = self.estimate;
        let for_you =
            "With --engine llama.cpp, `lodger run` and `lodger serve` start llama-server. By hand:";
        let mut steps = vec![Step::Do(for_you.to_owned())];
        let mut addresses: Vec<_> =
            estimate.resolved.machine.gpus.iter().filter_map(|gpu| gpu.address()).collect();
        addresses.dedup();
        for (host, port) in addresses.into_iter().filter_map(|address| address.split_once(':')) {
            let first = format!("On {host}, in a network that you trust (it has no password):");
            let server = CommandLine::of(&["ggml-rpc-server", "-H", "0.0.0.0", "-p", port]);
            steps.extend([Step::Do(first), Step::Type(server)]);
            steps.push(Step::Do("Then, here:".to_owned()));
        }
        if estimate.model.spec.needs_conversion {
            let original = estimate.file_name();
            let copy = format!("{}-mainline.gguf", original.trim_end_matches(".gguf"));
            let pulled = estimate.model.absent().map(|it| it.download.destination);
            let original = pulled.map_or(original, |path| path.display().to_string());
            steps.extend(self.pull().map(Step::Type));
            steps.push(Step::Type(CommandLine::of(&["lodger", "convert", &original, "-o", &copy])));
            steps.push(Step::Type(estimate.command(Some(Path::new(&copy)), None)?));
            return Some(steps);
        }
        let template = (!estimate.model.has_template).then(|| estimate.template_source()).flatten();
        if let Some((repo, name)) = template.and_then(|source| source.rsplit_once('/')) {
            steps.push(Step::Do(format!("Download {name} from huggingface.co/{repo}, then:")));
        }
        steps.push(Step::Type(estimate.command(None, template.map(|_| Path::new(TEMPLATE_FILE)))?));
        Some(steps)
    }

    /// It plans too, and refuses what does not fit, so it has to be asked the same question.
    fn pull(&self) -> Option<CommandLine> {
        let (question, request) = (self.question, self.estimate.query.request);
        let mut pull = CommandLine::of(&["lodger", "pull", &self.estimate.model.absent()?.label]);
        let Question { machine, workload, engine, .. } = question;
        pull.words.extend(
            [machine.given(), workload.given(), engine.given(request.engine)].concat().concat(),
        );
        pull.words.extend(request.serving.then(|| "--serve".to_owned()));
        Some(pull)
    }
}
